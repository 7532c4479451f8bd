"""A backtest's figures, each beside the dull baselines."""

from typing import Any

import numpy as np
import polars as pl

from streams.replay.scoresheet import Scoresheet

WARM_UP = 0.2  # the share of the rows that is learned from but not scored
LIKED = 4.0
PLOT_POINTS = 40
_CALIBRATION_BINS = 10
_STARS = np.arange(1, 6)
_MODELS = (
    "served",
    "online",
    "adlrp",
    "ranm",
    "river_mf",
    "river_default",
    "running_mean",
    "constant_median",
)

_rating = pl.col("rating").cast(pl.Float64)


def figures(sheet: Scoresheet, top: int, items: int) -> dict[str, Any]:
    """All but the plot leave out the first fifth of the rows, as a warm-up."""
    rows = sheet.finish()
    if rows.is_empty():
        return {"scored": 0}
    start = int(len(rows) * WARM_UP)
    rows = rows.with_columns(
        new_user=pl.col("user").is_first_distinct(),
        copy=pl.col("written") & ~pl.struct("user", "digest").is_first_distinct(),
        constant_median=_rating.slice(start).median(),
    )
    scored = rows.slice(start)
    groups = {
        "all": scored,
        "new_users": scored.filter("new_user"),
        "returning_users": scored.filter(~pl.col("new_user")),
        "without_copies": scored.filter(~pl.col("copy")),
    }
    size = -(-len(rows) // PLOT_POINTS)
    return {
        "scored": len(rows),
        "warm_up": start,
        "errors": {name: {"reviews": len(group), "models": _errors(group)} for name, group in groups.items()},
        "log_loss": {"served": scored["log_loss"].mean(), "star_shares": _entropy(scored)},
        "calibration": _calibration(scored),
        "over_time": [{"time": part["time"][-1], "models": _errors(part)} for part in rows.iter_slices(size)],
    } | ({"ranking": _ranking(sheet, scored, top, items)} if top else {})


def _errors(rows: pl.DataFrame) -> dict[str, dict[str, float]]:
    """A tower's are over the reviews on which it had an opinion."""
    errors = {}
    for model in _MODELS:
        mean = pl.col(model) - _rating
        median = pl.col(f"{model}_median") - _rating if f"{model}_median" in rows.columns else mean
        found = rows.select(rmse=(mean**2).mean().sqrt(), mae=median.abs().mean(), reviews=mean.count())
        if found["reviews"].item():
            errors[model] = found.row(0, named=True)
    return errors


def _entropy(rows: pl.DataFrame) -> float:
    """The log loss of always giving each star its overall share, known in hindsight."""
    shares = np.maximum(0, 1 - np.abs(rows["rating"].to_numpy()[:, None] - _STARS)).mean(axis=0)
    return float(-(shares[shares > 0] * np.log(shares[shares > 0])).sum())


def _calibration(rows: pl.DataFrame) -> dict[str, Any]:
    """How the stated chance of four stars or more compares with how often that came."""
    liked = (_rating - LIKED + 1).clip(0, 1)  # 3.5 stars are half of each neighbour
    bins = (
        rows.group_by(bin=(pl.col("liked_chance") * _CALIBRATION_BINS).floor().clip(0, _CALIBRATION_BINS - 1))
        .agg(reviews=pl.len(), stated=pl.col("liked_chance").mean(), observed=liked.mean())
        .sort("bin")
        .drop("bin")
    )
    gap = bins.select(((pl.col("stated") - pl.col("observed")).abs() * pl.col("reviews")).sum() / len(rows))
    return {"mean_gap": gap.item(), "bins": bins.to_dicts()}


def _ranking(sheet: Scoresheet, rows: pl.DataFrame, top: int, items: int) -> dict[str, Any]:
    liked, lists = rows.filter(_rating >= LIKED), {}
    for name, shown in (("served", sheet.served_items), ("trending", sheet.trending_items)):
        rank = pl.col(f"{name}_rank")
        gain = pl.when(rank > 0).then(1 / (rank + 1).log(2)).otherwise(0)
        found = liked.select(ndcg=gain.mean().fill_null(0), hit_rate=(rank > 0).mean().fill_null(0))
        lists[name] = found.row(0, named=True) | {"coverage": len(shown) / max(items, len(shown), 1)}
    return {"top": top, "liked_reviews": len(liked), "lists": lists}
