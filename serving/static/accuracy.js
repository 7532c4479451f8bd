// Each model's error beside the baselines: over time, and as a table that is the chart's legend.

import { drawChart } from "./chart.js";
import { empty, fill, find, html, moment, pill, refill, table } from "./dom.js";

const NAMES = {
  served: "Served answer",
  online: "Without towers",
  river_mf: "River MF",
  adlrp: "ADLRP",
  ranm: "RANM",
  running_mean: "Baseline: mean",
  running_median: "Baseline: median",
};
const traffic = find("#traffic");
let latest;
let chosen; // until the user chooses, whichever traffic there is, live first

traffic.addEventListener("change", ({ target }) => {
  chosen = target.value;
  if (latest) showAccuracy(latest);
});
addEventListener("resize", () => latest && showAccuracy(latest));

// Gives the traffic that is shown, and its short window's errors.
export function showAccuracy(status) {
  latest = status;
  const { live, backfill } = status.accuracy;
  const shown =
    chosen ??
    (live.history.length < 2 && backfill.history.length > live.history.length ? "backfill" : "live");
  traffic.querySelector(`[value=${shown}]`).checked = true;

  const alarms = status.alarms.toReversed().map(({ time }) => pill(moment(time), "bad"));
  refill(find("#alarm-times"), alarms.length > 0 && html("small", {}, "Latest drift alarms:"), alarms);

  const { windows, history } = status.accuracy[shown];
  const models = Object.keys(NAMES).filter((model) => model in windows.long);
  if (!models.length) {
    fill(find("#chart"), empty(`No ${shown} review with stars has come yet.`));
    fill(find("#errors"));
    return { traffic: shown, errors: {} };
  }
  drawChart(find("#chart"), history, models, NAMES);
  const rows = models.map((model) => [
    html("span", { class: `series ${model}` }, NAMES[model]),
    ...[windows.short[model]?.mae, windows.long[model].mae, windows.long[model].rmse].map(
      (e) => e?.toFixed(3) ?? "–",
    ),
  ]);
  const [short, long] = [windows.short, windows.long].map(
    ({ served }) => served?.reviews.toLocaleString("en") ?? 0,
  );
  fill(
    find("#errors"),
    table(["Model", "MAE now", "MAE long", "RMSE long"], rows),
    html("small", {}, `Now: the last ${short} reviews. Long: the last ${long}. Lower is better.`),
  );
  return { traffic: shown, errors: windows.short };
}
