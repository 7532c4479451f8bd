// The Moderation page: judge bursts, hide quotes, and rename, merge or hide aspects.

import { call } from "./api.js";
import { counted, empty, html, moment, pill } from "./dom.js";
import { pagedReviews, reviewOf } from "./reviews.js";
import { addPage, go } from "./router.js";
import {
  NOT_YET,
  button,
  card,
  changes,
  field,
  form,
  input,
  itemInput,
  itemName,
  loading,
  select,
} from "./widgets.js";

const STATES = ["open", "accepted", "removed"];

function burstOf(burst, change, reload) {
  const reviews = counted(burst.reviews, "review");
  const judge = (action, label, consequence, done) =>
    button(`${label}…`, () =>
      change(
        { question: [`${label} ${reviews} of `, itemName(burst), "?"], consequence, label },
        async () => {
          const receipt = await call("admin/bursts", {}, { burst: burst.id, action });
          await reload();
          return receipt.visible ? `${done} ${counted(receipt.accepted, "review")}.` : NOT_YET;
        },
      ),
    );
  const samples = html("div", { class: "stack" }, burst.samples.map(reviewOf));
  const showAll = () => samples.replaceChildren(pagedReviews("admin/bursts/reviews", { burst: burst.id }));
  if (burst.samples.length && burst.reviews > burst.samples.length)
    samples.append(button("All its reviews", showAll));
  return html(
    "article",
    { class: "entry" },
    html(
      "p",
      { class: "tags" },
      html("b", {}, itemName(burst)),
      pill(reviews, "warn"),
      html("small", {}, moment(burst.opened)),
    ),
    html(
      "ul",
      {},
      burst.reasons.map((reason) => html("li", {}, reason)),
    ),
    burst.samples.length > 0 && html("details", {}, html("summary", {}, "Read the reviews"), samples),
    burst.state === "open" &&
      html(
        "p",
        { class: "tags" },
        judge("remove", "Remove", "They are deleted from the shop. That cannot be undone.", "Removed"),
        judge(
          "accept",
          "Accept",
          "They count at full weight, and may be quoted. That cannot be undone.",
          "Accepted",
        ),
      ),
  );
}

function burstsCard(query) {
  const [state, [outcome, change]] = [query.state ?? "open", changes()];
  const list = loading(async (reload) => {
    const { bursts, total } = await call("admin/bursts", { state });
    const more =
      total > bursts.length && html("small", {}, `These are the latest ${bursts.length} of ${total}.`);
    return total
      ? [bursts.map((burst) => burstOf(burst, change, reload)), more]
      : empty(`No burst is ${state}.`);
  });
  const choice = form(
    "Show",
    (chosen) => go("moderation", { ...query, ...chosen }),
    field("State", select("state", STATES, state)),
  );
  return card("Suspicious bursts", "Until you judge one, its reviews move nothing.", [choice, outcome, list]);
}

function quotesOf(item, change) {
  return loading(async (reload) => {
    async function setHidden(quote, hidden) {
      const { visible } = await call("admin/quotes", {}, { item, quote, hidden });
      await reload();
      const undo = button("Undo…", () => ask(quote, false));
      return !visible ? NOT_YET : hidden ? ["The quote is hidden. ", undo] : "The quote may be shown again.";
    }
    function ask(quote, hidden) {
      const [question, label] = hidden ? ["Hide this quote?", "Hide"] : ["Allow this quote again?", "Allow"];
      change({ question, consequence: html("q", { dir: "auto" }, quote), label }, () =>
        setHidden(quote, hidden),
      );
    }
    const line = (name, words, mood) =>
      words &&
      html(
        "div",
        { class: "row" },
        html(
          "p",
          { class: `quote ${mood}` },
          html("q", { dir: "auto" }, words),
          " ",
          html("small", {}, html("bdi", {}, name)),
        ),
        button("Hide…", () => ask(words, true)),
      );
    const explained = await call("explain", { item });
    const lines = explained.aspects.flatMap(({ name, praise, complaint }) => [
      line(name, complaint, "bad"),
      line(name, praise, "good"),
    ]);
    return lines.some(Boolean)
      ? [html("h3", {}, itemName(explained)), lines]
      : empty("Nothing is quoted for that item.");
  });
}

function quotesCard(query) {
  const [outcome, change] = changes();
  const choice = form(
    "Show its quotes",
    (chosen) => go("moderation", { ...query, ...chosen }),
    field("Item", itemInput("item", query.item, { required: "" })),
  );
  const list = query.item && quotesOf(query.item, change);
  return card("Quotes", "The next best takes a hidden one's place.", [choice, outcome, list]);
}

function aspectsCard() {
  const [outcome, change] = changes();
  const content = loading(async (reload) => {
    const all = (await call("aspects")).aspects;
    const shown = all.filter((each) => !each.hidden && !each.merged_into);
    if (!shown.length) return empty("No aspects yet.");
    const order = (label, question, consequence, body) =>
      change({ question, consequence, label }, async () => {
        const { done } = await call("admin/aspects", {}, body);
        await reload();
        return done ? "The aspects have changed." : NOT_YET;
      });
    const rename = ({ name, to }) =>
      order("Rename", `Rename “${name}” to “${to}”?`, "Every answer will use the new name.", {
        action: "rename",
        name,
        to,
      });
    const merge = ({ name, into }) =>
      order("Merge", `Merge “${name}” into “${into}”?`, "Every review is read again, in the background.", {
        action: "merge",
        name,
        into,
      });
    const names = shown.map(({ name }) => name);
    const words = ({ name, words }) =>
      html(
        "p",
        {},
        html("b", {}, html("bdi", {}, name)),
        " ",
        html("small", { dir: "auto" }, words.slice(0, 6).join(", ")),
      );
    return [
      form(
        "Rename…",
        rename,
        field("Rename", select("name", names)),
        field("to", input("to", "", { required: "" })),
      ),
      form(
        "Merge…",
        merge,
        field("Merge", select("name", names)),
        field("into", select("into", names, names[1])),
      ),
      html("div", {}, shown.map(words)),
    ];
  });
  return card("Aspects", "What reviews are sorted by.", [outcome, content]);
}

addPage("moderation", (query) => [
  burstsCard(query),
  html("div", { class: "sides" }, quotesCard(query), aspectsCard()),
]);
