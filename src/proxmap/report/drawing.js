// The map: its traces, its view, its labels and its legend, on the page and as a picture to save.

const map = byId("map");
const INK = "#1f2429", MUTED = "#5c6670", FAINT = "#9aa3ab", GRID = "#eef0f2", RED = "#c44e00";
const FONT = getComputedStyle(document.body).fontFamily;
// Matplotlib's marker: plotly's, and a sign for the legend.
const MARKERS = {
  o: ["circle", "●"], s: ["square", "■"], "^": ["triangle-up", "▲"], D: ["diamond", "◆"],
  v: ["triangle-down", "▼"], P: ["cross", "✚"], X: ["x", "✖\uFE0E"],
  "<": ["triangle-left", "◀\uFE0E"], ">": ["triangle-right", "▶\uFE0E"],
  p: ["pentagon", "⬟"], "*": ["star", "★"], h: ["hexagon", "⬢"],
};
const MOST_LABELS = 120, MOST_MARKS = 500, LABELS_IN_SPACE = 40, RING_CORNERS = 40;
const hasWebGL = (axes.length > 2 || drawn.length > 3000)
  && Boolean(document.createElement("canvas").getContext("webgl"));
const pointSize = Math.max(3.5, Math.min(10, 26 / drawn.length ** 0.22));

const inSpace = () => state.view.length === 3;
const isOn = (layer) => Boolean(scene[layer]) && byId(`show-${layer}`).checked;
const hasDensity = () => Boolean(scene.density) && state.view.join() === "0,1";
const marks = () => state.marked.slice(0, MOST_MARKS);
const links = () => (state.marked.length === 1 ? neighboursOf(state.marked[0]).map(([j]) => j) : []);
const placeOf = (i) => state.view.map((a) => axes[a][i]);

// Traces

// What lies on the points has their type, since plotly puts WebGL above all else.
const POINTS = hasWebGL && drawn.length > 3000 ? "scattergl" : "scatter";

function trace(places, properties, flatType = "scatter") {
  const [x, y, z] = state.view.map((_, a) => places.map((place) => place && place[a]));
  return { ...(inSpace() ? { type: "scatter3d", x, y, z } : { type: flatType, x, y }), ...properties };
}

function points(objects, colour, marker) {
  const [symbol, sign] = MARKERS[marker], places = objects.map(placeOf);
  const opacity = state.marked.length ? 0.4 : 0.92, each = objects.map(colour);
  const color = new Set(each).size === 1 ? each[0] : each;
  // Plotly has too few markers in space, so the others are the legend's own signs.
  if (inSpace() && marker !== "o") {
    const textfont = { color, size: pointSize * 1.5 };
    return trace(places, { mode: "text", text: sign[0], textposition: "middle center", textfont, opacity });
  }
  const line = { color: "#fff", width: drawn.length < 500 && !inSpace() ? 0.7 : 0 };
  return trace(places, {
    mode: "markers", opacity, marker: { color, symbol, size: pointSize * (inSpace() ? 0.5 : 1), line },
  }, POINTS);
}

function segments(name, pairs, line, type) {
  return trace(pairs.flatMap(([a, b]) => [placeOf(a), placeOf(b), null]), { name, mode: "lines", line }, type);
}

const seriesOf = (column, i) => column.series[column.seriesOf[column.values[i]]];

function colourOf(i) {
  const { column } = state;
  if (!column) return scene.colour;
  if (column.series) return seriesOf(column, i).colour;
  if (column.values[i] === null) return FAINT;
  const [low, high] = column.range, share = (column.values[i] - low) / (high - low || 1);
  return scene.ramp[Math.round(Math.min(1, Math.max(0, share)) * (scene.ramp.length - 1))];
}

function markerOf(i) {
  const column = scene.shapes ?? state.column;
  if (column?.series) return seriesOf(column, i).marker;
  return column?.values[i] === null ? "X" : "o";
}

function colouredPoints() {
  const markers = drawn.map(markerOf);
  return [...new Set(markers)].map((marker) => points(drawn.filter((i) => markers[i] === marker), colourOf, marker));
}

