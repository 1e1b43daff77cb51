// The grid of a sheet's cells, with a button for each row's and column's role.

import { all, button, byId, element, quiet } from "./dom.js";

const UNUSED = ["left out", "total"];

let sheetShown = null; // the file, sheet and page whose scrolling is to be kept

// `shown` names what is in view, `meanings` explains each role, and `change` is given a new one's options.
export function drawSheet(sheet, shown, meanings, change) {
  const focused = byId("sheet").contains(document.activeElement) && document.activeElement.id;
  const header = (item, noun, items, scope, text) => element(
    "th", { scope }, element("span", {}, text),
    ...item.role ? [roleButton(item, noun, item === items.find((each) => each.role), meanings, change)] : [],
  );
  const label = sheet.columns.findIndex((column) => column.role === "label");
  // Without labels, messages call the rows by numbers that are not those of the sheet.
  const place = (row) => (label < 0 && row.name ? `${row.place} · “${row.name}”` : row.place);
  const cell = (text, at) => element("td", {
    className: `${/^[-−]?[\d.,\s]+$/.test(text) ? "n" : ""} ${UNUSED.includes(sheet.columns[at].role) ? "unused" : ""}`,
    title: text.length > 24 ? text : "",
  }, text);
  const rows = sheet.rows.map((row) => Object.assign(element(
    "tr", { className: UNUSED.includes(row.role) ? "unused" : row.role === "headings" ? "headings" : "" },
    header(row, "Row", sheet.rows, "row", place(row)), ...row.cells.map(cell),
  ), { row }));
  const heads = sheet.columns.map((column) => Object.assign(
    header(column, "Column", sheet.columns, "col", `${column.place} · ${column.name}`.replace(/ · $/, "")), { column, title: column.name },
  ));
  const head = element("thead", {}, element("tr", {}, element("th"), ...heads));
  byId("sheet").replaceChildren(...rows.length ? [element("table", {}, head, element("tbody", {}, ...rows))] : []);
  if (rows.length) fixLabels(label < 0 ? [] : [head.rows[0], ...rows].map((row) => row.cells[label + 1]));
  if (shown !== sheetShown) {
    // Titles can fill the frame, so a new sheet opens at its headings.
    const headings = rows.find(({ row }) => row.role === "headings");
    byId("sheet").scrollTo(0, headings ? headings.offsetTop - rows[0].offsetTop : 0);
    sheetShown = shown;
  }
  if (focused && byId(focused)) focusRole(byId(focused), { preventScroll: true });
}

export function forgetScrolling() {
  sheetShown = null;
}

export function pointTo({ line, row, column }) {
  const found = all("#sheet tbody tr").find((each) => each.row.place === line || each.row.name === row);
  const cell = found?.cells[all("#sheet thead th").findIndex((each) => each.column?.name === column)];
  if (!cell) return;
  cell.classList.add("asked");
  const frame = byId("sheet"), fixed = parseFloat(frame.style.getPropertyValue("--fixed"));
  frame.scrollTo(cell.offsetLeft - (frame.clientWidth + fixed - cell.offsetWidth) / 2, cell.offsetTop - frame.clientHeight / 2);
}

export function listenToRoles() {
  byId("sheet").onkeydown = (event) => {
    const next = event.target.dataset.axis && stepped(event, all(`[data-axis=${event.target.dataset.axis}]`));
    if (next) focusRole(next);
  };
  byId("roles").onkeydown = (event) => stepped(event, all("#roles button"))?.focus();
  byId("roles").onclick = ({ target }) => target === byId("roles") && target.close();
}

function roleButton(item, noun, isFirst, meanings, change) {
  const title = `${noun} ${item.place}${item.name && item.name !== String(item.place) ? `: ${item.name}` : ""}`;
  const made = button(item.role, () => offerRoles(item, title, made, meanings, change));
  Object.assign(made, { id: `${noun}-${item.place}`, tabIndex: isFirst ? 0 : -1, ariaLabel: `${title}, ${item.role}`, ariaHasPopup: "dialog" });
  Object.assign(made.dataset, { role: item.role, axis: noun });
  return made;
}

function fixLabels(cells) {
  const frame = byId("sheet"), roles = frame.querySelector("th").getBoundingClientRect().width;
  for (const cell of cells) cell.classList.add("label");
  frame.style.setProperty("--roles", `${roles}px`);
  frame.style.setProperty("--fixed", `${roles + (cells[0]?.offsetWidth ?? 0)}px`);
}

// The columns' roles are one stop for Tab, and so are the rows'. Arrows move within each.
function focusRole(target, options) {
  for (const each of all(`[data-axis=${target.dataset.axis}]`)) each.tabIndex = each === target ? 0 : -1;
  target.focus(options);
}

function stepped(event, buttons) {
  const at = buttons.indexOf(event.target);
  const to = { ArrowLeft: at - 1, ArrowUp: at - 1, ArrowRight: at + 1, ArrowDown: at + 1, Home: 0, End: buttons.length - 1 }[event.key];
  if (to !== undefined) event.preventDefault();
  return buttons[to];
}

function offerRoles(item, title, anchor, meanings, change) {
  const dialog = byId("roles");
  const choose = (role) => {
    dialog.close();
    if (role !== item.role) change(item.changes[role]);
  };
  byId("roles-title").textContent = title;
  byId("roles-reason").textContent = item.reason ? `Now “${item.role}”, since ${item.reason}.` : "";
  byId("roles-list").replaceChildren(...Object.keys(item.changes).map((role) => element(
    "button", { onclick: () => choose(role), ariaCurrent: String(role === item.role), autofocus: role === item.role },
    element("b", {}, role), " ", quiet(meanings[role]),
  )));
  focusRole(anchor);
  // The sheet may have been drawn again meanwhile.
  dialog.onclose = () => byId(anchor.id) && focusRole(byId(anchor.id), { preventScroll: true });
  dialog.showModal();
  const { left, bottom } = anchor.getBoundingClientRect();
  dialog.style.left = `${Math.max(8, Math.min(left, innerWidth - dialog.offsetWidth - 8))}px`;
  dialog.style.top = `${Math.max(8, Math.min(bottom + 4, innerHeight - dialog.offsetHeight - 8))}px`;
}
