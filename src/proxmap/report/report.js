// The page's controls, and its tables in print.

const stage = byId("stage"), card = byId("card"), tip = byId("tip");
// In pixels: how near a point the pointer must be, and how far it may move in a click.
const REACH = 14, SLIP = 6;
// The width that A4 and US Letter leave between the margins, and a cell's text and padding there.
const PAPER = 660, PRINTED_TEXT = 10, PRINTED_PADDING = 11, WIDEST_CELL = 200, LONG_TABLE = 40;
let spots = new Map(), drawnView, drawing = Promise.resolve();

function showLegend() {
  byId("legend").replaceChildren(...legendLines().map(([title, keys]) => {
    const items = keys.map(({ sign = "", colour, isRamp, text }) => {
      const mark = Object.assign(element("span", sign), { className: isRamp ? "ramp" : "" });
      Object.assign(mark.style, isRamp ? { background: `linear-gradient(to right, ${scene.ramp})` } : { color: colour });
      return element("li", mark, text);
    });
    return element("div", element("strong", title), element("ul", ...items));
  }));
}

function showCard() {
  card.hidden = state.marked.length !== 1;
  byId("card-body").replaceChildren(...(card.hidden ? [] : cardOf(state.marked[0], false)));
}

// Put the card on the side away from its object, and the labels around both.
function arrange() {
  if (drawnView !== state.view.join()) return;
  spots = spotsInView();
  const taken = [];
  if (!card.hidden) {
    card.classList.toggle("left", spotOf(state.marked[0])[0] > map.clientWidth / 2);
    const { offsetLeft: left, offsetTop: top } = card;
    taken.push([left, top, left + card.offsetWidth, top + card.offsetHeight]);
  }
  byId("labels").replaceChildren(...placedLabels(spots, taken).map(({ text, left, top, isMarked }) => {
    const label = Object.assign(element("span", text), { className: isMarked ? "marked" : "" });
    Object.assign(label.style, { left: `${left + 1}px`, top: `${top + 1}px` });
    return label;
  }));
}

// A single match is reached at the same zoom. For several, or in space, the view opens out.
function viewOfMarks(view) {
  if (marks().every((i) => isInside(spotOf(i)))) return view;
  if (!view.ranges || state.marked.length > 1) return { dragmode: view.dragmode };
  const place = placeOf(state.marked[0]);
  const ranges = view.ranges.map(([low, high], k) => [place[k] - (high - low) / 2, place[k] + (high - low) / 2]);
  return { ...view, ranges };
}

async function redraw(chosenView) {
  const wanted = byId("view").value || "0,1";
  const view = wanted === drawnView ? chosenView(currentView()) : {};
  Object.assign(state, { column: columns[byId("colour").value], view: wanted.split(",").map(Number) });
  showLegend();
  showCard();
  const data = traces(), home = { name: "home", title: "Show all", icon: Plotly.Icons.home, click: () => draw(() => ({})) };
  drawnView = undefined;
  await Plotly.react(map, data, layout(data, view), {
    responsive: true, displaylogo: false, displayModeBar: true, scrollZoom: true, showTips: false,
    doubleClick: "autosize",
    // Listed one by one, which leaves out plotly's button that uploads the chart.
    modeBarButtons: [[...(inSpace() ? ["zoom3d", "pan3d", "tableRotation"] : ["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d"]), home]],
  });
  drawnView = wanted;
  arrange();
}

// Drawings wait their turn, since each starts from the view that the last one left.
function draw(chosenView = (view) => view) {
  drawing = drawing.then(() => redraw(chosenView)).catch(reportError);
  return drawing;
}

// In space the camera glides on after a drag, and plotly has no event for that.
function followCamera(before) {
  const params = drawnView && inSpace() && space().glplot.cameraParams;
  const now = params && [params.model, params.view, params.projection].join();
  if (now && now !== before) arrange();
  requestAnimationFrame(() => followCamera(now));
}

async function search() {
  const typed = byId("search").value.trim(), found = typed ? await matching(typed) : [];
  if (typed !== byId("search").value.trim()) return;
  state.marked = found;
  await draw(viewOfMarks);
  const count = found.length, names = found.slice(0, 6).map((i) => labels[i]).join(", ") + (count > 6 ? ", …" : "");
  const none = scene.density && !scene.others ? "No name in the sample matches." : "No name matches.";
  const some = `${written(count)} ${count > 1 ? "matches" : "match"}: ${names}`;
  byId("found").textContent = typed && (count ? some : none);
}

function mark(objects) {
  state.marked = objects;
  byId("search").value = byId("found").textContent = "";
  tip.hidden = true;
  draw();
}

async function save(format) {
  await drawing;
  const svg = await picture(), href = URL.createObjectURL(format === "svg" ? svg : await asPng(svg));
  Object.assign(element("a"), { href, download: `map.${format}` }).click();
}

function fillControls() {
  const colour = byId("colour"), view = byId("view");
  for (const section of new Set(columns.map((column) => column.section))) {
    const options = columns.flatMap((column, i) => (column.section === section ? [new Option(column.name, i)] : []));
    colour.append(Object.assign(element("optgroup", ...options), { label: section }));
  }
  colour.append(new Option("Nothing", "none"));
  if (!scene.opensColoured || !columns.length) colour.value = "none";
  if (axes.length > 2 && hasWebGL) view.append(new Option("Three dimensions", "0,1,2"));
  axes.forEach((_, b) => axes.slice(0, b).forEach((__, a) => {
    view.append(new Option(`Dimensions ${a + 1} and ${b + 1}`, `${a},${b}`));
  }));
  view.parentElement.hidden = view.length < 2;
  byId("touch-moves").parentElement.hidden = !navigator.maxTouchPoints;
  for (const layer of ["dendrite", "regions"]) byId(`show-${layer}`).parentElement.hidden = !scene[layer];
}

