"""The two steps of an extended Kalman filter over a linear model's weights.

This is the Laplace approximation, updated online (Spiegelhalter and Lauritzen 1990, "Sequential updating of
conditional probabilities on directed graphical structures"). There is no learning rate: each weight moves as
far as it is uncertain.
"""

import math

from reviewcore.formats.records import Matrix, Vector
from reviewcore.system.compiled import inner

# Matters for an input that is always zero, whose variance would otherwise grow for ever.
_MOST_VARIANCE = 0.25


@inner
def _multiply(covariance: Matrix[float], vector: Vector[float], product: Vector[float]) -> None:
    for i in range(len(covariance)):
        total = 0.0
        for j in range(len(covariance)):
            total += covariance[i, j] * vector[j]
        product[i] = total


@inner
def update_covariance(
    covariance: Matrix[float], direction: Vector[float], information: float, scratch: Vector[float]
) -> None:
    """P ← P − h·Pd(Pd)ᵀ / (1 + h·dᵀPd), for `information` h along `direction` d."""
    _multiply(covariance, direction, scratch)
    variance = 0.0
    for i in range(len(covariance)):
        variance += scratch[i] * direction[i]
    root = math.sqrt(information / (1 + information * variance))
    for i in range(len(covariance)):
        scratch[i] *= root
    for i in range(len(covariance)):
        gain = scratch[i]
        for j in range(len(covariance)):
            covariance[i, j] -= gain * scratch[j]


@inner
def update_weights(
    weights: Vector[float],
    covariance: Matrix[float],
    gradient: Vector[float],
    process_noise: float,
    scratch: Vector[float],
) -> None:
    """w ← w + P·g, for the log likelihood's gradient g. Then P ← P + q·I, so that w can follow a change."""
    _multiply(covariance, gradient, scratch)
    for i in range(len(covariance)):
        weights[i] += scratch[i]
        if 0 < covariance[i, i] < _MOST_VARIANCE:
            covariance[i, i] += process_noise
