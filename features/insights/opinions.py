"""What reviews say of an aspect: over time, item by item, and of one item against others."""

from typing import Literal

import numpy as np
from msgspec.structs import asdict
from numpy.typing import NDArray

from features.insights.catalogue import Catalogue
from features.insights.view import Opinions, View
from reviewcore.contract.insights import (
    MAX_POINTS,
    ComparedAspect,
    Comparison,
    ComparisonQuery,
    Interval,
    Standing,
    Standings,
    StandingsQuery,
    Tally,
    Trend,
    TrendPoint,
    TrendQuery,
)
from reviewcore.errors import BadInput
from reviewcore.formats.facts import SENTIMENT_SCALE

# An item is ranked as if it also had this many reviews with the overall sentiment.
PRIOR_REVIEWS = 5
# Standard errors by which an item must differ from the others for a verdict.
CLEAR_DIFFERENCE = 2.5
_DIGITS = 4
_DAY = 86_400
_MONDAY = 4  # the first one, in days from 1970 on


class Tallies:
    """Of reviews that mention an aspect, for each of some groups."""

    def __init__(self, opinions: Opinions, groups: NDArray[np.integer], count: int) -> None:
        self.reviews = np.bincount(groups, minlength=count)
        self.mentions, self.sums, self.praise, self.complaints = (
            np.bincount(groups, weights, count)
            for weights in (*opinions, opinions.praises, opinions.complains)
        )
        self.sentiment = self.sums / np.maximum(self.mentions, 1) / SENTIMENT_SCALE

    def __getitem__(self, group: int) -> Tally:
        mentions = int(self.mentions[group])
        sentiment = round(float(self.sentiment[group]), _DIGITS) if mentions else None
        reviews, praise, complaints = (int(n[group]) for n in (self.reviews, self.praise, self.complaints))
        return Tally(reviews, mentions, sentiment, praise, complaints)


def trend(view: View, query: TrendQuery) -> Trend:
    rows = view.rows(query.item, query.category, query.since, query.until)
    rows, opinions = view.mentioning(rows, query.aspect)
    if not len(rows):
        return Trend(query.aspect, [])
    days = (view.table.time[rows] / _DAY).astype(np.int64)
    first, last = int(days.min()), int(days.max())
    bounds = _calendar(first, last, query.every)
    if len(bounds) > MAX_POINTS + 1:
        raise BadInput(f"bad query: that is over {MAX_POINTS:,} points. Give `since`, or a longer `every`")
    period_of_day = np.searchsorted(bounds, np.arange(first, last + 1), "right") - 1
    tallies = Tallies(opinions, period_of_day[days - first], len(bounds) - 1)
    times = (bounds * float(_DAY)).tolist()
    return Trend(
        query.aspect,
        [TrendPoint(**asdict(tallies[n]), since=times[n], until=times[n + 1]) for n in range(len(times) - 1)],
    )


def _calendar(first: int, last: int, every: Interval) -> NDArray[np.int64]:
    """The days on which the periods from the first day's to the last one's begin and end."""
    if every == "week":
        return np.arange(first - (first - _MONDAY) % 7, last + 8, 7)
    start, end = np.array([first, last], "datetime64[D]").astype(f"datetime64[{every[0].upper()}]")
    return np.arange(start, end + 2).astype("datetime64[D]").astype(np.int64)


def standings(view: View, query: StandingsQuery) -> Standings:
    rows, opinions = view.mentioning(view.rows(None, query.category, query.since, query.until), query.aspect)
    catalogue, overall = view.table.catalogue, _tally(opinions)
    tallies = Tallies(opinions, view.table.item[rows], len(catalogue.ids))
    items = np.flatnonzero(tallies.reviews >= query.min_reviews)
    reviews = tallies.reviews[items]
    mean = tallies.sums.sum() / max(overall.mentions, 1) / SENTIMENT_SCALE
    leads = (tallies.sentiment[items] - mean) * reviews / (reviews + PRIOR_REVIEWS)
    order = np.argsort(-leads, kind="stable")
    best, worst = (
        [
            Standing(**asdict(tallies[n]), item=catalogue.ids[n], title=catalogue.title(n))
            for n in items[side[: query.n]]
        ]
        for side in (order[leads[order] >= 0], order[leads[order] < 0][::-1])
    )
    return Standings(query.aspect, overall, best, worst)


def comparison(view: View, query: ComparisonQuery) -> Comparison | None:
    """None for an unknown item."""
    catalogue = view.table.catalogue
    if (item := catalogue.number(query.item)) < 0:
        return None
    category = query.category or _narrowest_category(catalogue, item)
    own = view.rows(query.item, None, query.since, query.until)
    others = view.rows(None, category, query.since, query.until)
    others = others[view.table.item[others] != item]
    compared = []
    for aspect in view.aspects:
        rows, ours = view.mentioning(own, aspect)
        if len(rows):
            _, theirs = view.mentioning(others, aspect)
            compared.append(ComparedAspect(aspect, _tally(ours), _tally(theirs), _verdict(ours, theirs)))
    compared.sort(key=lambda aspect: -aspect.item.mentions)
    return Comparison(query.item, catalogue.title(item), category, compared)


def _narrowest_category(catalogue: Catalogue, item: int) -> str | None:
    shared = [name for name in catalogue.categories(item) if len(catalogue.members[name]) > 1]
    return min(reversed(shared), key=lambda name: len(catalogue.members[name]), default=None)


def _tally(opinions: Opinions) -> Tally:
    mentions, total = (int(column.sum(dtype=np.int64)) for column in opinions)
    sentiment = round(total / mentions / SENTIMENT_SCALE, _DIGITS) if mentions else None
    praise, complaints = int(np.count_nonzero(opinions.praises)), int(np.count_nonzero(opinions.complains))
    return Tally(len(opinions.mentions), mentions, sentiment, praise, complaints)


def _verdict(ours: Opinions, theirs: Opinions) -> Literal["better", "worse", "unclear"]:
    """Student's t on each review's mean sentiment, so that a long review counts once."""
    own, other = (np.divide(side.sentiment, side.mentions, dtype=np.float32) for side in (ours, theirs))
    if min(len(own), len(other)) < PRIOR_REVIEWS:
        return "unclear"
    variance = (own.var() * len(own) + other.var() * len(other)) / (len(own) + len(other) - 2)
    difference = own.mean() - other.mean()
    if abs(difference) <= CLEAR_DIFFERENCE * np.sqrt(variance * (1 / len(own) + 1 / len(other))):
        return "unclear"
    return "better" if difference > 0 else "worse"
