// The page of rules and experiments, with what the lists earn.

import { call } from "./api.js";
import { empty, html, shownId, table, whole } from "./dom.js";
import { experimentsCard } from "./experiments.js";
import { addPage } from "./router.js";
import { rulesCard } from "./rules.js";
import { card, loading } from "./widgets.js";

const rate = (share) => (share === null ? "–" : `${(100 * share).toFixed(1)}%`);

function countsBy(heading, groups, unit) {
  const row = ([name, counts]) => [
    shownId(name),
    whole(counts[unit.toLowerCase()]),
    rate(counts.click_through),
    rate(counts.conversion),
    whole(counts.value),
  ];
  return table([heading, unit, "Clicks", "Buys", "Value"], Object.entries(groups).map(row));
}

function outcomesCard() {
  const content = loading(async () => {
    const earned = await call("outcomes");
    if (!earned.lists)
      return empty(
        "No list has been served. Views, carts and purchases are credited to the lists that led to them.",
      );
    const { served, trending } = earned.hit_rate;
    const summary =
      `${whole(earned.lists)} lists earned ${whole(earned.clicks)} clicks and ${whole(earned.purchases)} purchases. ` +
      `They held the shopper's next item ${rate(served)} of the time, and a trending list ${rate(trending)}. ` +
      `They showed ${rate(earned.coverage)} of the catalogue.`;
    const tables = [
      countsBy("Placement", earned.placements, "Lists"),
      countsBy("Source", earned.sources, "Items"),
    ];
    return [html("p", {}, summary), html("div", { class: "halves" }, tables)];
  });
  return card("What the lists earn", "In the last 30 days.", content);
}

addPage("rules", () => [outcomesCard(), html("div", { class: "sides" }, rulesCard(), experimentsCard())]);
