"""What served lists have earned, as Prometheus metrics. Every server reports the same values."""

import time
from collections.abc import Iterator

import polars as pl
from prometheus_client.core import Metric

from reviewcore.archive.served import ServedLists
from reviewcore.contract.steering import RECOMMEND
from reviewcore.monitoring.counting import Counted
from serving.metrics import family
from trainers.outcomes.reports import read_outcomes, sums_by

RECENT_DAYS = 7
_FIRST = {"placement": RECOMMEND, "source": "trending", "position": 1, "outcome": "items", "amount": 0}
_OF_ITEMS = ("items", "clicks", "carts", "purchases", "value")


def outcome_metrics(served: ServedLists, counted: Counted, catalogue: int) -> list[Metric]:
    return [*_totals(served.totals.read()[0]), *_recent(served, counted, catalogue)]


def _totals(totals: pl.DataFrame) -> Iterator[Metric]:
    # A rate misses the first count of a series, so the commonest is there from the start.
    totals = pl.concat([totals, pl.DataFrame([_FIRST], totals.schema)])
    lists = {key: sums["lists"] for key, sums in sums_by(totals, "placement").items()}
    yield family("lists_total", "Lists that were served and recorded.", lists, "placement")
    for name, labels in (
        ("outcomes_total", ("placement", "source")),
        ("position_outcomes_total", ("position",)),
    ):
        amounts = {
            (*map(str, key), outcome): sums[outcome]
            for key, sums in sums_by(totals, *labels).items()
            for outcome in _OF_ITEMS
        }
        yield family(name, "Items shown on lists, and what they earned.", amounts, *labels, "outcome")


def _recent(served: ServedLists, counted: Counted, catalogue: int) -> Iterator[Metric]:
    recent = read_outcomes(served, catalogue, RECENT_DAYS)
    hits = {"served": recent.hit_rate.served, "trending": recent.hit_rate.trending}
    yield family(
        "list_hit_rate",
        "How often a user's next item was on their latest list, in the last week.",
        {name: rate for name, rate in hits.items() if rate is not None},
        "list",
    )
    yield family("list_hit_rate_lists", "Lists behind those rates.", recent.hit_rate.lists)
    yield family(
        "list_coverage", "The share of items that were listed in the last week.", recent.coverage or 0
    )
    if counted.time is not None:
        yield family("outcomes_age_seconds", "Since outcomes were last counted.", time.time() - counted.time)
