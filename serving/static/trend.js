// An aspect over time: praise above the line and complaints below it, with the same figures in a table.

import { counted, empty, html, signed, table } from "./dom.js";
import { day } from "./widgets.js";

const MOST_POINTS = 60;

// `addressOf` gives the address of a point's reviews.
export function trendOf(all, addressOf) {
  const points = all.slice(-MOST_POINTS);
  if (!points.length) return empty("No review mentions it.");
  const tallest = Math.max(1, ...points.flatMap(({ praise, complaints }) => [praise, complaints]));
  function half(mood, count) {
    const filling = html("i", { class: mood });
    filling.style.height = `${(100 * count) / tallest}%`;
    return html("span", {}, filling);
  }
  function column(point) {
    const title = `From ${day(point.since)}: ${point.praise} praise, ${counted(point.complaints, "complaint")}`;
    const halves = [half("good", point.praise), half("bad", point.complaints)];
    return html("a", { href: addressOf(point), title, tabindex: -1 }, halves);
  }
  const row = (point) => [
    html("a", { href: addressOf(point) }, day(point.since)),
    point.praise,
    point.complaints,
    point.mentions,
    point.sentiment === null ? "–" : signed(point.sentiment),
  ];
  const cut = all.length > points.length ? ` These are the last ${points.length} periods.` : "";
  return [
    html(
      "small",
      {},
      `Praise is above the line, and complaints below. The tallest bar is ${counted(tallest, "review")}.${cut}`,
    ),
    html("div", { class: "columns", "aria-hidden": true }, points.map(column)),
    html(
      "p",
      { class: "ends" },
      html("small", {}, day(points[0].since)),
      html("small", {}, day(points.at(-1).since)),
    ),
    html(
      "details",
      {},
      html("summary", {}, "As a table"),
      table(["From", "Praise", "Complaints", "Mentions", "Sentiment"], points.toReversed().map(row)),
    ),
  ];
}
