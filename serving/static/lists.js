// The Explorer page: a list under any filters, placement and session, and why each item is on it.

import { call } from "./api.js";
import { empty, html, pill, shownId, signed } from "./dom.js";
import { addPage, go, linkTo } from "./router.js";
import { card, field, form, input, itemInput, itemName, lines, linesOf, loading } from "./widgets.js";

const LISTED = 10;

function whyOf({ sources, features, rules }) {
  const feature = ([name, effect]) => pill(`${name} ${signed(effect)}`, effect < 0 ? "bad" : "good");
  const line = (label, pills) =>
    pills.length > 0 && html("p", { class: "tags" }, html("small", {}, label), pills);
  return [
    line(
      "Proposed by",
      sources.map((source) => pill(source)),
    ),
    line("Ranked by", Object.entries(features).map(feature)),
    line(
      "Rules",
      rules.map((rule) => pill(rule, "warn")),
    ),
  ];
}

function entryOf(listed, query) {
  const viewed = [...linesOf(query.viewed), listed.item].join("\n");
  return html(
    "li",
    { class: "entry" },
    html(
      "p",
      { class: "tags" },
      html("b", {}, itemName(listed)),
      html("span", { class: "expected", title: "Expected stars" }, listed.expected.toFixed(1)),
      linkTo("explorer", { ...query, similar: "", viewed }, "View it"),
      linkTo("explorer", { ...query, similar: listed.item }, "Similar"),
      linkTo("insights", { item: listed.item }, "Insights"),
    ),
    whyOf(listed.debug),
  );
}

function listCard(query) {
  const { user, similar, placement, category, min_stars } = query;
  const [where, most_per, viewed] = [query.where, query.most_per, query.viewed].map(linesOf);
  const shared = { n: LISTED, debug: true, placement, category, min_stars, where, most_per };
  const list = loading(async () => {
    const page = await (similar
      ? call("similar", { ...shared, item: similar })
      : call("recommend", { ...shared, user, viewed }));
    const isUnknown = similar ? !page.known_item : user && !page.known_user;
    return [
      isUnknown &&
        html("p", { class: "note warn" }, `The shop does not know that ${similar ? "item" : "user"}.`),
      page.variant && html("small", {}, "In the variant ", html("bdi", {}, page.variant)),
      page.items.length
        ? html(
            "ol",
            { class: "stack ranked" },
            page.items.map((listed) => entryOf(listed, query)),
          )
        : empty("No item meets those filters."),
    ];
  });
  const subject = similar
    ? ["Similar to ", shownId(similar)]
    : user
      ? ["For ", shownId(user)]
      : "For a visitor";
  return card("The list", subject, list);
}

function choicesCard(query) {
  const choices = form(
    "Show the list",
    (chosen) => go("explorer", chosen),
    field("User", input("user", query.user, { placeholder: "A visitor" })),
    field("Or similar to", itemInput("similar", query.similar)),
    field("Placement", input("placement", query.placement, { placeholder: "home" })),
    field("Category", input("category", query.category)),
    field("Least stars", input("min_stars", query.min_stars, { inputmode: "decimal" })),
    field("Conditions, one a line", lines("where", query.where, "price<=50")),
    field("Caps, one a line", lines("most_per", query.most_per, "brand:2")),
    field("Viewed in this session, one a line", lines("viewed", query.viewed)),
  );
  return card("Try a list", "Nothing here is stored or counted.", choices);
}

addPage("explorer", (query) =>
  html("div", { class: "sides narrow-first" }, choicesCard(query), listCard(query)),
);