function pointerOn({ clientX, clientY }) {
  const { left, top } = map.getBoundingClientRect();
  return [clientX - left - 1, clientY - top - 1];
}

function objectAt([x, y]) {
  let nearest, least = REACH;
  for (const [i, spot] of spots) {
    const distance = Math.hypot(spot[0] - x, spot[1] - y);
    if (distance < least) [nearest, least] = [i, distance];
  }
  return nearest;
}

function showTip(event) {
  const [x, y] = pointerOn(event), i = event.buttons || event.pointerType === "touch" ? undefined : objectAt([x, y]);
  tip.hidden = i === undefined || state.marked.join() === String(i);
  if (tip.hidden) return;
  tip.replaceChildren(...cardOf(i, true));
  const left = x + 18 + tip.offsetWidth > map.offsetWidth ? x - 18 - tip.offsetWidth : x + 18;
  const top = Math.min(y - 20, map.offsetHeight - tip.offsetHeight - 4);
  Object.assign(tip.style, { left: `${Math.max(0, left)}px`, top: `${Math.max(4, top)}px` });
}

function listen() {
  let pressed;
  byId("search").addEventListener("input", search);
  for (const id of ["colour", "view", "show-labels", "show-dendrite", "show-regions"]) {
    byId(id).addEventListener("change", () => draw());
  }
  for (const format of ["png", "svg"]) byId(`save-${format}`).addEventListener("click", () => save(format));
  byId("unmark").addEventListener("click", () => mark([]));
  map.addEventListener("pointermove", showTip);
  map.addEventListener("pointerleave", () => { tip.hidden = true; });
  map.addEventListener("pointerdown", (event) => {
    pressed = event.button || event.target.closest(".modebar") ? undefined : pointerOn(event);
  });
  // Plotly covers the page while a button is down, so the map itself gets no click.
  addEventListener("pointerup", (event) => {
    const [x, y] = pointerOn(event), isClick = pressed && Math.hypot(x - pressed[0], y - pressed[1]) < SLIP;
    const i = isClick ? objectAt(pressed) : undefined;
    pressed = undefined;
    if (i !== undefined) mark(state.marked.join() === String(i) ? [] : [i]);
  });
  // The wheel and a finger scroll the page. Plotly gets them only when it is meant.
  const withhold = (type, isMeant) => stage.addEventListener(type, (event) => {
    if (!isMeant(event)) event.stopPropagation();
  }, { capture: true, passive: true });
  withhold("wheel", (event) => event.ctrlKey || event.metaKey);
  for (const type of ["touchstart", "touchmove", "touchend"]) withhold(type, () => byId("touch-moves").checked);
  map.on("plotly_relayouting", () => inSpace() || byId("labels").replaceChildren());
  map.on("plotly_afterplot", arrange);
  map.on("plotly_relayout", arrange);
  if (axes.length > 2) followCamera();
}

// Cut a table into blocks of columns that fit the paper, each with the first column again.
function printedBlocks(table) {
  const rows = [...table.rows], blocks = [];
  const widths = [...rows[0].cells].map((heading, c) => {
    const words = heading.textContent.split(" ").map((word) => 1.15 * widthOf(word, PRINTED_TEXT));
    const cells = rows.slice(1).map((row) => widthOf(row.cells[c].textContent, PRINTED_TEXT));
    return PRINTED_PADDING + Math.min(WIDEST_CELL, Math.max(...words, ...cells));
  });
  let room = 0;
  widths.slice(1).forEach((width, c) => {
    if (width > room) {
      blocks.push([0]);
      room = PAPER - widths[0];
    }
    blocks.at(-1).push(c + 1);
    room -= width;
  });
  // A long, narrow table runs in several columns.
  const across = Math.floor(PAPER / widths.reduce((sum, width) => sum + width, 20));
  const isLong = table.closest("details").classList.toggle("long", rows.length * blocks.length > LONG_TABLE);
  table.parentElement.style.setProperty("--across", isLong && across > 1 ? across : "auto");
  return (blocks.length ? blocks : [[0]]).map((block) => {
    const [head, ...body] = rows.map((row) => element("tr", ...block.map((c) => row.cells[c].cloneNode(true))));
    return Object.assign(element("table", element("thead", head), element("tbody", ...body)), { className: "printed" });
  });
}

function listenForPrint() {
  let closed = [];
  addEventListener("beforeprint", () => {
    // A closed table would not be printed.
    closed = [...document.querySelectorAll("details:not([open])")];
    closed.forEach((table) => { table.open = true; });
    document.querySelectorAll(".scroll > table:only-child").forEach((table) => table.after(...printedBlocks(table)));
  });
  addEventListener("afterprint", () => {
    closed.forEach((table) => { table.open = false; });
    document.querySelectorAll(".printed").forEach((table) => table.remove());
  });
}

fillControls();
listenForPrint();
draw().then(listen);
