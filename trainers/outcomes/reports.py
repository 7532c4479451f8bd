"""The summaries as answers."""

import time
from collections import defaultdict
from typing import Any

import msgspec
import polars as pl

from reviewcore.archive.served import ServedLists
from reviewcore.contract.outcomes import Counts, HitRate, ListCounts, Outcomes
from trainers.outcomes.summing import DAY

Sums = defaultdict[str, float]  # by outcome


def read_outcomes(served: ServedLists, catalogue: int, days: int, placement: str | None = None) -> Outcomes:
    """Of the lists of the last `days` by UTC, today included. The shop has `catalogue` items."""
    is_recent = pl.col("day") > time.time() // DAY - days
    totals = served.totals.read()[0].filter(is_recent)
    if placement:
        totals = totals.filter(placement=placement)
    shown = served.last_shown.read()[0].filter(is_recent).height
    overall: Sums = defaultdict(float, totals.group_by("outcome").agg(pl.sum("amount")).iter_rows())
    return Outcomes(
        **msgspec.structs.asdict(_of_lists(overall)),
        placements={name: _of_lists(sums) for (name,), sums in sums_by(totals, "placement").items()},
        sources={name: _counts(sums, "items") for (name,), sums in sums_by(totals, "source").items()},
        positions={at: _counts(sums, "items") for (at,), sums in sums_by(totals, "position").items()},
        coverage=None if placement or not catalogue else min(1.0, shown / catalogue),
        dropped=0,
        counted_until=None,
    )


def sums_by(totals: pl.DataFrame, *key: str) -> dict[tuple[Any, ...], Sums]:
    grouped = totals.drop_nulls(key).group_by(*key, "outcome").agg(pl.sum("amount")).sort(key)
    found: dict[tuple[Any, ...], Sums] = {}
    for *names, outcome, amount in grouped.iter_rows():
        found.setdefault(tuple(names), defaultdict(float))[outcome] = amount
    return found


def _counts(sums: Sums, among: str) -> Counts:
    return Counts(
        items=int(sums["items"]),
        clicks=int(sums["clicks"]),
        carts=int(sums["carts"]),
        purchases=int(sums["purchases"]),
        value=round(sums["value"], 6),
        click_through=_share(sums, "clicks", among),
        conversion=_share(sums, "purchases", among),
    )


def _of_lists(sums: Sums) -> ListCounts:
    hit_rate = HitRate(
        int(sums["followed"]), _share(sums, "hits", "followed"), _share(sums, "trending_hits", "followed")
    )
    counts = msgspec.structs.asdict(_counts(sums, "lists"))
    return ListCounts(**counts, lists=int(sums["lists"]), hit_rate=hit_rate)


def _share(sums: Sums, part: str, whole: str) -> float | None:
    return sums[part] / sums[whole] if sums[whole] else None
