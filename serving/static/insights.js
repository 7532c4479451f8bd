// The Insights page: rising complaints, an aspect's trend, and the reviews behind it.

import { call } from "./api.js";
import { empty, html, pill, shownId, signed, table } from "./dom.js";
import { pagedReviews } from "./reviews.js";
import { addPage, addressOf, go, linkTo } from "./router.js";
import { trendOf } from "./trend.js";
import { card, day, field, form, input, itemInput, itemName, loading, percent, select } from "./widgets.js";

const DAYS = [7, 30, 90, 365].map((days) => [days, `The last ${days} days`]);
const SENTIMENTS = [
  ["", "All"],
  ["negative", "Complaints"],
  ["positive", "Praise"],
  ["neutral", "Neither"],
];
const VERDICT_MOODS = { better: "good", worse: "bad" };
const RANKED = 5;
const NO_ASPECTS = "No aspects yet: they are learned once a few hundred reviews have come.";

const openedIssue = ({ item, aspect, after }) => ({
  item,
  aspect,
  every: "week",
  sentiment: "negative",
  since: after.since,
});

function issueOf(issue, { days }) {
  const { aspect, before, after, quotes } = issue;
  const [earlier, now] = [before, after].map(({ complaints, reviews }) => percent(complaints, reviews));
  const counts = `${after.complaints} of ${after.reviews} reviews since ${day(after.since)} complain of it. `;
  return html(
    "article",
    { class: "entry" },
    html(
      "p",
      { class: "tags" },
      linkTo("insights", { days, ...openedIssue(issue) }, itemName(issue), ": ", html("bdi", {}, aspect)),
      pill(`${earlier} → ${now}`, "bad"),
    ),
    html("small", {}, counts, `Before, ${before.complaints} of ${before.reviews} did.`),
    quotes.map((quote) => html("p", { class: "quote bad" }, html("q", { dir: "auto" }, quote))),
  );
}

function issuesCard(query) {
  const days = query.days ?? 30;
  const list = loading(async () => {
    const { issues, total, until } = await call("issues", { days });
    if (!total)
      return empty(
        until ? `No complaint has risen in the ${days} days up to ${day(until)}.` : "No reviews yet.",
      );
    const more =
      total > issues.length && html("small", {}, `These are the clearest ${issues.length} of ${total}.`);
    return [
      html(
        "div",
        { class: "halves" },
        issues.map((issue) => issueOf(issue, query)),
      ),
      more,
    ];
  });
  const choice = form(
    "Show",
    (chosen) => go("insights", chosen),
    field("Began within", select("days", DAYS, days)),
  );
  return card("Rising complaints", "The clearest first.", [choice, list]);
}

function trendCard(query, aspects) {
  const { days, aspect, item, category, every = "month" } = query;
  const choice = form(
    "Show the trend",
    (chosen) => go("insights", { days, ...chosen }),
    field("Aspect", select("aspect", aspects, aspect)),
    field("Item", itemInput("item", item)),
    field("Category", input("category", category)),
    field("By", select("every", ["day", "week", "month", "year"], every)),
  );
  const chart = loading(async () => {
    const { points } = await call("aspects/trend", { aspect, item, category, every });
    return trendOf(points, ({ since, until }) => addressOf("insights", { ...query, since, until }));
  });
  const scope = item ? shownId(item) : category ? html("bdi", {}, category) : "the whole shop";
  return card("Trend", [html("bdi", {}, aspect), ", in ", scope], [choice, chart]);
}

function comparisonCard({ days, item, category, every }) {
  const content = loading(async () => {
    const compared = await call("aspects/comparison", { item, category });
    const row = ({ name, item: own, others, verdict }) => [
      linkTo("insights", { days, item, category, every, aspect: name }, html("bdi", {}, name)),
      signed(own.sentiment),
      others.sentiment === null ? "–" : signed(others.sentiment),
      pill(verdict, VERDICT_MOODS[verdict]),
    ];
    const others = compared.category ? html("bdi", {}, compared.category) : "the shop";
    return [
      html("small", {}, itemName(compared), " against the rest of ", others),
      table(["Aspect", "This item", "Others", "Verdict"], compared.aspects.map(row)),
    ];
  });
  return card("Comparison", "Sentiment runs from −1 to +1.", content);
}

function standingsCard({ days, aspect, category, every }) {
  const content = loading(async () => {
    const { best, worst } = await call("aspects/standings", { aspect, category, n: RANKED });
    const row = (each) => [
      linkTo("insights", { days, aspect, every, item: each.item }, itemName(each)),
      each.reviews,
      signed(each.sentiment),
    ];
    const side = (name, items) => items.length > 0 && table([name, "Reviews", "Sentiment"], items.map(row));
    return best.length + worst.length
      ? [side("Worst", worst), side("Best", best)]
      : empty("Too few reviews mention it.");
  });
  return card("Standings", html("bdi", {}, aspect), content);
}

function reviewsCard(query) {
  const { item, category, aspect, sentiment, since, until } = query;
  const choice = form(
    "Show the reviews",
    (chosen) => go("insights", { ...query, ...chosen }),
    field("Opinion", select("sentiment", SENTIMENTS, sentiment)),
  );
  const span = (since || until) && [
    since && ` from ${day(since)}`,
    until && ` before ${day(until)}`,
    ". ",
    linkTo("insights", { ...query, since: "", until: "" }, "Any time"),
  ];
  const list = pagedReviews("reviews", { item, category, aspect, sentiment, since, until });
  return card("Reviews", ["On ", html("bdi", {}, aspect), span], [choice, list]);
}

addPage("insights", (given) => {
  const details = loading(async () => {
    const names = (await call("aspects")).aspects
      .filter((each) => !each.hidden && !each.merged_into)
      .map(({ name }) => name);
    if (!names.length) return card("Trend", "", empty(NO_ASPECTS));
    const isOpen = given.aspect || given.item || given.category;
    const [clearest] = isOpen ? [] : (await call("issues", { days: given.days, n: 1 })).issues;
    const query = { aspect: names[0], ...(clearest && openedIssue(clearest)), ...given };
    const beside = query.item ? comparisonCard(query) : standingsCard(query);
    return [trendCard(query, names), html("div", { class: "sides" }, reviewsCard(query), beside)];
  });
  // Above a rise that has been opened, the whole list would only be in the way.
  const back = html("p", {}, linkTo("insights", { days: given.days }, "← Rising complaints"));
  return [given.aspect ? back : issuesCard(given), details];
});
