// The workers with their lag, the models with their versions, and the rejects with their reasons.

import { ago, counted, empty, fill, find, html, pill, table, total, whole } from "./dom.js";

// What waits before each role. Nothing queues for the trainer.
const ROLES = { analyser: "reviews", learner: "analysed", writer: "outbox", trainer: null };
const MODELS = { text: "Text", adlrp: "ADLRP", ranm: "RANM" };

export function showOperations(status, rejects) {
  showWorkers(status);
  showModels(status);
  showRejects(status, rejects);
}

function showWorkers({ workers, lag, stalled }) {
  const rows = Object.entries(ROLES).map(([role, stage]) => {
    const own = workers.filter((worker) => worker.role === role);
    let state = pill("working", "good");
    if (!own.length) state = pill("not running", stage ? "bad" : "");
    else if (stalled.includes(role)) state = pill("stalled", "bad");
    else if (own.every((worker) => worker.problem || !worker.ready)) state = pill("waiting", "warn");
    return [role[0].toUpperCase() + role.slice(1), own.length, stage && lag ? whole(lag[stage]) : "–", state];
  });
  fill(find("#workers"), table(["Role", "Workers", "Lag", "State"], rows));
}

function showModels({ model_version, text_version, training, towers, time }) {
  fill(find("#serving"), "serving ", html("code", {}, model_version));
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
    else if (kind === "text" && report.version) state = pill("active", "good");
    return [name, report.version || "–", report.trained_at ? ago(time - report.trained_at) : "–", state];
  });
  const online = ["Online blend", "–", "each review", pill("active", "good")];
  fill(find("#models"), table(["Model", "Version", "Trained", "State"], [online, ...rows]));
}

function showRejects({ rejected, time }, latest) {
  const count = total(Object.values(rejected));
  fill(find("#rejected"), count > 0 && counted(count, "event"));
  if (!count) return fill(find("#rejects"), empty("No event has been rejected."));
  const fields = Object.entries(rejected).sort(([, a], [, b]) => b - a);
  const distinct = latest.filter(
    (each, at) => latest.findIndex(({ reason }) => reason === each.reason) === at,
  );
  fill(
    find("#rejects"),
    html(
      "p",
      { class: "tags" },
      fields.map(([field, times]) => pill(`${field} ${whole(times)}`, "warn")),
    ),
    table(
      ["Latest reasons", "When"],
      distinct.slice(0, 4).map(({ reason, logged }) => [reason, ago(time - logged)]),
    ),
  );
}
