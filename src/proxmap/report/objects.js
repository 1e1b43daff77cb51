// The objects: their names, how they are found, and their cards. The page joins its scripts into
// one scope. Users' text reaches the page only through text nodes.

const byId = (id) => document.getElementById(id);
const scene = JSON.parse(byId("scene").textContent);
const { labels, axes, columns } = scene;
// The objects that are drawn. `axes` goes on with the other ends of arcs, and then the `others`.
const drawn = labels.map((_, i) => i);
const state = { marked: [], view: [0, 1], column: undefined };
const BRIEF_VALUES = 8;

function element(name, ...children) {
  const made = document.createElement(name);
  made.append(...children);
  return made;
}

// A cell keeps every digit. Fewer `digits` round only what follows the point.
function written(value, digits = 15) {
  if (value === null) return "missing";
  const size = Math.abs(value);
  if (size && (size < 1e-6 || size >= 1e15)) return Number(value.toPrecision(digits)).toExponential();
  const whole = Math.floor(Math.log10(size || 1)) + 1;
  return value.toLocaleString("en", { maximumSignificantDigits: Math.max(digits, whole) });
}

// As `clipped` in scene.py.
function clipped(text, length) {
  const signs = [...text], tail = Math.floor(length / 3);
  if (signs.length <= length) return text;
  return `${signs.slice(0, length - tail - 1).join("")}…${signs.slice(-tail).join("")}`;
}

// Finding

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase()
  .replace(/[łøđı]/g, (stroked) => ({ ł: "l", ø: "o", đ: "d", ı: "i" })[stroked]);
const others = { first: axes[0].length, results: [] };
let directory;

// The objects that are not drawn come compressed, and are unpacked for the first search.
async function readDirectory() {
  if (scene.others) {
    const bytes = Uint8Array.from(atob(scene.others), (sign) => sign.charCodeAt(0));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
    const unpacked = await new Response(stream).json();
    unpacked.labels.forEach((label, k) => { labels[others.first + k] = label; });
    unpacked.axes.forEach((axis, a) => { axes[a] = axes[a].concat(axis); });
    others.results = unpacked.results;
  }
  return labels.flatMap((label, i) => [[i, folded(label)]]);
}

async function matching(typed) {
  const names = await (directory ??= readDirectory()), query = folded(typed);
  // A long name has lost its middle, and is still found by the whole of it.
  const whole = [query, ...scene.nameLengths.map((length) => folded(clipped(typed, length)))];
  const exact = names.filter(([, name]) => whole.includes(name));
  return (exact.length ? exact : names.filter(([, name]) => name.includes(query))).map(([i]) => i);
}

// Cards

const neighboursOf = (i) => scene.nearest?.[i] ?? [];

function valueOf(column, i) {
  const value = column.values[i];
  if (column.series) return column.names[value];
  const isFilled = value === null && column.standIn !== null;
  return isFilled ? `missing (${written(column.standIn, 4)} used)` : written(value);
}

function oddness(column, i) {
  if (!column.spread) {
    const known = column.values.filter((value) => value !== null);
    column.mean = known.reduce((sum, value) => sum + value, 0) / known.length;
    column.spread = known.reduce((sum, value) => sum + Math.abs(value - column.mean), 0) || 1;
  }
  return Math.abs((column.values[i] ?? column.mean) - column.mean) / column.spread;
}

// The brief card follows the pointer. The whole one belongs to a marked object, and scrolls.
function cardOf(i, isBrief) {
  const rows = (title, pairs) => (pairs.length ? [
    element("h4", title),
    ...pairs.map(([name, value]) => element("div", element("span", name), element("span", value))),
  ] : []);
  const name = element("strong", labels[i]);
  if (i >= others.first) {
    const cells = others.results.map(([heading, values]) => [heading, values[i - others.first]]);
    const pairs = cells.map(([heading, x]) => [heading, typeof x === "string" ? x : written(x)]);
    return [name, ...rows("", pairs), element("p", "Not in the sample, so the page lacks its values.")];
  }
  let hidden = 0;
  const part = (section, most) => {
    const all = columns.filter((column) => column.section === section);
    if (isBrief && section === "Features" && all.length > most) all.sort((a, b) => oddness(b, i) - oddness(a, i));
    const kept = all.filter((column, place) => !isBrief || place < most || column === state.column);
    hidden += section === "Groups" ? 0 : all.length - kept.length;
    return kept.map((column) => [column.name, valueOf(column, i)]);
  };
  const features = part("Features", BRIEF_VALUES), title = hidden ? "Most unusual values" : "Values";
  const groups = part("Groups", 1);
  return [
    name,
    ...rows("", [...groups.slice(0, isBrief ? 2 : 1), ...part("Results", Infinity)]),
    ...rows("Outside variables", part("Outside variables", 6)),
    ...rows(title, features),
    ...rows("Nearest neighbours", neighboursOf(i).map(([j, far]) => [labels[j], written(far)])),
    ...rows("Other groupings", isBrief ? [] : groups.slice(1)),
    ...(hidden ? [element("p", `Click for ${written(hidden)} more.`)] : []),
  ];
}
