// The row of headline figures.

import { counted, duration, fill, find, svg, total, whole } from "./dom.js";

const KEPT_READINGS = 60;
const RATE_READINGS = 4;
const readings = [];

function show(name, figure, note) {
  fill(find(`#${name} b`), figure);
  if (note) fill(find(`#${name} small`), note);
}

export function showTiles(status, accuracy) {
  const learners = status.workers.filter((worker) => worker.role === "learner");
  const reading = {
    time: status.time,
    events: status.events,
    delays: [...status.visible_bounds, Infinity].map((_, at) =>
      total(learners.map((each) => each.visible_counts[at])),
    ),
    seconds: total(learners.map((each) => each.visible_seconds)),
  };
  const last = readings.at(-1);
  const restarted = last && (reading.events < last.events || reading.seconds < last.seconds);
  readings.splice(0, restarted ? Infinity : readings.length - KEPT_READINGS);
  readings.push(reading);

  show(
    "reviews",
    whole(status.reviews),
    `${counted(status.users, "user")} · ${counted(status.items, "item")}`,
  );
  showError(accuracy);
  showThroughput();
  const waiting = status.pending ? "waiting to be learned" : "all is learned";
  show("pending", status.lag ? whole(status.pending) : "–", status.lag ? waiting : "the log does not answer");
  showFreshness(status.visible_bounds);
  show(
    "alarms",
    whole(status.drift_alarms),
    status.drift_alarms ? "rises in live error" : "no rise in live error",
  );
}

function showError({ traffic, errors: { served, running_mean, running_median } }) {
  if (!served) return show("error", "–", `no ${traffic} review is scored yet`);
  const baseline = Math.min(running_mean.mae, running_median.mae);
  show("error", served.mae.toFixed(3), `${traffic} reviews · best baseline ${baseline.toFixed(3)}`);
}

function showThroughput() {
  const rates = readings.slice(1).map((now, at) => {
    const before = readings[Math.max(0, at + 1 - RATE_READINGS)];
    return (now.events - before.events) / (now.time - before.time);
  });
  const rate = rates.at(-1);
  show("throughput", rate === undefined ? "–" : rate > 0 && rate < 10 ? rate.toFixed(1) : whole(rate));

  const top = Math.max(1, ...rates);
  const points = rates.map(
    (each, at) => `${(100 * at) / Math.max(1, rates.length - 1)},${19 - (17 * each) / top}`,
  );
  const spark = svg("svg", { viewBox: "0 0 100 20", preserveAspectRatio: "none", "aria-hidden": true });
  if (rates.length > 1) {
    fill(spark, svg("polygon", { points: ["0,20", ...points, "100,20"] }), svg("polyline", { points }));
  }
  find("#throughput svg").replaceWith(spark);
}

// Over the kept readings, or since the learner started if nothing came in them.
function showFreshness(bounds) {
  const [first, now] = [readings[0], readings.at(-1)];
  const since = total(now.delays) > total(first.delays) ? first : { delays: [], seconds: 0 };
  const delays = now.delays.map((count, at) => count - (since.delays[at] ?? 0));
  const events = total(delays);
  if (!events) return show("freshness", "–", "from arrival to answers");
  const bound = bounds.find((_, at) => total(delays.slice(0, at + 1)) >= 0.99 * events);
  const tail = bound ? `99% within ${duration(bound)}` : `some over ${duration(bounds.at(-1))}`;
  show("freshness", duration((now.seconds - since.seconds) / events), tail);
}
