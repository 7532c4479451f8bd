"""What the user's and the item's earlier reviews say in words."""

import math

from reviewcore.formats.facts import SENTIMENT_SCALE
from reviewcore.formats.records import Record, Vector
from reviewcore.settings.text import MAX_ASPECTS
from reviewcore.system.compiled import inner
from trainers.pipeline.rows import PERCENT, STARS, ItemRow, ModelRow, UserRow
from trainers.profiles.feast_sums import profile_of
from trainers.profiles.rating_stats import Ratings, averages_of, ratings_of
from trainers.profiles.recent_ratings import YEAR, decay, late_ratings_of
from trainers.ratings.inputs.item import RECENT_HABIT_SHRINKAGE
from trainers.ratings.inputs.shapes import log1p, slope, spread
from trainers.ratings.stars import PerStar

_USER_SHRINKAGE, _ITEM_SHRINKAGE = 2.0, 4.0  # reviews
_ASPECT_SHRINKAGE = 4.0  # mentions
_USUAL_MENTIONS = 5.0  # in a review


class TextInputs(Record):
    user_sentiment: PerStar
    item_sentiment: PerStar
    aspect_match: PerStar
    wordiness: PerStar
    wordiness_spread: PerStar
    read_stars: PerStar


INITIAL_WEIGHTS = {"item_sentiment": 0.1, "read_stars": 0.1}


@inner
def _sentiment(ratings: Ratings, usual: float, shrinkage: float) -> float:
    total = ratings.sentiment / SENTIMENT_SCALE - usual * ratings.written
    return total / (ratings.written + shrinkage * PERCENT)


@inner
def fill(inputs: TextInputs, user: UserRow, item: ItemRow, model: ModelRow, prior: Vector[float]) -> None:
    writer, product, usual = profile_of(user), profile_of(item), averages_of(model).sentiment
    slope(inputs.user_sentiment, 2 * _sentiment(ratings_of(user), usual, _USER_SHRINKAGE))
    slope(inputs.item_sentiment, 2 * _sentiment(ratings_of(item), usual, _ITEM_SHRINKAGE))
    user_mentions = item_mentions = item_sentiment = 0.0
    for a in range(MAX_ASPECTS):
        user_mentions += writer.mentions[a]
        item_mentions += product.mentions[a]
        item_sentiment += product.aspect_sentiment[a]
    overall, match = item_sentiment / (item_mentions + _USUAL_MENTIONS), 0.0
    for a in range(MAX_ASPECTS if user_mentions > 0 else 0):
        # How the item does, against its own average, on what this user writes about.
        opinion = product.aspect_sentiment[a] - overall * product.mentions[a]
        match += writer.mentions[a] * opinion / (product.mentions[a] + _ASPECT_SHRINKAGE)
    # The profile counts every review in full, so it is trusted only as far as its reviews have influence.
    match *= (ratings_of(item).written / PERCENT + 1) / (product.written + 1)
    slope(inputs.aspect_match, 4 * match / SENTIMENT_SCALE / (user_mentions + _USUAL_MENTIONS))
    if user_mentions > 0:
        wordiness = math.log((user_mentions / _USUAL_MENTIONS + 1) / (writer.written + 1))
        slope(inputs.wordiness, 0.5 * wordiness)
        spread(inputs.wordiness_spread, wordiness)
    late = late_ratings_of(item)
    decayed = decay(model.clock - late.time, YEAR)
    for k in range(STARS):
        inputs.read_stars[k] = log1p(decayed * late.read[k] / (RECENT_HABIT_SHRINKAGE * prior[k]))
