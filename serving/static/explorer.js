// Pick a user or an item, see its list and why, and write a review.

import { call } from "./api.js";
import { counted, duration, empty, fill, find, html, pill, signed } from "./dom.js";
import { opinionsOf } from "./opinions.js";

const LISTED = 8;
const pick = find("#pick").elements;
const review = find("#review").elements;
let offers = { users: [], items: [] };
let subject = null; // { side, id }, where an empty user's id is an anonymous visitor
let listed = [];
let explained; // the item whose aspects are shown
// An answer is dropped if a later question has been asked since.
const asked = { list: 0, item: 0 };

export function offer(recent) {
  if (offers.users.length && find("#offers").matches(":hover, :focus-within")) return;
  const first = !subject || (!subject.id && !listed.length);
  offers = recent;
  showOffers();
  if (first && !pick.subject.value) choose(pick.side.value, offers[`${pick.side.value}s`][0] ?? "");
  else if (explained && !find("#opinions q")) explain(explained); // its aspects may have been learned since
}

function showOffers() {
  const side = pick.side.value;
  const chip = (id) =>
    html("button", { type: "button", class: "chip", dir: "auto", click: () => choose(side, id) }, id);
  const ids = offers[`${side}s`];
  fill(find("#offers"), ids.length > 0 && html("small", {}, "Recent:"), ids.map(chip));
}

function choose(side, id) {
  subject = { side, id };
  pick.subject.value = id;
  if (side === "user" && id) review.author.value = id;
  return showList(false);
}

async function showList(compared) {
  const { side, id } = subject;
  const turn = ++asked.list;
  if (side === "item" && !id) return showNothing("Pick an item.");
  try {
    const [page, profile] = await Promise.all([
      call(side === "user" ? "recommend" : "similar", { [side]: id, n: LISTED }),
      id && call("profile", { [side]: id }).catch(() => null),
    ]);
    if (turn !== asked.list) return;
    const before = compared ? listed.map(({ item }) => item) : null;
    listed = page.items;
    const heading = side === "item" ? "Similar to " : id ? "Recommended for " : "Trending";
    fill(
      find("#list"),
      html("h3", {}, heading, html("bdi", {}, id)),
      html("small", {}, id ? summary(profile) : "For an anonymous visitor"),
      listed.length
        ? html(
            "ol",
            {},
            listed.map((each, at) => entry(each, at, before)),
          )
        : empty("Nothing to list yet."),
    );
    await showItem(side === "item" ? id : listed[0]?.item);
  } catch (failure) {
    if (turn === asked.list) showNothing(`No list: ${failure.message}.`);
  }
}

function summary(profile) {
  if (!profile) return "No reviews yet";
  const mean = profile.mean_rating ? `, ${profile.mean_rating.toFixed(1)} stars on average` : "";
  return counted(profile.reviews, "review") + mean;
}

function showNothing(message) {
  listed = [];
  fill(find("#list"), empty(message));
  showItem();
}

function entry({ item, title, source, expected }, place, before) {
  const was = before ? before.indexOf(item) : place;
  const change = was < 0 ? pill("new", "good") : was > place && pill(`up ${was - place}`, "good");
  const name = html(
    "span",
    { class: "name" },
    html("bdi", { title: title || item }, title || item),
    html("small", {}, source),
  );
  const stars = html("span", { class: "expected", title: "Expected stars" }, expected.toFixed(1));
  return html(
    "li",
    {},
    html("button", { type: "button", value: item, click: () => showItem(item) }, name, change, stars),
  );
}

function showItem(item) {
  for (const button of find("#list").querySelectorAll("button"))
    button.setAttribute("aria-pressed", button.value === item);
  if (item) review.product.value = item;
  return explain(item);
}

async function explain(item) {
  const turn = ++asked.item;
  explained = item;
  if (!item) return fill(find("#opinions"), empty("Aspects and quotes appear here."));
  const user = subject.side === "user" ? subject.id : "";
  const shown = await call("explain", { item, user }).then(opinionsOf, ({ message }) =>
    empty(`No aspects: ${message}.`),
  );
  if (turn === asked.item) fill(find("#opinions"), shown);
}

async function sendReview() {
  const event = {
    user: review.author.value,
    item: review.product.value,
    rating: +review.stars.value,
    text: review.words.value,
  };
  const started = performance.now();
  const { visible } = await call("events", { wait: true }, event);
  const took = duration((performance.now() - started) / 1000);
  review.words.value = "";
  const note = visible
    ? html("p", { class: "good" }, `Learned in ${took}.`)
    : html("p", {}, "Accepted, and not yet learned.");
  const { sentences } = await call("analyze", {}, { text: event.text }).catch(() => ({ sentences: [] }));
  const read = sentences
    .slice(0, 6)
    .map(({ aspect, sentiment }) =>
      pill(`${aspect ?? "sentence"} ${signed(sentiment)}`, sentiment < 0 ? "bad" : "good"),
    );
  if (subject?.id === event[subject?.side]) await showList(true);
  else {
    pick.side.value = "user";
    showOffers();
    await choose("user", event.user);
  }
  return [note, html("p", { class: "tags" }, read)];
}

find("#pick").addEventListener("submit", (event) => {
  event.preventDefault();
  choose(pick.side.value, pick.subject.value);
});
find("#pick .switch").addEventListener("change", ({ target: { value: side } }) => {
  showOffers();
  choose(
    side,
    (side === "user" ? review.author.value : review.product.value) || (offers[`${side}s`][0] ?? ""),
  );
});
find("#review").addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = find("#review button");
  button.disabled = true;
  fill(
    find("#outcome"),
    await sendReview().catch(({ message }) => html("p", { class: "bad" }, `Not sent: ${message}.`)),
  );
  button.disabled = false;
});
