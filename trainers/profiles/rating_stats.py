"""How the shop, each user and each item rate and are rated."""

from typing import Annotated

from reviewcore.formats.facts import SENTIMENT_SCALE, Fact
from reviewcore.formats.records import (
    Bool,
    Float32,
    Float64,
    Int16,
    Int32,
    Int64,
    Record,
    Records,
    UInt8,
    Vector,
)
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Component, getter, part_in
from trainers.pipeline.rows import ONLINE, PERCENT, STARS, Action, Entity, ModelRow, PairRow, counts_review
from trainers.pipeline.shop import Shop, Update
from trainers.ratings.stars import mean_stars, share_of

INFERRED_WEIGHT = 40  # in PERCENT: stars that are read from the text miss by about 0.7
RESIDUAL_SCALE = 1000  # residuals are summed as integers, so that an edit takes back exactly what it added
# Shrinkage, in reviews. Users differ more than items do, so fewer reviews tell a user's bias.
USER_SHRINKAGE, _ITEM_SHRINKAGE = 3.0, 5.0
_SHOP_MEMORY, _MOOD_MEMORY = 20_000.0, 300.0  # reviews
_PRIOR_STARS = (0.5, 0.5, 0.8, 1.4, 2.4)  # a few imagined reviews, leaning upwards as every shop's do


class Ratings(Record):
    """Of a user or an item. Weights are in PERCENT of a review."""

    residual: Int64  # the weighted sum of stars less what the shop and the other side explain
    weight: Int32
    histogram: Annotated[Vector[Int32], STARS]
    written: Int32  # the weight of the reviews with text
    sentiment: Int64  # their weighted sum, times SENTIMENT_SCALE


class CountedRating(Record):
    """What a pair's review adds."""

    stars: Float32  # given, or else read from the text
    user_residual: Int16
    item_residual: Int16
    sentiment: Int16
    weight: UInt8
    written: Bool


class ShopAverages(Record):
    """They fade, and are never taken back."""

    histogram: Annotated[Vector[Float64], STARS]
    mood: Float64  # the mean error of the last few hundred predictions
    sentiment: Float64
    written: Float64  # reviews with text, up to _SHOP_MEMORY


ratings_of = getter(Entity, Ratings)
counted_rating = getter(PairRow, CountedRating)
averages_of = getter(ModelRow, ShopAverages)


@inner
def bias_of(ratings: Ratings, shrinkage: float) -> float:
    """The mean residual, as if `shrinkage` more reviews had none."""
    return ratings.residual / RESIDUAL_SCALE / (ratings.weight + shrinkage * PERCENT)


@inner
def _add(ratings: Ratings, counted: CountedRating, residual: int, influence: int, sign: int) -> None:
    weight = round(counted.weight * influence / PERCENT)
    ratings.weight += sign * weight
    ratings.residual += sign * weight * residual
    ratings.written += sign * counted.written * weight
    ratings.sentiment += sign * counted.sentiment * weight
    for k in range(STARS):
        ratings.histogram[k] += sign * round(weight * share_of(counted.stars, k))


@inner
def _add_to_both(update: Update, sign: int) -> None:
    counted = counted_rating(update.pair)
    _add(
        ratings_of(update.user), counted, counted.user_residual, PERCENT, sign
    )  # it is always their own taste
    _add(ratings_of(update.item), counted, counted.item_residual, update.pair.influence, sign)


@inner
def _follow(averages: ShopAverages, fact: Fact, error: float) -> None:
    if fact.rating:
        for k in range(STARS):
            # Fading towards one review keeps a star that nobody gives possible.
            averages.histogram[k] += share_of(fact.rating, k) + (1.0 - averages.histogram[k]) / _SHOP_MEMORY
        averages.mood += (error - averages.mood) / _MOOD_MEMORY
    if fact.analysis.stars:
        averages.written = min(averages.written + 1, _SHOP_MEMORY)
        sentiment = round(fact.analysis.sentiment * SENTIMENT_SCALE) / SENTIMENT_SCALE
        averages.sentiment += (sentiment - averages.sentiment) / averages.written


class RatingStats(Component):
    """Baseline predictors with shrinkage (Koren 2010, "Factor in the neighbors", section 2.1):

        b_i = Σ w·(r − μ − b_u) / (λ + Σ w)

    over the item's reviews, and likewise for a user. Each residual is taken when its review arrives.
    """

    name = "ratings"
    parts = {Entity: Ratings, PairRow: CountedRating, ModelRow: ShopAverages}

    @staticmethod
    def initialise(model: Records) -> None:
        part_in(model, ShopAverages)["histogram"] = _PRIOR_STARS

    @staticmethod
    @inner
    def retract(shop: Shop, update: Update) -> None:
        _add_to_both(update, -1)

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        fact, step, user, item, pair = update
        counted, averages = counted_rating(pair), averages_of(shop.model)
        if step.action == Action.DELETE:
            counted.stars = counted.weight = counted.user_residual = counted.item_residual = 0
            counted.sentiment, counted.written = 0, False
        elif step.action == Action.ADD:
            mean = mean_stars(averages.histogram)
            counted.stars = fact.rating or fact.analysis.stars or mean
            counted.weight = PERCENT if fact.rating else INFERRED_WEIGHT
            item_bias = bias_of(ratings_of(item), _ITEM_SHRINKAGE)
            user_bias = bias_of(ratings_of(user), USER_SHRINKAGE)
            counted.user_residual = round((counted.stars - mean - item_bias) * RESIDUAL_SCALE)
            counted.item_residual = round((counted.stars - mean - user_bias) * RESIDUAL_SCALE)
            counted.sentiment = round(fact.analysis.sentiment * SENTIMENT_SCALE)
            counted.written = fact.analysis.stars > 0
            if step.teaches:
                _follow(averages, fact, fact.rating - step.means[ONLINE] if step.scored else 0.0)
        if counts_review(step):
            _add_to_both(update, 1)
