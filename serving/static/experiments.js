// The card on which an admin starts an experiment, reads its verdict, and ends it.

import { call } from "./api.js";
import { html, moment, pill, shownId, table, whole } from "./dom.js";
import {
  NOT_YET,
  button,
  card,
  changes,
  field,
  form,
  input,
  lines,
  linesOf,
  loading,
  select,
} from "./widgets.js";

const GOALS = { click_through: "Click-through", conversion: "Conversion", value: "Value" };

function estimateOf(estimate, goal) {
  if (!estimate) return "–";
  const shown = (number) => (goal === "value" ? number.toFixed(2) : `${(100 * number).toFixed(1)}%`);
  return [
    html("b", {}, shown(estimate.mean)),
    html("br"),
    html("small", {}, `${shown(estimate.low)} to ${shown(estimate.high)}`),
  ];
}

function experimentOf({ name, goal, started, ended, adopted, variants, winner, verdict, warnings }, end) {
  const row = ([variant, result]) => [
    [shownId(variant), " ", variant === winner && pill("winner", "good")],
    whole(result.users),
    estimateOf(result[goal], goal),
  ];
  const state = ended
    ? pill(adopted ? `ended, and ${adopted} was adopted` : "ended")
    : pill("running", "good");
  const endings = [
    ...Object.keys(variants).map((variant) => button(`Adopt ${variant}…`, () => end(name, variant))),
    button("End…", () => end(name)),
  ];
  return html(
    "article",
    { class: "entry" },
    html(
      "p",
      { class: "tags" },
      html("b", {}, shownId(name)),
      state,
      html("small", {}, `since ${moment(started)}`),
    ),
    html("p", {}, verdict),
    warnings.map((warning) => html("p", { class: "note warn" }, warning)),
    table(["Variant", "Users", GOALS[goal]], Object.entries(variants).map(row)),
    !ended && html("p", { class: "tags" }, endings),
  );
}

function drafted({ name, goal, change, where, percent }) {
  const share = Number(percent) / 100;
  const rules = [{ name, action: change, where: linesOf(where) }];
  const variant = change === "trending" ? { share } : { share, rules };
  return { name, goal, variants: { default: { share: 1 - share }, [change]: variant } };
}

export function experimentsCard() {
  const [outcome, change] = changes();
  const content = loading(async (reload) => {
    const { experiments } = await call("admin/experiments");
    const order = (asked, path, body) =>
      change(asked, async () => {
        const { visible } = await call(path, {}, body);
        await reload();
        return visible ? "The experiments have changed." : NOT_YET;
      });
    function end(name, variant) {
      const consequence = variant
        ? `Everyone will get the lists of “${variant}”.`
        : "Everyone will get the lists as they were.";
      order(
        { question: `End “${name}”?`, consequence, label: variant ? "Adopt" : "End" },
        "admin/experiments/end",
        { name, variant },
      );
    }
    function start(given) {
      const consequence = `${given.percent}% of users will get other lists.`;
      order(
        { question: `Start “${given.name}”?`, consequence, label: "Start" },
        "admin/experiments",
        drafted(given),
      );
    }
    const trials = [
      ["trending", "Trending only"],
      ["boost", "Boost what matches"],
      ["bury", "Bury what matches"],
    ];
    const draft = form(
      "Start…",
      start,
      field("Name", input("name", "", { required: "" })),
      field("Goal", select("goal", Object.entries(GOALS))),
      field("What to try", select("change", trials)),
      field("Percent of users", input("percent", 10, { type: "number", min: 1, max: 99, required: "" })),
      field("To boost or bury, conditions", lines("where", "", "price<=20")),
    );
    const isFree = experiments.every(({ ended }) => ended);
    return [
      isFree && [html("h3", {}, "Start an experiment"), draft],
      experiments.map((each) => experimentOf(each, end)),
    ];
  });
  return card("Experiments", "The ranges stay valid however often you look.", [outcome, content]);
}
