// Building and wording the page. Strings only ever become text nodes, so users' text cannot become markup.

export const find = (selector) => document.querySelector(selector);

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  fill(node, children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  filled(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
}

// Leaves content that has not changed, and so whatever of it is selected.
export function refill(node, ...children) {
  const fresh = node.cloneNode();
  fill(fresh, children);
  const [selection, same] = [getSelection(), fresh.isEqualNode(node)];
  if (!same && (selection.isCollapsed || !node.contains(selection.anchorNode)))
    fill(node, [...fresh.childNodes]);
}

// Spaces count in an id, so those that would not be seen are marked.
export const shownId = (id) =>
  html(
    "bdi",
    {},
    id.replace(/^\s+|\s+$|\s{2,}|[^\S ]/g, (spaces) => "␣".repeat(spaces.length)),
  );

export const empty = (message) => html("p", { class: "empty" }, message);
export const pill = (text, mood = "") => html("span", { class: `pill ${mood}` }, text);

export function table(heads, rows) {
  const line = (tag, cells) =>
    html(
      "tr",
      {},
      cells.map((cell) => html(tag, {}, cell)),
    );
  return html(
    "table",
    {},
    html("thead", {}, line("th", heads)),
    html(
      "tbody",
      {},
      rows.map((row) => line("td", row)),
    ),
  );
}

export const whole = (number) => Math.round(number).toLocaleString("en");
export const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
export const signed = (number) => `${number < 0 ? "−" : "+"}${Math.abs(number).toFixed(2)}`;
export const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

export function duration(seconds) {
  if (seconds < 1) return `${Math.max(0, Math.round(seconds * 1000))} ms`;
  const [size, unit] = [
    [86400, "d"],
    [3600, "h"],
    [60, "min"],
    [1, "s"],
  ].find(([least]) => seconds >= least);
  return `${+(seconds / size).toFixed(seconds < 10 * size ? 1 : 0)} ${unit}`;
}

export const moment = (seconds) =>
  new Date(seconds * 1000).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" });
export const ago = (seconds) => (seconds < 2 ? "just now" : `${duration(Math.round(seconds))} ago`);