// A region is an ellipse in a plane, an ellipsoid of three rings in space, and a stretch on a line.
function regions() {
  const { shapes, unit } = scene.regions, view = state.view;
  const places = drawn.flatMap((i) => {
    // Cholesky's factor takes the unit sphere to the region.
    const factor = view.map(() => view.map(() => 0)), centre = placeOf(i);
    view.forEach((a, r) => view.slice(0, r + 1).forEach((b, c) => {
      const rest = (shapes[i][a]?.[b] ?? 0) - factor[r].reduce((sum, x, k) => sum + x * factor[c][k], 0);
      factor[r][c] = r === c ? Math.sqrt(Math.max(rest, 0)) : factor[c][c] && rest / factor[c][c];
    }));
    return (inSpace() ? [[0, 1], [0, 2], [1, 2]] : [[0, 1]]).flatMap(([p, q]) => [
      ...Array.from({ length: RING_CORNERS + 1 }, (_, step) => {
        const angle = 2 * Math.PI * step / RING_CORNERS;
        return centre.map((x, r) => x + unit * (factor[r][p] * Math.cos(angle) + factor[r][q] * Math.sin(angle)));
      }),
      null,
    ]);
  });
  const filled = inSpace() ? {} : { fill: "toself", fillcolor: `${FAINT}28` };
  return trace(places, { name: "regions", mode: "lines", line: { color: FAINT, width: inSpace() ? 2 : 0.8 }, ...filled });
}

function traces() {
  const found = [], bold = inSpace() ? 2 : 1;
  if (hasDensity()) {
    const colorscale = [[0, "#eceef0"], [1, "#59636d"]];
    found.push({ type: "heatmap", ...scene.density, colorscale, showscale: false });
  }
  if (isOn("regions")) found.push(regions());
  if (isOn("dendrite")) {
    found.push(segments("dendrite", scene.dendrite.kept, { color: FAINT, width: bold * (drawn.length > 500 ? 0.5 : 1.2) }));
    found.push(segments("cut", scene.dendrite.cut, { color: RED, width: bold * 1.5, dash: "dash" }));
  }
  const ring = { symbol: "circle-open", size: (pointSize + 7) * (inSpace() ? 0.7 : 1), color: INK, line: { width: 2 } };
  return [
    ...found,
    ...colouredPoints(),
    segments("links", links().map((j) => [state.marked[0], j]), { color: INK, width: bold, dash: "dot" }, POINTS),
    { ...points(marks().filter((i) => i >= others.first), () => INK, "o"), opacity: 1 },
    trace(marks().map(placeOf), { name: "marked", mode: "markers", marker: ring }, POINTS),
  ];
}

// The view: two `ranges`, or a `camera`. Without them, it holds everything.

const space = () => map._fullLayout.scene._scene;

function currentView() {
  const { xaxis, yaxis, dragmode } = map._fullLayout;
  if (inSpace()) return { camera: space().getCamera(), dragmode: map._fullLayout.scene.dragmode };
  return { ranges: xaxis.autorange ? undefined : [[...xaxis.range], [...yaxis.range]], dragmode };
}

function layout(data, { ranges, camera, dragmode }) {
  const [xaxis, yaxis, zaxis] = state.view.map((a, k) => ({
    title: { text: scene.axisNames[a], standoff: 6 }, zeroline: false, ticks: "", range: ranges?.[k],
    gridcolor: inSpace() ? "#c9cfd5" : GRID, showspikes: false, visible: a < scene.axisNames.length,
  }));
  const shared = { font: { family: FONT, size: 12, color: MUTED }, showlegend: false, hovermode: false };
  if (!inSpace()) {
    if (scene.axisNames.length > 1) yaxis.scaleanchor = "x";
    return { ...shared, dragmode, margin: { l: 52, r: 10, t: 26, b: 52 }, xaxis, yaxis };
  }
  const ends = ["x", "y", "z"].map((key) => {
    const values = data.flatMap((each) => each[key]).filter((value) => value !== null);
    return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
  });
  const margin = 0.04 * Math.max(...ends.map(([low, high]) => high - low)) || 1;
  const spans = ends.map(([low, high]) => high - low + 2 * margin), diagonal = Math.hypot(...spans);
  [xaxis, yaxis, zaxis].forEach((axis, k) => { axis.range = [ends[k][0] - margin, ends[k][1] + margin]; });
  // From here the sphere around the box fits plotly's angle of 45°, however the box is turned.
  const slope = Math.tan(Math.PI / 8) * Math.min(1, map.clientWidth / map.clientHeight);
  const distance = 1 / Math.sin(Math.atan(slope));
  const [x, y, z] = spans.map((span) => 2 * span / diagonal);
  const eye = { x: 0.48 * distance, y: -0.72 * distance, z: 0.5 * distance };
  return {
    ...shared,
    margin: { l: 0, r: 0, t: 0, b: 0 },
    scene: {
      xaxis, yaxis, zaxis, dragmode, hovermode: false, aspectmode: "manual", aspectratio: { x, y, z },
      camera: camera ?? { eye, center: { x: 0, y: 0, z: 0 }, up: { x: 0, y: 0, z: 1 } },
    },
  };
}

