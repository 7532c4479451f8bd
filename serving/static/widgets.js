// The parts of which the pages are made: cards that load, forms that set the address, and questions.

import { askForKey, call } from "./api.js";
import { empty, fill, html, shownId } from "./dom.js";

const TYPING_MS = 250;
export const NOT_YET = "The order is stored, and has yet to take effect.";
let listsMade = 0;

export const button = (label, click, attributes = {}) =>
  html("button", { type: "button", click, ...attributes }, label);

export const itemName = ({ item, title }) => (title ? html("bdi", {}, title) : shownId(item));
export const percent = (part, all) => `${Math.round((100 * part) / Math.max(all, 1))}%`;
export const day = (seconds) =>
  new Date(seconds * 1000).toLocaleDateString([], { dateStyle: "medium", timeZone: "UTC" });

export function card(title, note, content) {
  const header = html("header", {}, html("h2", {}, title), note && html("p", {}, note));
  return html("section", { class: "card stack" }, header, content);
}

function failed({ status, message }, retry) {
  const needsKey = status === 401 || status === 403;
  const cure = needsKey ? button("Give a key", () => askForKey(false)) : retry && button("Try again", retry);
  return html(
    "p",
    { class: "note bad", role: "alert" },
    `${message[0].toUpperCase()}${message.slice(1)}. `,
    cure,
  );
}

// A box that fills itself. `load` is given the function that loads it again.
export function loading(load) {
  const box = html("div", { class: "stack" }, empty("Loading…"));
  async function reload() {
    try {
      fill(box, await load(reload));
    } catch (failure) {
      if (failure.status === undefined) throw failure;
      fill(box, failed(failure, reload));
    }
  }
  reload();
  return box;
}

export const field = (label, control) => html("label", {}, html("small", {}, label), control);

export const input = (name, value = "", attributes = {}) =>
  html("input", { type: "text", name, value, dir: "auto", autocomplete: "off", ...attributes });

export const lines = (name, value = "", placeholder = "") =>
  html("textarea", { name, placeholder, rows: 2, dir: "auto" }, value);
export const linesOf = (text = "") => text.split(/\r?\n/).filter((line) => line.trim());

// Each option is a value, or a value and its label.
export function select(name, options, chosen) {
  const option = ([value, label = value]) =>
    html("option", { value, ...(String(value) === String(chosen) && { selected: "" }) }, label);
  return html(
    "select",
    { name },
    options.map((each) => option([each].flat())),
  );
}

// Takes an id, and offers the items whose titles hold what is typed.
export function itemInput(name, value, attributes = {}) {
  const offers = html("datalist", { id: `items-${++listsMade}` });
  let timer;
  async function offer(title) {
    const { items } = await call("items", { title }).catch(() => ({ items: [] }));
    fill(
      offers,
      items.map((each) => html("option", { value: each.item }, each.title)),
    );
  }
  function typed({ target }) {
    clearTimeout(timer);
    if (target.value.trim()) timer = setTimeout(offer, TYPING_MS, target.value);
  }
  const placeholder = "An id, or words of a title";
  return [input(name, value, { list: offers.id, input: typed, placeholder, ...attributes }), offers];
}

// `submit` is given the fields' values by name.
export function form(label, submit, ...fields) {
  function submitted(event) {
    event.preventDefault();
    submit(Object.fromEntries(new FormData(event.target)));
  }
  return html("form", { class: "fields", submit: submitted }, fields, html("button", {}, label));
}

export function isConfirmed(question, consequence, label) {
  return new Promise((resolve) => {
    // The second half of a double click on the button that opened it is no answer.
    const agree = ({ detail: clicks }) => clicks < 2 && dialog.close("yes");
    const choices = [html("button", { autofocus: "" }, "Cancel"), button(label, agree, { class: "primary" })];
    const content = [
      html("h2", {}, question),
      html("p", { class: "stack" }, consequence),
      html("div", { class: "choices" }, choices),
    ];
    const dialog = html(
      "dialog",
      { id: "confirm", class: "card" },
      html("form", { method: "dialog" }, content),
    );
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
    document.body.append(dialog);
    dialog.showModal();
  });
}

// Gives a place for outcomes, and the function that changes the shop: it asks first, and reports there.
export function changes() {
  const outcome = html("div", { role: "status", tabindex: -1 });
  async function change({ question, consequence, label }, work) {
    if (!(await isConfirmed(question, consequence, label))) return;
    fill(outcome, html("p", { class: "note" }, "Working…"));
    try {
      fill(outcome, html("p", { class: "note good" }, await work()));
    } catch (failure) {
      if (failure.status === undefined) throw failure;
      const doubt = failure.status ? "" : ", so the change may or may not have been made";
      fill(outcome, failed({ status: failure.status, message: failure.message + doubt }));
    }
    outcome.focus();
  }
  return [outcome, change];
}
