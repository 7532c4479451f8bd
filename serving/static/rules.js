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
const EFFECTS = {
  boost: "They will rank higher.",
  bury: "They will go behind all others.",
  pin: "They will come first.",
  block: "They will be on no list.",
};

function drafted({ name, action, where, items, placement, since, until }) {
  const optional = Object.entries({ placement, since, until }).filter(([, value]) => value);
  return { name, action, where: linesOf(where), items: linesOf(items), ...Object.fromEntries(optional) };
}

// The matching items that a visitor would meet first.
function previewOf({ action, where, items }) {
  return loading(async () => {
    if (!where.length && !items.length) return empty("A rule needs conditions or items.");
    const asked = { where, n: items.length ? 100 : PREVIEWED, variants: "all", record: "false" };
    const [matching, named] = await Promise.all([
      where.length && call("recommend", asked),
      items.length && call("rank", {}, { items, record: false }),
    ]);
    const isMatch = ({ item }) => !named || !matching || matching.items.some((each) => each.item === item);
    const shown = (named || matching).items.filter(isMatch).slice(0, PREVIEWED);
    if (!shown.length) return empty("No item that can be listed matches.");
    const heading = html(
      "small",
      {},
      `Nothing is stored yet. It matches these, and maybe more. ${EFFECTS[action]}`,
    );
    return [
      heading,
      html(
        "ol",
        { class: "ranked" },
        shown.map((each) => html("li", {}, itemName(each))),
      ),
    ];
  });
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
      (given) => {
        const rule = drafted(given);
        fill(
          preview,
          previewOf(rule),
          button("Save the rule…", () => save(rule), { class: "primary" }),
        );
      },
      field("Name", input("name", "", { required: "" })),
      field("Action", select("action", Object.keys(EFFECTS))),
      field("Placement", input("placement", "", { placeholder: "Every list" })),
      field("Conditions, one a line", lines("where", "", "brand=Acme")),
      field("Items, one a line", lines("items")),
      field("From (UTC)", input("since", "", { type: "date" })),
      field("Until (UTC)", input("until", "", { type: "date" })),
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
