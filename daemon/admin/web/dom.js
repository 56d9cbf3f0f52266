// Names come from users, so they enter the page as text nodes and attribute values only.

const SVG_TAGS = new Set(["svg", "rect", "path", "line"]);

// Characters that are invisible, or that reorder the text around them, are spelled out.
const visible = (text) =>
  String(text).replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0).toString(16)}}`);

// h makes an element. Children may be nested lists, and false or missing ones are left out.
export function h(tag, attributes, ...children) {
  const node = document.createElementNS(`http://www.w3.org/${SVG_TAGS.has(tag) ? "2000/svg" : "1999/xhtml"}`, tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, visible(value));
  for (const child of children.flat(Infinity)) {
    if (child || child === 0) node.append(child instanceof Node ? child : visible(child));
  }
  return node;
}

// patch makes old equal to fresh and keeps the nodes that it can, so that selections and tooltips outlast a refresh.
export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeName !== fresh.nodeName || !(old instanceof Element)) return old.replaceWith(fresh);
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, i) => (had[i] ? patch(had[i], child) : old.append(child)));
  for (const extra of had.slice(wanted.length)) extra.remove();
}

export const count = (n) => Math.round(n).toLocaleString("en");
export const percent = (share) => `${Math.round(100 * share)}%`;
export const sum = (items, measure) => items.reduce((total, item) => total + measure(item), 0);

export function bytes(n) {
  const power = Math.min(Math.floor(Math.log10(Math.max(n, 1)) / 3), 6);
  return `${Number((n / 1000 ** power).toPrecision(3))} ${["B", "kB", "MB", "GB", "TB", "PB", "EB"][power]}`;
}

export function bar(share, tone = "") {
  const width = `${(100 * Math.min(share || 0, 1)).toFixed(1)}%`;
  return h("svg", { class: `bar ${tone}`, "aria-hidden": true }, h("rect", { width, height: "100%" }));
}

// table takes titles, of which those that end in a space head a column of numbers, and rows of {cells, tone}.
export function table(titles, rows) {
  const align = (i) => ({ class: titles[i].endsWith(" ") ? "number" : "" });
  return h("div", { class: "scroll" }, h("table", {},
    h("thead", {}, h("tr", {}, titles.map((title, i) => h("th", align(i), title.trim())))),
    h("tbody", {}, rows.map(({ cells, tone = "" }) =>
      h("tr", { class: tone }, cells.map((cell, i) => h("td", align(i), cell)))))));
}
