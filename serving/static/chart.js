// A line for each model's error, with a marker at each drift alarm.

import { fill, html, svg, whole } from "./dom.js";

const MARGIN = { left: 38, right: 12, top: 20, bottom: 38 };
let pointer = null; // its distance from the chart's left edge, kept across redraws

function ticks(low, high, most) {
  const rough = (high - low) / most;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const first = Math.ceil(low / step);
  return Array.from({ length: Math.floor(high / step) - first + 1 }, (_, at) => (first + at) * step);
}

const scale = (low, high, from, to) => (value) => from + ((value - low) / (high - low)) * (to - from);

export function drawChart(box, history, models, names) {
  const [width, height] = [box.clientWidth, box.clientHeight];
  const [right, floor] = [width - MARGIN.right, height - MARGIN.bottom];
  const values = history.flatMap((point) => models.map((model) => point.mae[model])).filter(Number.isFinite);
  const [low, high] = [Math.max(0, Math.min(...values) - 0.04), Math.max(...values) + 0.04];
  const first = history.length > 1 ? history[0].reviews : 0;
  const last = Math.max(history.at(-1).reviews, first + 10);
  const [x, y] = [scale(first, last, MARGIN.left, right), scale(low, high, floor, MARGIN.top)];

  const grid = ticks(low, high, 6).map((value) => [
    svg("line", { class: "grid", x1: MARGIN.left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { x: MARGIN.left - 7, y: y(value) + 4, "text-anchor": "end" }, value.toFixed(2)),
  ]);
  const axis = ticks(first, last, Math.min(10, width / 90))
    .filter((value) => x(value) < right - 14)
    .map((value) => svg("text", { x: x(value), y: floor + 16 }, whole(value)));
  const alarms = history.filter((point) => point.alarms).map((point) => x(point.reviews));
  const markers = alarms.map((at, index) =>
    svg(
      "g",
      { class: "drift" },
      svg("line", { x1: at, x2: at, y1: MARGIN.top - 4, y2: floor }),
      !(at - alarms[index - 1] < 36) && svg("text", { x: at, y: MARGIN.top - 8 }, "drift"),
    ),
  );
  const lines = models.toReversed().map((model) => {
    const points = history
      .filter(({ mae }) => model in mae)
      .map(({ reviews, mae }) => [x(reviews), y(mae[model])]);
    const [cx, cy] = points.at(-1);
    return svg("g", { class: `line ${model}` }, svg("polyline", { points }), svg("circle", { cx, cy, r: 3 }));
  });
  const caption = svg("text", { x: (MARGIN.left + right) / 2, y: height - 3 }, "reviews scored");
  const rule = svg("line", { class: "rule", y1: MARGIN.top, y2: floor });
  const tip = html("div", { class: "tip" });
  const label = {
    width,
    height,
    role: "img",
    "aria-label": "Error over time. The table gives the latest figures.",
  };
  fill(box, svg("svg", label, grid, axis, caption, markers, lines, rule), tip);

  function point(at) {
    pointer = at;
    box.classList.toggle("pointed", at !== null);
    if (at === null) return;
    const near = history.reduce((a, b) =>
      Math.abs(x(a.reviews) - at) <= Math.abs(x(b.reviews) - at) ? a : b,
    );
    const place = x(near.reviews);
    for (const end of ["x1", "x2"]) rule.setAttribute(end, place);
    const rows = models
      .filter((model) => model in near.mae)
      .map((model) => [
        html("span", { class: `series ${model}` }, names[model]),
        html("b", {}, near.mae[model].toFixed(3)),
      ]);
    fill(tip, html("small", {}, new Date(near.time * 1000).toLocaleString()), rows);
    tip.style.left = `${Math.max(0, place > width / 2 ? place - tip.offsetWidth - 10 : place + 10)}px`;
  }
  box.onpointermove = (event) => point(event.clientX - box.getBoundingClientRect().left);
  box.onpointerleave = () => point(null);
  point(pointer);
}
