// Builds and updates elements. Strings only ever become text nodes, so nothing a record holds can be markup.

/** @typedef {Record<string, string | number | undefined>} Attributes */

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
export const control = (id) => /** @type {HTMLInputElement | HTMLSelectElement} */ (byId(id));

/** @param {Child[]} children */
const present = (children) => children.filter((child) => child !== false && child !== undefined);

/**
 * Names that start with "--" are CSS variables: the content policy forbids the style attribute.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined) continue;
    if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, String(value));
  }
  element.append(...present(children));
  return element;
}

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {string} tag @param {Attributes} attributes @param {Child[]} children */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {string} text */
export const note = (text) => html("p", { class: "muted" }, text);

/**
 * A table. A heading that starts with "#" is that of a column of numbers.
 * @param {string[]} headings @param {Child[][]} rows
 */
export function table(headings, rows) {
  /** @param {number} i */
  const align = (i) => ({ class: headings[i].startsWith("#") ? "number" : undefined });
  return html("table", {},
    html("thead", {}, html("tr", {}, ...headings.map((text, i) => html("th", align(i), text.replace("#", ""))))),
    html("tbody", {}, ...rows.map((row) => html("tr", {}, ...row.map((cell, i) => html("td", { ...align(i), "data-label": headings[i].replace("#", "") }, cell))))));
}

/**
 * Makes parent hold these children. Nodes are changed in place, so focus, selection and scrolling survive.
 * @param {Element} parent @param {Child[]} children
 */
export function show(parent, ...children) {
  const wanted = present(children).map((child) => (typeof child === "string" ? new Text(child) : child));
  const old = [...parent.childNodes];
  wanted.forEach((node, i) => {
    if (i >= old.length) parent.append(node);
    else if (!old[i].isEqualNode(node)) change(old[i], node);
  });
  for (const extra of old.slice(wanted.length)) extra.remove();
}

/** @param {ChildNode} old @param {Node} node */
function change(old, node) {
  if (old.nodeName !== node.nodeName || !(old instanceof Element && node instanceof Element)) {
    old.replaceWith(node);
    return;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (name === "style" && old instanceof HTMLElement) old.style.cssText = value;
    else if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  show(old, ...node.childNodes);
}