// Where an object is seen, in pixels from the map's corner.
function spotOf(i) {
  const { xaxis, yaxis, _size: area } = map._fullLayout, place = placeOf(i);
  if (!inSpace()) return [area.l + xaxis.l2p(place[0]), area.t + yaxis.l2p(place[1])];
  const { glplot: { cameraParams: { model, view, projection } }, dataScale } = space();
  const times = (v, m) => v.map((_, r) => v.reduce((sum, x, c) => sum + m[4 * c + r] * x, 0));
  const [x, y, , w] = [model, view, projection].reduce(times, [...place.map((v, a) => v * dataScale[a]), 1]);
  return w > 0 ? [area.w * (1 + x / w) / 2, area.h * (1 - y / w) / 2] : [-1, -1];
}

function isInside([x, y]) {
  const { l, t, w, h } = map._fullLayout._size;
  return x >= l && x <= l + w && y >= t && y <= t + h;
}

function spotsInView() {
  return new Map([...drawn, ...marks()].map((i) => [i, spotOf(i)]).filter(([, spot]) => isInside(spot)));
}

// Labels

const ruler = document.createElement("canvas").getContext("2d");

function widthOf(text, size = 12) {
  ruler.font = `${size}px ${FONT}`;
  return ruler.measureText(text).width;
}

// Give each label in turn a free side of its point. Boxes are left, top, right and bottom.
function placedLabels(spots, taken) {
  const rest = byId("show-labels").checked ? [...scene.telling, ...drawn] : [];
  const order = [...new Set([...marks(), ...links(), ...rest])].filter((i) => spots.has(i));
  const visible = [...spots.values()], gap = pointSize / 2 + (state.marked.length ? 6 : 3), placed = [];
  const most = visible.length > 500 ? 15 + state.marked.length : MOST_LABELS;
  for (const i of order.slice(0, Math.min(most, inSpace() ? LABELS_IN_SPACE : MOST_LABELS))) {
    const text = clipped(labels[i], 28), w = widthOf(text), h = 14, [x, y] = spots.get(i);
    const corners = [[x + gap, y - h / 2], [x - gap - w, y - h / 2], [x - w / 2, y - gap - h], [x - w / 2, y + gap]];
    const isFree = ([l, t]) => isInside([l, t]) && isInside([l + w, t + h])
      && !taken.some((box) => l < box[2] + 2 && l + w > box[0] - 2 && t < box[3] && t + h > box[1]);
    const isClear = ([l, t]) => !visible.some(([a, b]) => a > l - 3 && a < l + w + 3 && b > t - 2 && b < t + h + 2);
    const free = corners.filter(isFree), isMarked = state.marked.includes(i);
    const corner = free.find(isClear) ?? (isMarked ? free[0] : undefined);
    if (!corner) continue;
    taken.push([corner[0], corner[1], corner[0] + w, corner[1] + h]);
    placed.push({ text, left: corner[0], top: corner[1], isMarked });
  }
  return placed;
}

// The legend: lines of a title and keys. A key has a `sign`, or is the ramp, which its text follows.

