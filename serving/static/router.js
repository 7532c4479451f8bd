// Shows the page that the address names, as in #/insights?item=B1. Any other address is Operations.

import { parametersOf } from "./api.js";
import { fill, find, html } from "./dom.js";

const pages = new Map();

// `draw` takes the address's parameters and gives the page's cards.
export const addPage = (name, draw) => pages.set(name, draw);

export const addressOf = (name, query = {}) => `#/${name}?${parametersOf(query)}`.replace(/\?$/, "");

export const linkTo = (name, query, ...content) => html("a", { href: addressOf(name, query) }, content);

export function go(name, query) {
  const address = addressOf(name, query);
  if (location.hash === address) showPage();
  else location.hash = address;
}

export function showPage() {
  const [, name, query = ""] = location.hash.match(/^#\/(\w+)(?:\?(.*))?$/) ?? [];
  const draw = pages.get(name);
  for (const link of find("#pages").children) {
    const isCurrent = link.hash === addressOf(draw ? name : "operations");
    link.setAttribute("aria-current", isCurrent ? "page" : "false");
    if (isCurrent) document.title = `${link.textContent} · reviewstream`;
  }
  [find("#operations").hidden, find("#page").hidden] = [Boolean(draw), !draw];
  fill(find("#page"), draw?.(Object.fromEntries(new URLSearchParams(query))));
}

addEventListener("hashchange", () => {
  showPage();
  find("main:not([hidden])").focus({ preventScroll: true }); // what had the focus is gone
});
