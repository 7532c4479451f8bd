"""The ways in which one number becomes an input."""

import math

from reviewcore.formats.records import Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.rows import PERCENT, STARS
from trainers.profiles.rating_stats import Ratings
from trainers.ratings.stars import THREE_STARS


@inner
def slope(values: Vector[float], amount: float) -> None:
    """Moves weight towards more stars."""
    for k in range(STARS):
        values[k] = amount * (k - THREE_STARS)


@inner
def spread(values: Vector[float], amount: float) -> None:
    """Moves weight towards both ends."""
    for k in range(STARS):
        values[k] = amount * ((k - THREE_STARS) / THREE_STARS) ** 2


@inner
def log1p(value: float) -> float:
    """Most values are zero, and this is several times quicker than the library's."""
    return math.log(1 + value) if value else 0.0


@inner
def habit(values: Vector[float], ratings: Ratings, prior: Vector[float], shrinkage: float) -> None:
    """The log of how much more often than everyone this user or item has each number of stars."""
    for k in range(STARS):
        values[k] = log1p(ratings.histogram[k] / (shrinkage * PERCENT * prior[k]))


@inner
def odds(values: Vector[float], k: int, ratings: Ratings, prior: Vector[float], shrinkage: float) -> None:
    """Likewise for one number of stars against all the others, as log odds."""
    given, others = ratings.histogram[k] / PERCENT, max(0, ratings.weight - ratings.histogram[k]) / PERCENT
    values[k] = log1p(given / (shrinkage * prior[k])) - log1p(others / (shrinkage * (1 - prior[k])))
