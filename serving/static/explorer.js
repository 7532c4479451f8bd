// Look a user or an item up, and see its list and why. The address holds the lookup.

import { call } from "./api.js";
import { counted, empty, fill, find, html, pill, shownId } from "./dom.js";
import { opinionsOf } from "./opinions.js";

const LISTED = 8;
const pick = find("#pick").elements;
let offers = { users: [], items: [] };
let subject = null; // { side, id }, where an empty user's id is an anonymous visitor
let listed = [];
let explained; // the item whose aspects are shown
let failed = false; // part of what is shown is an error
let itemListener;
// An answer is dropped if a later question has been asked since.
const asked = { list: 0, item: 0 };

export const lookedUpUser = () => (subject?.side === "user" ? subject.id : "");

export function whenItemIsShown(listener) {
  itemListener = listener;
}

// Called with each reading of the service, which is also the time to mend what failed.
export function offer(recent) {
  if (failed) showList();
  if (offers.users.length && find("#offers").matches(":hover, :focus-within")) return;
  const first = !subject || (!subject.id && !listed.length);
  offers = recent;
  showOffers();
  if (first && !pick.subject.value) show(addressed() ?? firstOffer(pick.side.value));
  else if (explained && !find("#opinions q")) explain(explained); // its aspects may have been learned since
}

export function choose(side, id) {
  const address = `#${new URLSearchParams({ [side]: id })}`;
  if (location.hash !== address) history.pushState(null, "", address);
  return show({ side, id });
}

// With the places that changed marked. `supposed` asks for a list that the state does not give by itself.
export function compareList(user, supposed) {
  return user === lookedUpUser()
    ? showList(true, supposed)
    : choose("user", user).then(() => supposed && showList(true, supposed));
}

const firstOffer = (side) => ({ side, id: offers[`${side}s`][0] ?? "" });

function addressed() {
  const given = new URLSearchParams(location.hash.startsWith("#/") ? "" : location.hash.slice(1));
  const side = ["user", "item"].find((each) => given.has(each));
  return side && { side, id: given.get(side) };
}

function show(chosen) {
  subject = chosen;
  [pick.side.value, pick.subject.value] = [chosen.side, chosen.id];
  pick.subject.placeholder = chosen.side === "user" ? "Any id" : "An id, or words of a title";
  showOffers();
  return showList();
}

function showOffers() {
  const side = pick.side.value;
  const chip = (id) =>
    html("button", { type: "button", class: "chip", click: () => choose(side, id) }, shownId(id));
  const ids = offers[`${side}s`];
  fill(find("#offers"), ids.length > 0 && html("small", {}, "Recent:"), ids.map(chip));
}

async function showList(compared = false, supposed = undefined) {
  const { side, id } = subject;
  const turn = ++asked.list;
  failed = false;
  if (side === "item" && !id) return showInstead(empty("Pick an item."));
  try {
    const path = side === "user" ? "recommend" : "similar";
    const [page, summary] = await Promise.all([
      call(path, { [side]: id, n: LISTED, record: "false", ...supposed?.query }),
      id ? call("profile", { [side]: id }).then(summaryOf, noProfile) : "For an anonymous visitor",
    ]);
    const unknown = page.known_item === false && (await call("items", { title: id.slice(0, 200) }));
    if (turn !== asked.list) return;
    if (unknown) return showInstead(titleMatches(id, unknown.items));
    const before = compared ? listed.map(({ item }) => item) : null;
    if (!supposed) listed = page.items;
    const heading = side === "item" ? "Similar to " : id ? "Recommended for " : "Trending";
    const entries = page.items.map((each, at) => entry(each, at, before));
    fill(
      find("#list"),
      html("h3", {}, heading, shownId(id)),
      html("small", {}, supposed ? [pill("What if", "warn"), " ", supposed.words] : summary),
      entries.length ? html("ol", {}, entries) : empty("Nothing to list yet."),
    );
    await showItem(side === "item" ? id : page.items[0]?.item, !compared);
  } catch (failure) {
    if (turn !== asked.list) return;
    showInstead(empty(`No list: ${failure.message}.`));
    noteFailure(failure);
  }
}

function noteFailure({ status }) {
  failed ||= status !== 422; // asking again cannot mend a bad question
}

function summaryOf({ reviews, mean_rating }) {
  return counted(reviews, "review") + (mean_rating ? `, ${mean_rating.toFixed(1)} stars on average` : "");
}

function noProfile(failure) {
  if (failure.status === 404) return "No reviews yet";
  noteFailure(failure);
  return `No profile: ${failure.message}`;
}

function titleMatches(words, items) {
  const match = ({ item, title }) =>
    html(
      "li",
      {},
      html("button", { type: "button", click: () => choose("item", item) }, named(title, shownId(item))),
    );
  return [
    html("h3", {}, "No item has the id ", shownId(words)),
    html("small", {}, items.length ? "These titles hold those words" : "No title holds those words either"),
    html("ol", {}, items.map(match)),
  ];
}

function showInstead(content) {
  listed = [];
  fill(find("#list"), content);
  showItem();
}

const named = (title, note) =>
  html("span", { class: "name" }, html("bdi", { title }, title), html("small", {}, note));

function entry({ item, title, source, expected }, place, before) {
  const was = before ? before.indexOf(item) : place;
  const change = was < 0 ? pill("new", "good") : was > place && pill(`up ${was - place}`, "good");
  const stars = html("span", { class: "expected", title: "Expected stars" }, expected.toFixed(1));
  // On a phone the aspects are below the list, and may be off the screen.
  const click = () => showItem(item, true).then(() => find("#opinions").scrollIntoView({ block: "nearest" }));
  return html(
    "li",
    {},
    html("button", { type: "button", value: item, click }, named(title || item, source), change, stars),
  );
}

function showItem(item, isChosen) {
  for (const button of find("#list").querySelectorAll("button[value]"))
    button.setAttribute("aria-pressed", button.value === item);
  if (item && isChosen) itemListener(item);
  return explain(item);
}

async function explain(item) {
  const turn = ++asked.item;
  explained = item;
  if (!item) return fill(find("#opinions"), empty("Aspects and quotes appear here."));
  const shown = await call("explain", { item, user: lookedUpUser() }).then(opinionsOf, ({ message }) =>
    empty(`No aspects: ${message}.`),
  );
  if (turn === asked.item) fill(find("#opinions"), shown);
}

find("#pick").addEventListener("submit", (event) => {
  event.preventDefault();
  choose(pick.side.value, pick.subject.value);
});
find("#pick .switch").addEventListener("change", ({ target: { value: side } }) =>
  choose(side, (side === "item" && explained) || firstOffer(side).id),
);
addEventListener("popstate", () => location.hash.startsWith("#/") || show(addressed() ?? firstOffer("user")));
