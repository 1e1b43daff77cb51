// The interactive map. Users' text reaches the page only through textContent or `asText`.
(() => {
  "use strict";

  const byId = (id) => document.getElementById(id);
  const scene = JSON.parse(byId("scene").textContent);
  const { labels, axes, columns } = scene;
  const everyone = labels.map((_, i) => i);
  const map = byId("map");
  const card = byId("card");

  const INK = "#1f2429", MUTED = "#5c6670", FAINT = "#9aa3ab", GRID = "#eef0f2", RED = "#c44e00";
  const FONT = getComputedStyle(document.body).fontFamily;
  const RAMP = ["#440154", "#414487", "#2a788e", "#22a884", "#7ad151", "#ecd71f"];
  // Matplotlib's marker: plotly's in a plane, plotly's in space, and a sign for the legend.
  const MARKERS = {
    o: ["circle", "circle", "●"], s: ["square", "square", "■"],
    "^": ["triangle-up", "diamond", "▲"], D: ["diamond", "diamond", "◆"],
    v: ["triangle-down", "circle", "▼"], P: ["cross", "square", "✚"], X: ["x", "diamond", "✖\uFE0E"],
    "<": ["triangle-left", "circle", "◀\uFE0E"], ">": ["triangle-right", "square", "▶\uFE0E"],
    p: ["pentagon", "circle", "⬟"], "*": ["star", "diamond", "★"], h: ["hexagon", "square", "⬢"],
  };
  const SIGNS_IN_SPACE = { circle: "●", square: "■", diamond: "◆" };
  const CARD_VALUES = 12, MOST_LABELS = 120, MOST_MARKS = 500, LABELS_IN_SPACE = 30;
  const hasWebGL = (axes.length > 2 || labels.length > 3000)
    && Boolean(document.createElement("canvas").getContext("webgl"));
  const pointSize = Math.max(3.5, Math.min(10, 26 / labels.length ** 0.22));
  const state = { marked: [], view: [0, 1], column: undefined };

  const asText = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase()
    .replace(/[łøđı]/g, (stroked) => ({ ł: "l", ø: "o", đ: "d", ı: "i" })[stroked]);
  const inSpace = () => state.view.length === 3;

  function written(value) {
    if (value === null) return "missing";
    const size = Math.abs(value);
    if (size && (size < 1e-4 || size >= 1e12)) return value.toExponential(3);
    return value.toLocaleString("en", { maximumSignificantDigits: size < 1 ? 4 : 12 });
  }

  function element(name, ...children) {
    const made = document.createElement(name);
    made.append(...children);
    return made;
  }

  // Traces

  function trace(objects, properties, flatType = "scatter") {
    const [x, y, z] = state.view.map((a) => objects.map((i) => (i === null ? null : axes[a][i])));
    const place = inSpace() ? { type: "scatter3d", x, y, z } : { type: flatType, x, y };
    return { ...place, hoverinfo: "skip", ...properties };
  }

  function points(objects, colour, marker = "o", scale = {}) {
    const size = pointSize * (inSpace() ? 0.6 : 1);
    const line = { color: "#fff", width: labels.length < 500 ? 0.7 : 0 };
    return trace(objects, {
      mode: "markers", hoverinfo: "none", customdata: objects,
      opacity: state.marked.length ? 0.4 : 0.92,
      marker: { color: colour, symbol: MARKERS[marker][inSpace() ? 1 : 0], size, line, ...scale },
    }, hasWebGL && labels.length > 3000 ? "scattergl" : "scatter");
  }

  function segments(pairs, line) {
    return trace(pairs.flatMap(([a, b]) => [a, b, null]), { mode: "lines", line });
  }

  function colouredPoints() {
    const { column } = state;
    if (!column) return [points(everyone, "#0072b2")];
    if (column.series) {
      return column.series.map(({ colour, marker }, position) => {
        const members = everyone.filter((i) => column.seriesOf[column.values[i]] === position);
        return points(members, colour, marker);
      });
    }
    const known = everyone.filter((i) => column.values[i] !== null);
    const colorscale = RAMP.map((colour, step) => [step / (RAMP.length - 1), colour]);
    return [
      points(everyone.filter((i) => column.values[i] === null), FAINT, "X"),
      points(known, known.map((i) => column.values[i]), "o", { colorscale }),
    ];
  }

  function underlays() {
    const traces = [];
    const isFirstPlane = state.view.join() === "0,1";
    if (scene.density && isFirstPlane) {
      const colorscale = [[0, "#eceef0"], [1, "#59636d"]];
      traces.push({ type: "heatmap", ...scene.density, colorscale, showscale: false, hoverinfo: "skip" });
    }
    if (scene.regions && isFirstPlane && byId("show-regions").checked) {
      traces.push({
        type: "scatter", mode: "lines", ...scene.regions, hoverinfo: "skip",
        fill: "toself", fillcolor: "#9aa3ab28", line: { color: FAINT, width: 0.8 },
      });
    }
    if (scene.arcs && byId("show-dendrite").checked) {
      traces.push({ name: "dendrite", ...segments(scene.arcs.kept, { color: FAINT, width: inSpace() ? 3 : labels.length > 500 ? 0.5 : 1.2 }) });
      traces.push({ name: "cut", ...segments(scene.arcs.cut, { color: RED, width: inSpace() ? 3 : 1.5, dash: "dash" }) });
    }
    return traces;
  }

  function neighboursOfMarked() {
    return state.marked.length === 1 ? scene.nearest[state.marked[0]] ?? [] : [];
  }

  function marks() {
    const links = neighboursOfMarked().map(([other]) => [state.marked[0], other]);
    const size = (pointSize + 7) * (inSpace() ? 0.7 : 1);
    const marker = { symbol: "circle-open", size, color: INK, line: { width: 2 } };
    return [
      segments(links, { color: INK, width: 1, dash: "dot" }),
      trace(state.marked.slice(0, MOST_MARKS), { name: "marked", mode: "markers", marker }),
    ];
  }

  function layout() {
    const [xaxis, yaxis, zaxis] = state.view.map((a) => ({
      title: { text: `Dimension ${a + 1}`, standoff: 6 }, zeroline: false, ticks: "",
      gridcolor: inSpace() ? "#c9cfd5" : GRID,
      showspikes: false, visible: a < scene.dims,
    }));
    const shared = {
      font: { family: FONT, size: 12, color: MUTED }, showlegend: false, hovermode: "closest",
      uirevision: state.view.join(),
    };
    if (inSpace()) {
      const annotations = labelOrder().slice(0, LABELS_IN_SPACE).map((i) => ({
        x: axes[0][i], y: axes[1][i], z: axes[2][i], text: asText(shortened(labels[i])),
        showarrow: false, yshift: 11, font: { size: 11, color: INK },
      }));
      const margin = { l: 0, r: 0, t: 0, b: 0 };
      return { ...shared, margin, scene: { xaxis, yaxis, zaxis, aspectmode: "data", annotations } };
    }
    if (scene.dims > 1) yaxis.scaleanchor = "x";
    return { ...shared, margin: { l: 52, r: 10, t: 26, b: 52 }, xaxis, yaxis };
  }

  // Labels are laid over the plot, and placed again after each zoom.

  const ruler = document.createElement("canvas").getContext("2d");
  ruler.font = `12px ${FONT}`;
  const shortened = (text) => (text.length > 28 ? `${text.slice(0, 18)}…${text.slice(-9)}` : text);

  function labelOrder() {
    const first = [...state.marked, ...neighboursOfMarked().map(([other]) => other)];
    const rest = byId("show-labels").checked ? [...scene.telling, ...everyone] : [];
    return [...new Set([...first, ...rest])];
  }

  function placeLabels() {
    const layer = byId("labels");
    layer.replaceChildren();
    if (inSpace()) return;
    const { xaxis, yaxis, _size: area } = map._fullLayout;
    const [across, up] = state.view;
    const spots = everyone.map((i) => [xaxis.l2p(axes[across][i]), yaxis.l2p(axes[up][i])]);
    const isInside = ([x, y]) => x >= 0 && x <= area.w && y >= 0 && y <= area.h;
    const visible = spots.filter(isInside);
    const most = visible.length > 500 ? 15 + state.marked.length : MOST_LABELS;
    const gap = pointSize / 2 + (state.marked.length ? 6 : 3), taken = [];
    for (const i of labelOrder().filter((each) => isInside(spots[each])).slice(0, Math.min(most, MOST_LABELS))) {
      const text = shortened(labels[i]), w = ruler.measureText(text).width, h = 14, [x, y] = spots[i];
      const corners = [[x + gap, y - h / 2], [x - gap - w, y - h / 2], [x - w / 2, y - gap - h], [x - w / 2, y + gap]];
      const isFree = ([l, t]) => isInside([l, t]) && isInside([l + w, t + h])
        && !taken.some((box) => l < box[2] + 2 && l + w > box[0] - 2 && t < box[3] && t + h > box[1]);
      const isClear = ([l, t]) => !visible.some(([a, b]) => a > l - 3 && a < l + w + 3 && b > t - 2 && b < t + h + 2);
      const free = corners.filter(isFree);
      const corner = free.find(isClear) ?? (state.marked.includes(i) ? free[0] : undefined);
      if (!corner) continue;
      taken.push([corner[0], corner[1], corner[0] + w, corner[1] + h]);
      const label = element("span", text);
      Object.assign(label.style, { left: `${area.l + corner[0] + 1}px`, top: `${area.t + corner[1] + 1}px` });
      label.classList.toggle("marked", state.marked.includes(i));
      layer.append(label);
    }
  }

  // In space plotly places the labels, anew at every turn; those that collide are hidden.
  function thinLabelsInSpace() {
    const labelled = [...map.querySelectorAll("g[class^=annotation-scene]")]
      .sort((a, b) => a.dataset.index - b.dataset.index);
    const kept = [];
    for (const label of labelled) {
      const box = label.getBoundingClientRect();
      const collides = kept.some((other) => box.left < other.right && box.right > other.left
        && box.top + 4 < other.bottom && box.bottom - 4 > other.top);
      label.style.visibility = collides ? "hidden" : "";
      if (!collides) kept.push(box);
    }
  }

  // The card of one object

  const valueOf = (column, i) => (column.series ? column.names[column.values[i]] : written(column.values[i]));

  function oddness(column, i) {
    if (!column.spread) {
      const known = column.values.filter((value) => value !== null);
      column.mean = known.reduce((sum, value) => sum + value, 0) / known.length;
      column.spread = known.reduce((sum, value) => sum + Math.abs(value - column.mean), 0) || 1;
    }
    return Math.abs((column.values[i] ?? column.mean) - column.mean) / column.spread;
  }

  function showCard(i) {
    const rows = (title, pairs) => (pairs.length ? [
      element("h4", title),
      ...pairs.map(([name, value]) => element("div", element("span", name), element("span", value))),
    ] : []);
    const cells = (chosen) => chosen.map((column) => [column.name, valueOf(column, i)]);
    const inCard = (section) => columns.filter((column) => column.section === section);
    const first = (chosen, most) => chosen.filter((column, place) => place < most || column === state.column);
    let features = inCard("Features");
    const isLong = features.length > CARD_VALUES;
    if (isLong) features = features.sort((a, b) => oddness(b, i) - oddness(a, i));
    card.replaceChildren(
      element("strong", labels[i]),
      ...rows("", cells([...first(inCard("Groups"), 1), ...inCard("Results")])),
      ...rows("Outside variables", cells(first(inCard("Outside variables"), 6))),
      ...rows(isLong ? "Most unusual values" : "Values", cells(first(features, isLong ? 8 : CARD_VALUES))),
      ...rows("Nearest neighbours", (scene.nearest[i] ?? []).map(([j, far]) => [labels[j], written(far)])),
    );
    card.hidden = false;
  }

  function moveCard(x, y) {
    const left = x + 18 + card.offsetWidth > map.offsetWidth ? x - 18 - card.offsetWidth : x + 18;
    const top = Math.min(y - 20, map.offsetHeight - card.offsetHeight - 4);
    Object.assign(card.style, { left: `${Math.max(0, left)}px`, top: `${Math.max(4, top)}px` });
  }

  function restCard() {
    card.hidden = true;
    if (state.marked.length !== 1) return;
    showCard(state.marked[0]);
    // In the corner away from the marked object.
    moveCard(axes[state.view[0]][state.marked[0]] > 0 ? 44 : map.offsetWidth, 52);
  }

  // Controls

  function showLegend() {
    const { column } = state;
    const entries = (column?.series ?? []).map(({ name, colour, marker }) => {
      const sign = element("span", inSpace() ? SIGNS_IN_SPACE[MARKERS[marker][1]] : MARKERS[marker][2]);
      sign.style.color = colour;
      return element("li", sign, name);
    });
    if (column && !column.series) {
      const known = column.values.filter((value) => value !== null);
      const ramp = Object.assign(element("span"), { className: "ramp" });
      ramp.style.background = `linear-gradient(to right, ${RAMP})`;
      entries.push(element("li", column.name));
      if (known.length) entries.push(element("li", written(Math.min(...known)), ramp, written(Math.max(...known))));
      if (known.length < labels.length) entries.push(element("li", "✖\uFE0E missing"));
    }
    byId("legend").replaceChildren(...entries);
  }

  async function draw() {
    state.column = columns[byId("colour").value];
    state.view = byId("view").value.split(",").map(Number);
    showLegend();
    restCard();
    await Plotly.react(map, [...underlays(), ...colouredPoints(), ...marks()], layout(), {
      responsive: true, displaylogo: false, displayModeBar: true,
      // Listed one by one, which leaves out plotly's button that uploads the chart.
      modeBarButtons: [inSpace() ? ["zoom3d", "pan3d", "orbitRotation", "resetCameraDefault3d"]
        : ["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "autoScale2d"]],
    });
    placeLabels();
  }

  const searchable = labels.map(folded);

  function search() {
    const typed = byId("search").value.trim(), query = folded(typed);
    const matches = query ? everyone.filter((i) => searchable[i].includes(query)) : [];
    const exact = matches.filter((i) => searchable[i] === query);
    state.marked = exact.length ? exact : matches;
    const count = state.marked.length;
    const names = state.marked.slice(0, 6).map((i) => labels[i]).join(", ") + (count > 6 ? ", …" : "");
    const none = scene.density ? "No name in the sample matches." : "No name matches.";
    const found = count ? `${written(count)} ${count > 1 ? "matches" : "match"}: ${names}` : none;
    byId("found").textContent = query ? found : "";
    draw();
  }

  function fillControls() {
    const colour = byId("colour"), view = byId("view");
    for (const section of new Set(columns.map((column) => column.section))) {
      const options = columns.flatMap((column, i) => (column.section === section ? [new Option(column.name, i)] : []));
      colour.append(Object.assign(element("optgroup", ...options), { label: section }));
    }
    colour.append(new Option("Nothing", "none"));
    if (columns[0]?.section !== "Groups") colour.value = "none";
    if (axes.length > 2 && hasWebGL) view.append(new Option("Three dimensions", "0,1,2"));
    axes.forEach((_, b) => axes.slice(0, b).forEach((__, a) => {
      view.append(new Option(`Dimensions ${a + 1} and ${b + 1}`, `${a},${b}`));
    }));
    view.parentElement.hidden = view.length < 2;
    byId("show-dendrite").parentElement.hidden = !scene.arcs;
    byId("show-regions").parentElement.hidden = !scene.regions;
  }

  function listen() {
    let pointer = [0, 0], isHovering = false;
    const objectOf = (event) => event.points[0].customdata;
    byId("search").addEventListener("input", search);
    for (const id of ["colour", "view", "show-labels", "show-dendrite", "show-regions"]) {
      byId(id).addEventListener("change", draw);
    }
    byId("stage").addEventListener("pointermove", ({ clientX, clientY }) => {
      const { left, top } = map.getBoundingClientRect();
      pointer = [clientX - left, clientY - top];
      if (isHovering) moveCard(...pointer);
    });
    map.on("plotly_hover", (event) => {
      isHovering = true;
      showCard(objectOf(event));
      moveCard(...pointer);
    });
    map.on("plotly_unhover", () => {
      isHovering = false;
      restCard();
    });
    map.on("plotly_click", (event) => {
      // In space, plotly reports a click at every redraw while the button is down.
      if (inSpace()) return;
      state.marked = state.marked.join() === String(objectOf(event)) ? [] : [objectOf(event)];
      byId("search").value = byId("found").textContent = "";
      draw();
    });
    new MutationObserver(thinLabelsInSpace).observe(map, { childList: true, subtree: true });
    thinLabelsInSpace();
    map.on("plotly_relayouting", () => byId("labels").replaceChildren());
    map.on("plotly_afterplot", placeLabels);
    map.on("plotly_relayout", placeLabels);
  }

  fillControls();
  draw().then(listen);

  // A closed table would not be printed.
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("details:not([open])")];
    closed.forEach((table) => { table.open = true; });
  });
  addEventListener("afterprint", () => closed.forEach((table) => { table.open = false; }));
})();
