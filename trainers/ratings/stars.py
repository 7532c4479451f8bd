"""Arithmetic on distributions over one to five stars."""

import math
from typing import Annotated

from reviewcore.formats.records import Float64, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.rows import STARS

ONE_STAR, TWO_STARS, THREE_STARS, FOUR_STARS, FIVE_STARS = range(STARS)  # positions in a distribution

PerStar = Annotated[Vector[Float64], STARS]


@inner
def share_of(stars: float, position: int) -> float:
    """Halves and inferred stars are shared between the two nearest classes."""
    return max(0.0, 1.0 - abs(stars - (position + 1)))


@inner
def total_of(weights: Vector[float]) -> float:
    total = 0.0
    for k in range(STARS):
        total += weights[k]
    return total


@inner
def mean_stars(weights: Vector[float]) -> float:
    stars = 0.0
    for k in range(STARS):
        stars += (k + 1) * weights[k]
    return stars / total_of(weights)


@inner
def median_stars(weights: Vector[float]) -> int:
    half = total_of(weights) / 2
    for k in range(STARS - 1):
        half -= weights[k]
        if half <= 0:
            return k + 1
    return STARS


@inner
def tilt(weights: Vector[float], amount: float, tilted: Vector[float]) -> None:
    """Exponential tilting: tilted(k) ∝ weights(k) · exp(amount · k). The two may be the same array."""
    step, factor = math.exp(amount), 1.0
    for k in range(STARS):
        tilted[k] = weights[k] * factor
        factor *= step
    total = total_of(tilted)
    for k in range(STARS):
        tilted[k] /= total
