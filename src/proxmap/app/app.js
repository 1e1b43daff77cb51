// The app's page. It keeps what was typed, and shows what the server tells of the newest run.

import { all, button, byId, element, quiet, show } from "./dom.js";
import { drawSheet, forgetScrolling, listenToRoles, pointTo } from "./sheet.js";

const MAIN_DOWNLOADS = { "results.xlsx": "Workbook", "report.html": "Report" };
const NO_VERDICT_YET = "The verdict on this map is still to come.";
const FIRST_PAGE = { of: "data", rows: 0, columns: 0 };
// The state is asked for often at first, so that a quick map shows at once.
const SOON = 40, LATER = 250, QUICK_POLLS = 50;

const setup = await (await fetch("setup")).json();
const fields = Object.fromEntries(Object.values(setup.topics).flat().map((field) => [field.name, field]));
const files = new Set(setup.files);
let typed = setup.typed;
let workable = null; // the last form that gave a map
let factors = [];
let page = FIRST_PAGE; // which part of which sheet is in view
let turn = 0; // counts the runs asked for, so that an older one's answers are dropped
let sending = Promise.resolve();

const texts = (name) => typed[name] ?? [];

// Talking to the server

async function ask(path, method = "GET", body = undefined) {
  const response = await fetch(path, { method, body }).catch(() => {
    throw new Error("proxmap is no longer running. Start it again, and use the page that it opens.");
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

// Requests that change something go one after the other, so that the last one counts.
function post(path, body) {
  sending = sending.catch(() => {}).then(() => ask(path, "POST", body));
  return sending;
}

addEventListener("unhandledrejection", (event) => {
  event.preventDefault();
  byId("trouble").textContent = event.reason.message;
  show("trouble", true);
  byId("trouble").scrollIntoView({ block: "nearest" });
  if (!byId("cancel").hidden) status("Stopped.", "again");
});

function change({ remove = {}, set = {}, add = {} }) {
  const next = { ...typed };
  for (const [name, gone] of Object.entries(remove)) next[name] = texts(name).filter((text) => !gone.includes(text));
  Object.assign(next, set);
  for (const [name, more] of Object.entries(add)) next[name] = [...new Set([...next[name] ?? [], ...more])];
  return run(Object.fromEntries(Object.entries(next).filter(([, values]) => values.length)));
}

async function run(form = typed) {
  typed = form;
  const mine = begin();
  await post("run", JSON.stringify(typed));
  await follow(mine);
}

function begin() {
  showForm();
  for (const id of ["trouble", "take", "rest"]) show(id, false);
  byId("frame").replaceChildren();
  showVerdict([]);
  for (const id of ["ranking", "picture", "question"]) byId(id).classList.add("outdated");
  byId("question").inert = true;
  status("Working…", "cancel");
  return ++turn;
}

async function follow(mine) {
  let number = "", seen = 0, isAsking = false;
  for (let polls = 0; ; polls++) {
    const { run: newest, events, progress: [task, done, total] } = await ask(`state?run=${number}&seen=${seen}`);
    if (mine !== turn) return;
    // Another tab has changed the form, and its results must not show under this one's choices.
    if (number !== "" && newest !== number) return location.reload();
    number = newest;
    seen += events.length;
    byId("task").textContent = task;
    if (total) byId("progress").value = done / total;
    else byId("progress").removeAttribute("value");
    for (const event of events) {
      if ("sheet" in event) await showReading(event);
      // The analysis has settled the metadata's roles.
      if (event.map && page.of === "metadata") await turnTo(page);
      if (event.question?.cell.column) await turnTo(event.question.page);
      if (mine !== turn) return;
      if (event.map) showMap(event);
      if (event.question) showQuestion(event.question);
      isAsking ||= "question" in event;
      if (event.downloads) showResults(event, number);
      if (event.ended) return end(event, isAsking);
    }
    await new Promise((resume) => { setTimeout(resume, polls < QUICK_POLLS ? SOON : LATER); });
  }
}

function end({ ended, failure }, isAsking) {
  if (byId("first-verdict").textContent === NO_VERDICT_YET) showVerdict(["This map has no verdict, since the run did not finish."]);
  if (isAsking) return status(`${byId("question-title").textContent}.`, "to-question");
  closeQuestion();
  if (ended === "done") return status("The results are ready.");
  return status(failure ?? "Cancelled. Your choices are kept.", "again");
}

function status(text, action) {
  const hadFocus = byId("status").contains(document.activeElement);
  byId("status-text").textContent = text;
  byId("status").className = { cancel: "working", "to-question": "asking" }[action] ?? "";
  for (const id of ["cancel", "again", "to-question"]) show(id, id === action);
  for (const id of ["task", "progress"]) show(id, action === "cancel");
  show("status", true);
  if (hadFocus && action) byId(action).focus();
}

// Files

async function take(chosen, option) {
  if (!chosen.length) return;
  if (chosen.some((file) => file.size > setup.limit.bytes)) throw new Error(setup.limit.text);
  if (option !== "files" && texts("files").includes(chosen[0].name)) {
    throw new Error(`${chosen[0].name} is the name of the data. Choose another file, or rename it.`);
  }
  const names = [];
  for (const file of option === "files" ? chosen : chosen.slice(0, 1)) {
    names.push((await post(`files?name=${encodeURIComponent(file.name)}`, file)).name);
    files.add(names.at(-1));
  }
  // A file that was corrected and comes again keeps its choices, and another starts afresh.
  if (option === "files" && names.join("/") !== texts("files").join("/")) forget();
  await Promise.all([change({ set: { [option]: names } }), discardUnused()]);
}

function discardUnused() {
  const unused = [...files].filter((name) => !Object.values(typed).flat().includes(name));
  if (unused.length) workable = null;
  return Promise.all(unused.map((name) => files.delete(name) && ask(`files/${encodeURIComponent(name)}`, "DELETE")));
}

function forget() {
  [typed, workable, factors, page] = [{}, null, [], FIRST_PAGE];
  forgetScrolling();
  for (const id of ["question", "data", "result", "status", "trouble"]) show(id, false);
}

function pick(option) {
  const picker = Object.assign(byId("picker"), { multiple: option === "files", value: "" });
  picker.onchange = () => take([...picker.files], option);
  picker.click();
}

function listenForDrops() {
  const zoneOf = (event) => event.target.closest?.("[data-drop]") ?? all("[data-drop]").find((zone) => zone.offsetParent);
  const mark = (marked) => all("[data-drop]").forEach((zone) => zone.classList.toggle("over", zone === marked));
  addEventListener("dragover", (event) => { event.preventDefault(); mark(zoneOf(event)); });
  addEventListener("dragleave", () => mark(null));
  addEventListener("drop", (event) => {
    event.preventDefault();
    mark(null);
    take([...event.dataTransfer.files], zoneOf(event).dataset.drop);
  });
}

// The form

function fieldOf(field, place, control = field.control) {
  const id = `${place}-${field.name}`;
  const input = {
    tick: () => element("input", { type: "checkbox" }),
    menu: () => element("select"),
    lines: () => element("textarea", { rows: 1, placeholder: "One on each line" }),
  }[control]?.() ?? element("input", { autocomplete: "off", placeholder: field.default || (control === "file" ? "None" : "Automatic") });
  Object.assign(input, { id, spellcheck: false, onchange: () => change({ set: { [field.name]: read(input) } }) });
  input.dataset.option = field.name;
  const label = element("label", { htmlFor: id }, field.title);
  const made = element("div", { className: `field ${control}` }, ...control === "tick" ? [input, label] : [label, input]);
  const namesColumn = ["by", "units", "strata"].includes(field.name);
  if (input.type === "text" && (field.values.length || namesColumn)) {
    made.append(element("datalist", { id: `${id}-values` }, ...field.values.map(([word, text]) => new Option(text, word))));
    input.setAttribute("list", namesColumn ? "factors" : `${id}-values`);
  }
  if (control === "file") made.append(button("Add a file", () => pick(field.name)));
  if (place !== "common") {
    made.append(Object.assign(quiet(field.help, "p"), { id: `${id}-help` }));
    input.setAttribute("aria-describedby", `${id}-help`);
  }
  return made;
}

function read(input) {
  if (input.type === "checkbox") return input.checked ? ["on"] : [];
  return input.value.split("\n").map((text) => text.trim()).filter(Boolean);
}

function fill(input) {
  const field = fields[input.dataset.option], given = texts(field.name);
  const value = given.join(input.type === "textarea" ? "\n" : field.joint);
  input.closest(".field").classList.toggle("set", given.length > 0);
  if (input.type === "select-one") {
    const isModel = field.name === "by";
    const values = new Map(isModel ? factors.map((name) => [name, name]) : field.values);
    const unset = isModel ? "Nothing" : field.default ? `${field.default} (default)` : "Automatic";
    if (value && !values.has(value)) values.set(value, value.replace(/factor\((?:`(.*?)`|(.*?))\)/g, "$1$2"));
    const entries = [["", unset], ...values].filter(([word, text]) => text !== field.default || word === value);
    // A menu that is open would close if its entries were replaced.
    if (entries.map(([, text]) => text).join("\n") !== all("option", input).map((entry) => entry.textContent).join("\n")) {
      input.replaceChildren(...entries.map(([word, text]) => new Option(text, word)));
    }
  }
  input.disabled = field.name === "rank" && !given.length && Boolean(typed.costs ?? typed.targets);
  if (input.type === "checkbox") input.checked = given.length > 0 || input.disabled;
  else input.value = value;
}

function buildForm() {
  const isMenu = (field) => field.values.length || field.name === "by";
  byId("common").append(...setup.common.map((name) => fields[name])
    .map((field) => fieldOf(field, "common", isMenu(field) ? "menu" : field.control)));
  byId("topics").append(...Object.entries(setup.topics).map(([heading, members]) => element(
    "details", {}, element("summary", {}, heading, quiet("")), ...members.map((field) => fieldOf(field, "option")),
  )));
}

// An answer to a question would otherwise be out of sight, and a slip hard to take back.
function undoButton({ name, title, control, values }) {
  const words = texts(name).map((text) => new Map(values).get(text) ?? text);
  const text = control === "tick" ? title : `${title}: ${words.join(", ")}`;
  const undo = () => {
    byId("more").firstChild.focus();
    change({ set: { [name]: [] } });
  };
  return Object.assign(button(text, undo), { ariaLabel: `Take back ${text}`, title: "Take back" });
}

function showForm() {
  const hasData = texts("files").length > 0;
  const links = (names) => names.map((name) => element("a", { href: `files/${encodeURIComponent(name)}`, download: name }, name));
  const metadata = links(texts("metadata"));
  show("start", !hasData);
  show("work", hasData);
  show("clear", hasData);
  show("no-metadata", metadata.length);
  all("[data-pick=metadata]")[0].hidden = metadata.length > 0;
  document.title = hasData ? `${texts("files")[0]} · proxmap` : "proxmap";
  byId("data-names").replaceChildren(...links(texts("files")));
  byId("metadata-names").replaceChildren(...metadata.length ? metadata : [quiet("more about the objects, if you have it")]);
  all("[data-option]").forEach(fill);
  byId("common-costs").closest(".field").hidden = !byId("common-rank").checked;
  const inView = ["metadata", "sheet", ...setup.common];
  const others = Object.values(fields).filter(({ name }) => typed[name] && !inView.includes(name)).map(undoButton);
  // Tab may be on its way to one of them.
  if (others.map((each) => each.textContent).join("") !== byId("also").textContent) byId("also").replaceChildren(...others);
  for (const topic of all("#choices details")) {
    const count = all(".set", topic).length;
    topic.querySelector("summary .quiet").textContent = count ? `${count} set` : "";
  }
}

// The sheet

// A run tells of the first page alone, so any other that is in view is asked for.
async function showReading(event) {
  ({ factors } = event);
  byId("factors").replaceChildren(...factors.map((name) => new Option(name)));
  fill(byId("common-by"));
  const isFirst = page.of === "data" && !page.rows && !page.columns;
  if (isFirst || !await turnTo(page)) showSheet(event.sheet);
}

async function turnTo(wanted) {
  page = wanted;
  const { sheet } = await ask(`sheets/${page.of}/${page.rows}/${page.columns}`);
  if (sheet && page === wanted) showSheet(sheet);
  return sheet;
}

function showPages(sheet) {
  const offer = (id, isUseful, ...entries) => {
    if (entries.length) byId(id).replaceChildren(...entries);
    byId(id).parentElement.hidden = !isUseful;
  };
  offer("page-of", typed.metadata);
  offer("sheets", sheet.sheets.length > 1, new Option(typed.sheet ? "Automatic" : `Automatic (${sheet.sheet})`, ""),
    ...sheet.sheets.map((name) => new Option(name, name, false, Boolean(typed.sheet) && name === sheet.sheet)));
  for (const [axis, names] of Object.entries(sheet.pages)) {
    offer(`page-${axis}`, names.length > 1, ...names.map((name, at) => new Option(name, at)));
  }
  for (const [key, value] of Object.entries(page)) byId(`page-${key}`).value = value;
}

function showSheet(sheet) {
  show("data", sheet);
  if (!sheet) return;
  ({ page } = sheet);
  drawSheet(sheet, `${texts("files")}/${sheet.sheet}/${Object.values(page)}`, setup.roles, change);
  showPages(sheet);
  byId("sheet-summary").textContent = sheet.summary ? `How it was read: ${sheet.summary}.` : "Not read yet.";
  const notes = sheet.notes.length ? sheet.notes : [sheet.summary ? "Nothing had to be guessed." : "The roles are guesses so far."];
  byId("sheet-notes").replaceChildren(...notes.map((note) => element("li", {}, note)));
}

// What a run finds

function showQuestion({ text, answers, fields: open, cell }) {
  const box = Object.assign(byId("question"), { hidden: false, inert: false });
  const before = workable;
  const undo = before && JSON.stringify(before) !== JSON.stringify(typed);
  box.classList.remove("outdated");
  byId("question-title").textContent = answers.length || open.length ? "A question before the map" : "This cannot be mapped yet";
  byId("question-text").textContent = text;
  byId("answers").replaceChildren(
    ...answers.map((answer) => button(answer.text, () => change(answer.change))),
    ...undo ? [button("Go back to the last map", () => run(before))] : [],
  );
  byId("question-fields").replaceChildren(...open.map((name) => fieldOf(fields[name], "asked")));
  all("[data-option]", box).forEach(fill);
  pointTo(cell);
  // Someone who is stepping through a menu keeps their place.
  if (!document.activeElement.matches("#choices :is(input, select, textarea)")) box.focus();
}

function closeQuestion() {
  show("question", false);
  byId("question-fields").replaceChildren();
}

function showVerdict(paragraphs) {
  byId("first-verdict").replaceChildren(...paragraphs.map((text) => element("p", {}, text)));
}

function showMap({ map, ranking, verdict }) {
  const wasAnswered = !byId("question").hidden && document.activeElement === document.body;
  closeQuestion();
  const draw = (id, { picture, description }) => Object.assign(byId(id), { src: picture, alt: description, className: "" });
  draw("picture", map);
  if (ranking) draw("ranking", ranking);
  // The last ranking keeps its place until the verdict says whether there is a new one.
  if (verdict || byId("result").hidden) show("ranking", ranking);
  byId("result-title").textContent = byId("ranking").hidden ? "The map" : "The ranking and the map";
  showVerdict(verdict ?? [NO_VERDICT_YET]);
  show("result", true);
  if (wasAnswered) byId("result").focus({ preventScroll: true });
}

function showResults({ downloads, notes, command, python }, number) {
  const stem = texts("files")[0].replace(/\.[^.]*$/, "");
  const link = (name, text, className = "") => element(
    "a", { href: `results/${number}/${name}`, download: `${stem}-${name.split("/").at(-1)}`, className }, text,
  );
  const report = `results/${number}/report.html`;
  workable = typed;
  byId("main-downloads").replaceChildren(
    element("a", { href: `results/${number}.zip`, download: `${stem}-proxmap.zip`, className: "button main" }, "Everything"),
    ...Object.entries(MAIN_DOWNLOADS).map(([name, text]) => link(name, text, "button")),
  );
  byId("other-downloads").replaceChildren(
    ...downloads.filter((name) => !(name in MAIN_DOWNLOADS)).map((name) => element("li", {}, link(name, name))),
  );
  byId("written-notes").textContent = notes.join(" ").replace("The page", "The report");
  byId("command").textContent = command;
  byId("python").textContent = python;
  byId("own-tab").href = report;
  // Lazily, since the report's own map takes a while to load and the next choice should not wait.
  byId("frame").replaceChildren(element("iframe", {
    title: "The report", sandbox: "allow-scripts allow-downloads", loading: "lazy", src: report,
  }));
  for (const id of ["take", "rest"]) show(id, true);
}

// Wiring

async function tryExample(name) {
  const example = await post(`examples/${name}`);
  example.files.forEach((file) => files.add(file));
  await run(example.typed);
}

async function leave(path) {
  turn++;
  await post(path);
  forget();
  files.clear();
  showForm();
}

async function copy(source) {
  await navigator.clipboard.writeText(byId(source.dataset.copy).textContent);
  status("Copied.");
}

function listen() {
  for (const each of all("[data-pick]")) each.onclick = () => pick(each.dataset.pick);
  for (const each of all("[data-copy]")) each.onclick = () => copy(each);
  byId("no-metadata").onclick = () => Promise.all([change({ set: { metadata: [] } }), discardUnused()]);
  byId("sheets").onchange = ({ target }) => change({ set: { sheet: read(target) } });
  byId("page-of").onchange = ({ target }) => turnTo({ ...FIRST_PAGE, of: target.value });
  for (const axis of ["rows", "columns"]) byId(`page-${axis}`).onchange = ({ target }) => turnTo({ ...page, [axis]: Number(target.value) });
  byId("again").onclick = () => run();
  byId("to-question").onclick = () => byId("question").focus();
  byId("cancel").onclick = async () => {
    const mine = ++turn;
    await post("cancel");
    await follow(mine);
  };
  byId("clear").onclick = () => leave("clear");
  byId("quit").onclick = async () => {
    if (texts("files").length && !confirm("Quit proxmap? Results that you have not downloaded are deleted.")) return;
    await leave("quit");
    for (const id of ["start", "session", "gone"]) show(id, id === "gone");
  };
  listenToRoles();
  listenForDrops();
}

byId("examples").append(...setup.examples.map(({ name, title, description }) => element(
  "button", { onclick: () => tryExample(name) }, element("b", {}, title), " ", quiet(description),
)));
buildForm();
listen();
showForm();
if (texts("files").length) follow(begin());
