// Finding and making the page's elements.
// Users' text reaches the page only as text nodes and properties, never as markup.

export const byId = (id) => document.getElementById(id);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(name, properties = {}, ...children) {
  const made = Object.assign(document.createElement(name), properties);
  made.append(...children);
  return made;
}

export const button = (text, onclick, className = "") => element("button", { onclick, className }, text);
export const quiet = (text, name = "span") => element(name, { className: "quiet" }, text);
export const show = (id, isShown) => { byId(id).hidden = !isShown; };
