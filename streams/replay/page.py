"""The report as one page that needs no network."""

from datetime import UTC, datetime
from typing import Any

import jinja2

NAMES = {
    "served": "reviewstream",
    "online": "reviewstream without towers",
    "adlrp": "ADLRP alone",
    "ranm": "RANM alone",
    "river_mf": "our River MF alone",
    "river_default": "River's default MF",
    "running_mean": "running mean",
    "constant_median": "constant median",
    "trending": "trending list",
}
_PLOTTED = {
    "rmse": ("served", "river_default", "running_mean"),
    "mae": ("served", "river_default", "constant_median"),
}
_WIDTH, _HEIGHT = 800, 220
_MARGIN = 0.02  # stars above and below the lines, so that a flat one has a scale
_GRID_STEPS, _DATES = 4, 5


def render(report: dict[str, Any]) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    points = report.get("over_time", [])
    plots = {measure: _plot(points, measure, models) for measure, models in _PLOTTED.items() if points}
    page = templates.get_template("report.html")
    return page.render(report=report, names=NAMES, plots=plots, width=_WIDTH, height=_HEIGHT)


def _plot(points: list[dict[str, Any]], measure: str, models: tuple[str, ...]) -> dict[str, Any]:
    values = {model: [point["models"][model][measure] for point in points] for model in models}
    low, high = min(map(min, values.values())) - _MARGIN, max(map(max, values.values())) + _MARGIN

    def x(place: int) -> float:
        return round(_WIDTH * place / max(len(points) - 1, 1), 1)

    def y(value: float) -> float:
        return round(float(_HEIGHT * (high - value) / (high - low)), 1)

    levels = [low + (high - low) * step / _GRID_STEPS for step in range(_GRID_STEPS + 1)]
    dated = range(0, len(points), max(1, len(points) // _DATES))
    return {
        "lines": {
            model: " ".join(f"{x(n)},{y(v)}" for n, v in enumerate(line)) for model, line in values.items()
        },
        "levels": [(y(level), level) for level in levels],
        "dates": [(x(n), datetime.fromtimestamp(points[n]["time"], UTC).date()) for n in dated],
    }
