"""How an item has been rated lately."""

from typing import Annotated

from reviewcore.formats.records import Float32, Float64, Record, UInt8, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Component, getter
from trainers.pipeline.rows import DAY, PERCENT, STARS, Action, ItemRow, PairRow, counts_review
from trainers.pipeline.shop import Shop, Update
from trainers.profiles.rating_stats import RESIDUAL_SCALE, counted_rating, ratings_of
from trainers.ratings.stars import share_of

SEASON, YEAR = 45 * DAY, 365 * DAY  # half-lives
_READ_STARS_SCALE = 50  # fits them in a byte


class Decayed(Record):
    weight: Float32
    residual: Float32


class LateRatings(Record):
    """Sums that are decayed to `time`."""

    time: Float64
    season: Decayed
    year: Decayed
    given: Annotated[Vector[Float32], STARS]  # a histogram, at the year's half-life
    read: Annotated[Vector[Float32], STARS]  # likewise, of the stars that the texts read as


class DatedRating(Record):
    time: Float64
    read_stars: UInt8  # 0 without text


late_ratings_of = getter(ItemRow, LateRatings)
_dated = getter(PairRow, DatedRating)


@inner
def decay(age: float, half_life: float) -> float:
    return float(0.5 ** (max(age, 0.0) / half_life))


@inner
def _scale(late: LateRatings, season: float, year: float) -> None:
    late.season.weight, late.season.residual = late.season.weight * season, late.season.residual * season
    late.year.weight, late.year.residual = late.year.weight * year, late.year.residual * year
    for k in range(STARS):
        late.given[k] *= year
        late.read[k] *= year


@inner
def _add_to(sums: Decayed, weight: float, residual: float) -> None:
    sums.weight += weight
    sums.residual += weight * residual
    if sums.weight < 0:  # by rounding
        sums.weight = sums.residual = 0


@inner
def _add(item: ItemRow, pair: PairRow, sign: float) -> None:
    late, counted, dated = late_ratings_of(item), counted_rating(pair), _dated(pair)
    weight, residual = (
        sign * counted.weight * pair.influence / PERCENT**2,
        counted.item_residual / RESIDUAL_SCALE,
    )
    _add_to(late.season, weight * decay(late.time - dated.time, SEASON), residual)
    weight *= decay(late.time - dated.time, YEAR)
    _add_to(late.year, weight, residual)
    for k in range(STARS):
        late.given[k] = max(late.given[k] + weight * share_of(counted.stars, k), 0.0)
        late.read[k] = max(late.read[k] + weight * share_of(dated.read_stars / _READ_STARS_SCALE, k), 0.0)
    if ratings_of(item).weight == 0:  # or rounding would leave a trace of its last review
        _scale(late, 0.0, 0.0)


class RecentRatings(Component):
    """The sums of RatingStats, with each review weighed by 2^(−age / half-life)."""

    name = "recent ratings"
    parts = {ItemRow: LateRatings, PairRow: DatedRating}

    @staticmethod
    @inner
    def retract(shop: Shop, update: Update) -> None:
        _add(update.item, update.pair, -1.0)

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        fact, step, _, item, pair = update
        late, dated = late_ratings_of(item), _dated(pair)
        if step.action == Action.DELETE:
            dated.time = dated.read_stars = 0
        if step.action == Action.ADD:
            dated.time, dated.read_stars = fact.time, round(fact.analysis.stars * _READ_STARS_SCALE)
        if counts_review(step) and pair.influence:
            _scale(late, decay(dated.time - late.time, SEASON), decay(dated.time - late.time, YEAR))
            late.time = max(late.time, dated.time)
            _add(item, pair, 1.0)
