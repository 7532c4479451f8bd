// The workers with their lag, the models with their versions, and the rejects with their reasons.

import { ago, counted, empty, find, html, moment, pill, refill, table, total, whole } from "./dom.js";

// What waits before each role. Nothing queues for the trainer.
const ROLES = { analyser: "reviews", learner: "analysed", writer: "outbox", trainer: null };
const MODELS = { text: "Text", ranker: "Tree ranker", adlrp: "ADLRP", ranm: "RANM" };
// A worker reports every second. One that was killed stays on the list for a while.
const SILENT_SECONDS = 10;

export function showOperations(status, rejects) {
  showWorkers(status);
  showModels(status);
  showRejects(status, rejects);
}

function showWorkers({ workers, lag, stalled, time }) {
  const rows = Object.entries(ROLES).map(([role, stage]) => {
    const own = workers.filter((worker) => worker.role === role);
    const present = own.filter((worker) => time - worker.time < SILENT_SECONDS);
    let state = pill("working", "good");
    if (!own.length) state = pill("not running", stage ? "bad" : "");
    else if (stalled.includes(role)) state = pill("stalled", "bad");
    else if (!present.length) state = pill("silent", "warn");
    else if (present.every((worker) => worker.problem || !worker.ready)) state = pill("waiting", "warn");
    return [
      role[0].toUpperCase() + role.slice(1),
      present.length,
      stage && lag ? whole(lag[stage]) : "–",
      state,
    ];
  });
  refill(find("#workers"), table(["Role", "Workers", "Lag", "State"], rows));
}

function showModels({ model_version, text_version, training, towers, time }) {
  refill(find("#serving"), "serving ", html("code", {}, model_version));
  const rows = Object.entries(MODELS).map(([kind, name]) => {
    // Pinned models have no trainer to report on them.
    const report = training[kind] ?? {
      version: kind === "text" ? text_version : towers.findLast((each) => each.kind === kind)?.version,
    };
    const tower = towers.findLast((each) => each.kind === kind && each.version === report.version);
    let state = pill(
      tower?.state ?? (report.version ? "trained" : "not trained"),
      tower?.state === "active" ? "good" : "",
    );
    if (report.running) state = pill("training", "warn");
    else if (report.last_failed) state = pill("failed", "bad");
    else if (report.is_off && !tower) state = pill("off");
    else if (kind === "text" && report.version) state = pill("active", "good");
    return [name, report.version || "–", report.trained_at ? ago(time - report.trained_at) : "–", state];
  });
  const online = ["Online blend", "–", "each review", pill("active", "good")];
  refill(find("#models"), table(["Model", "Version", "Trained", "State"], [online, ...rows]));
}

function showRejects({ rejected }, { events, requests }) {
  const [count, refused] = [total(Object.values(rejected)), total(requests.map((each) => each.count))];
  const totals = [count > 0 && counted(count, "event"), refused > 0 && counted(refused, "request")];
  refill(find("#rejected"), totals.filter(Boolean).join(", "));
  if (!count && !refused) return refill(find("#rejects"), empty("No event has been rejected."));
  const fields = Object.entries(rejected).sort(([, a], [, b]) => b - a);
  refill(
    find("#rejects"),
    html(
      "p",
      { class: "tags" },
      fields.map(([field, times]) => pill(`${field} ${whole(times)}`, "warn")),
    ),
    reasons("Latest rejected events", events),
    reasons("Refused requests", requests),
  );
}

function reasons(heading, found) {
  const row = ({ reason, count, latest }) => [[reason, html("small", {}, moment(latest))], whole(count)];
  return found.length > 0 && table([heading, "Times"], found.map(row));
}
