// The card on which an admin lists, previews, writes and deletes rules.

import { call } from "./api.js";
import { empty, fill, html, pill, shownId } from "./dom.js";
import {
  NOT_YET,
  button,
  card,
  changes,
  day,
  field,
  form,
  input,
  itemName,
  lines,
  linesOf,
  loading,
  select,
} from "./widgets.js";

const PREVIEWED = 8;
const ACTIONS = ["boost", "bury", "pin", "block"];

function drafted({ name, action, where, items, placement, since, until }) {
  const optional = Object.entries({ placement, since, until }).filter(([, value]) => value);
  return { name, action, where: linesOf(where), items: linesOf(items), ...Object.fromEntries(optional) };
}

const placeIn = (list, { item }) => list.findIndex((each) => each.item === item);

function column(title, list, noteOn) {
  const entry = (each, place) => html("li", {}, itemName(each), " ", noteOn(each, place));
  const content = list.length
    ? html("ol", { class: "ranked" }, list.map(entry))
    : empty("Nothing is listed.");
  return html("div", { role: "group", "aria-label": title }, html("h3", {}, title), content);
}

// The list as it is, beside the list as it would be.
function comparison({ before, after }) {
  const leaves = (each) => placeIn(after, each) < 0 && pill("leaves", "bad");
  function moves(each, place) {
    const was = placeIn(before, each);
    if (was < 0) return pill("new", "good");
    return was !== place && pill(`${was > place ? "up" : "down"} ${Math.abs(was - place)}`);
  }
  const isSame = before.length === after.length && !after.some(moves);
  return [
    isSame && html("p", { class: "note warn" }, "The rule does not change this list. It may change others."),
    html("div", { class: "halves" }, column("Now", before, leaves), column("With the rule", after, moves)),
  ];
}

// The matching items that a visitor would meet first. A list shows too few to tell that conditions are wrong.
async function matchesOf(where) {
  const { items } = await call("recommend", { where, n: PREVIEWED, variants: "all", record: "false" });
  const names = items.map((each, at) => [at ? ", " : "", itemName(each)]);
  return items.length
    ? html("p", { class: "note" }, "Items that meet the conditions include ", names)
    : html("p", { class: "note warn" }, "No item that can be listed meets the conditions.");
}

function previewOf(rule, user, save) {
  return loading(async () => [
    comparison(await call("admin/rules/preview", { user, n: PREVIEWED }, rule)),
    rule.where.length > 0 && (await matchesOf(rule.where)),
    html("small", {}, "Nothing is stored yet."),
    button("Save the rule…", () => save(rule), { class: "primary" }),
  ]);
}

function ruleOf({ name, action, where = [], items = [], placement, since, until }, remove) {
  const scope = [
    placement && ` on ${placement}`,
    since && ` from ${day(since)}`,
    until && ` until ${day(until)}`,
  ];
  const matches = [...where, ...items.slice(0, PREVIEWED)].map((each, at) => [at ? ", " : "", shownId(each)]);
  const more = items.length > PREVIEWED && ` and ${items.length - PREVIEWED} more`;
  const words = html(
    "p",
    {},
    html("b", {}, shownId(name)),
    " ",
    pill(action),
    " ",
    html("small", {}, matches, more, scope),
  );
  return html("div", { class: "row" }, words, button("Delete…", remove, { "aria-label": `Delete ${name}` }));
}

export function rulesCard() {
  const [outcome, change] = changes();
  const content = loading(async (reload) => {
    const { rules } = await call("admin/rules");
    const order = (label, name, consequence, ...request) =>
      change({ question: `${label} the rule “${name}”?`, consequence, label }, async () => {
        const { visible } = await call("admin/rules", ...request);
        await reload();
        return visible ? "The rules have changed." : NOT_YET;
      });
    const remove = (name) =>
      order("Delete", name, "Lists will change at once.", { name }, undefined, { method: "DELETE" });
    function save(rule) {
      const replaces = rules.some(({ name }) => name === rule.name)
        ? " It replaces the rule of that name."
        : "";
      order("Save", rule.name, `It acts on shoppers' lists.${replaces}`, {}, rule);
    }
    const preview = html("div", { class: "stack" });
    const draft = form(
      "Preview",
      (given) => fill(preview, previewOf(drafted(given), given.user, save)),
      field("Name", input("name", "", { required: "" })),
      field("Action", select("action", ACTIONS)),
      field("Placement", input("placement", "", { placeholder: "Every list" })),
      field("Conditions, one a line", lines("where", "", "brand=Acme")),
      field("Items, one a line", lines("items")),
      field("From (UTC)", input("since", "", { type: "date" })),
      field("Until (UTC)", input("until", "", { type: "date" })),
      field("Preview for the user", input("user", "", { placeholder: "A visitor" })),
    );
    draft.addEventListener("input", () => fill(preview)); // so that only what was previewed can be saved
    const standing = rules.map((rule) => ruleOf(rule, () => remove(rule.name)));
    return [
      standing.length ? standing : html("small", {}, "There are no rules."),
      html("h3", {}, "Write a rule"),
      draft,
      preview,
    ];
  });
  return card("Rules", "Boost, bury, pin or block items.", [outcome, content]);
}
