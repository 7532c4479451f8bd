"""The report as one page that needs no network."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from itertools import accumulate
from typing import Any

import jinja2

Figures = dict[str, dict[str, float]]  # by model, then measure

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
_BASELINES = ("river_default", "running_mean", "constant_median", "trending")
_TOWERS = ("adlrp", "ranm")  # scored on only some of the reviews, so never marked as the best
_LEVEL = 0.005  # a relative difference that is called none
_WIDTH, _HEIGHT = 800, 220
_MARGIN = 0.02  # stars above and below the lines, so that a flat one has a scale
_GRID_STEPS, _LABELS = 4, 5


def render(report: dict[str, Any]) -> str:
    templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    points = report.get("over_time", [])
    labels = _labels(points, report["has_times"])
    plots = {name: _plot(points, labels, name, models) for name, models in _PLOTTED.items() if points}
    page = templates.get_template("report.html")
    return page.render(
        report=report,
        verdicts=_verdicts(report),
        is_best=_is_best,
        names=NAMES,
        plots=plots,
        width=_WIDTH,
        height=_HEIGHT,
    )


def _verdicts(report: dict[str, Any]) -> list[str]:
    verdicts = []
    if report["scored"]:
        errors = report["errors"]["all"]["models"]
        verdicts += [_verdict("RMSE", errors, "rmse", min), _verdict("MAE", errors, "mae", min)]
    if report.get("ranking", {}).get("liked_reviews"):
        verdicts.append(_verdict("NDCG", report["ranking"]["lists"], "ndcg", max))
    if "behaviour" in report:
        verdicts.append(_verdict("NDCG of views, carts and purchases", report["behaviour"], "ndcg", max))
    return verdicts


def _verdict(title: str, models: Figures, measure: str, best: Callable[..., str]) -> str:
    """How reviewstream compares with the best baseline."""
    rival = best((model for model in _BASELINES if model in models), key=lambda model: models[model][measure])
    ours, theirs = models["served"][measure], models[rival][measure]
    if math.isclose(ours, theirs, rel_tol=_LEVEL):
        word = "is level with"
    else:
        word = "beats" if (ours < theirs) == (best is min) else "loses to"
    figures = f"{ours:.4f} against {theirs:.4f}"
    return f"In {title}, reviewstream {word} the best baseline ({NAMES[rival]}): {figures}."


def _is_best(models: Figures, model: str, measure: str) -> bool:
    values = [figures[measure] for name, figures in models.items() if name not in _TOWERS]
    best = min(values) if measure in _PLOTTED else max(values)
    return model not in _TOWERS and math.isclose(models[model][measure], best, abs_tol=5e-5)


def _labels(points: list[dict[str, Any]], has_times: bool) -> list[str]:
    """A file without times gets made-up ones, so its points are named by the reviews so far."""
    if has_times:
        return [str(datetime.fromtimestamp(point["time"], UTC).date()) for point in points]
    return [f"{count:,}" for count in accumulate(point["models"]["served"]["reviews"] for point in points)]


def _plot(
    points: list[dict[str, Any]], labels: list[str], measure: str, models: tuple[str, ...]
) -> dict[str, Any]:
    values = {model: [point["models"][model][measure] for point in points] for model in models}
    low, high = min(map(min, values.values())) - _MARGIN, max(map(max, values.values())) + _MARGIN

    def x(place: int) -> float:
        return round(_WIDTH * place / max(len(points) - 1, 1), 1)

    def y(value: float) -> float:
        return round(float(_HEIGHT * (high - value) / (high - low)), 1)

    levels = [low + (high - low) * step / _GRID_STEPS for step in range(_GRID_STEPS + 1)]
    labelled = range(0, len(points), max(1, len(points) // _LABELS))
    return {
        "lines": {
            model: " ".join(f"{x(n)},{y(v)}" for n, v in enumerate(line)) for model, line in values.items()
        },
        "levels": [(y(level), level) for level in levels],
        "labels": [(x(n), labels[n]) for n in labelled],
    }