function legendLines() {
  const { column } = state, { shapes } = scene, lines = [];
  const key = (marker, colour, text) => ({ sign: MARKERS[marker][1], colour, text });
  if (column?.series) {
    lines.push([column.name, column.series.map(({ name, colour, marker }) => key(shapes ? "o" : marker, colour, name))]);
  } else if (column) {
    const [low, high] = column.range.map((end) => written(end, 6));
    lines.push([column.name, [
      ...(column.range[0] === null ? [] : [{ text: low }, { isRamp: true, text: high }]),
      ...(column.missing ? [key(shapes ? "o" : "X", FAINT, `missing (${written(column.missing)})`)] : []),
    ]]);
  }
  if (shapes) lines.push([shapes.name, shapes.series.map(({ name, marker }) => key(marker, MUTED, name))]);
  const layers = [
    hasDensity() && { sign: "■", colour: "#b9c0c7", text: "density of all objects" },
    isOn("regions") && { sign: "◯", colour: FAINT, text: scene.regions.name },
    isOn("dendrite") && { sign: "—", colour: FAINT, text: "arc of the dendrite" },
    isOn("dendrite") && scene.dendrite.cut.length && { sign: "– –", colour: RED, text: "cut arc" },
    links().length && { sign: "···", colour: INK, text: "nearest neighbour in the data" },
  ].filter(Boolean);
  return layers.length ? [...lines, ["Key", layers]] : lines;
}

// The picture

function svgElement(name, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", name);
  Object.entries(attributes).forEach(([key, value]) => made.setAttribute(key, value));
  made.append(...children);
  return made;
}

// The map as it is seen, with its labels and, below it, its legend.
async function picture() {
  const { width, height } = map._fullLayout, RAMP_WIDTH = 140, LINE = 20;
  // Plotly would embed WebGL's pixels. In a plane, the same points can stay shapes.
  const data = traces().map((each) => (each.type === "scattergl" ? { ...each, type: "scatter" } : each));
  const url = await Plotly.toImage({ data, layout: layout(data, currentView()) }, { format: "svg", width, height });
  const source = decodeURIComponent(url.slice(url.indexOf(",") + 1));
  const plot = new DOMParser().parseFromString(source, "image/svg+xml").documentElement;
  const text = (x, y, words, style) => svgElement("text", { x, y, fill: INK, ...style }, words.replace(/[\p{Cc}\p{NChar}]/gu, " "));
  const parts = placedLabels(spotsInView(), []).map((label) => (
    text(label.left, label.top + 11, label.text, label.isMarked ? { "font-weight": "bold" } : {})));
  let y = height;
  for (const [title, keys] of legendLines()) {
    parts.push(text(12, y += LINE, title, { "font-weight": "bold" }));
    let x = 28 + 1.15 * widthOf(title);
    for (const { sign, colour, isRamp, text: words } of keys) {
      const lead = isRamp ? RAMP_WIDTH + 12 : sign ? widthOf(sign) + 5 : 0;
      if (x + lead + widthOf(words) > width - 12) [x, y] = [12, y + LINE];
      if (sign) parts.push(text(x, y, sign, { fill: colour }));
      if (isRamp) parts.push(svgElement("rect", { x, y: y - 10, width: RAMP_WIDTH, height: 11, fill: "url(#ramp)" }));
      parts.push(text(x + lead, y, words));
      x += lead + widthOf(words) + 14;
    }
  }
  const stops = scene.ramp.map((colour, k) => svgElement("stop", { offset: k / (scene.ramp.length - 1), "stop-color": colour }));
  const size = { width, height: y + 12 };
  const whole = svgElement(
    "svg",
    { ...size, viewBox: `0 0 ${size.width} ${size.height}`, "font-family": FONT, "font-size": 12 },
    svgElement("linearGradient", { id: "ramp" }, ...stops),
    svgElement("rect", { ...size, fill: "#fff" }),
    plot,
    ...parts,
  );
  return new Blob([new XMLSerializer().serializeToString(whole)], { type: "image/svg+xml" });
}

async function asPng(svg) {
  const image = Object.assign(new Image(), { src: URL.createObjectURL(svg) });
  await image.decode();
  // Three pixels for each on the screen are about 300 to the inch.
  const canvas = Object.assign(element("canvas"), { width: 3 * image.width, height: 3 * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  URL.revokeObjectURL(image.src);
  return new Promise((resolve) => { canvas.toBlob(resolve); });
}
