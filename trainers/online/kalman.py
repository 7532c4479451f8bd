"""The two steps of a Kalman filter over a model's weights, as the blend and the ranker take them."""

import math

from reviewcore.system.compiled import inner
from trainers.scoring.inputs import Floats


@inner
def _multiply(covariance: Floats, vector: Floats, product: Floats) -> None:
    for i in range(len(covariance)):
        total = 0.0
        for j in range(len(covariance)):
            total += covariance[i, j] * vector[j]
        product[i] = total


@inner
def narrow(covariance: Floats, direction: Floats, information: float, spare: Floats) -> None:
    """Takes in what an observation tells along one direction."""
    _multiply(covariance, direction, spare)
    spread = 0.0
    for i in range(len(covariance)):
        spread += spare[i] * direction[i]
    root = math.sqrt(information / (1 + information * spread))
    for i in range(len(covariance)):
        spare[i] *= root
    for i in range(len(covariance)):
        gain = spare[i]
        for j in range(len(covariance)):
            covariance[i, j] -= gain * spare[j]


@inner
def move(weights: Floats, covariance: Floats, gradient: Floats, drift: float, spare: Floats) -> None:
    """Follows the log likelihood's gradient, each weight as far as it is uncertain. Time adds doubt again."""
    _multiply(covariance, gradient, spare)
    for i in range(len(covariance)):
        weights[i] += spare[i]
        # The bound matters for an input that is always zero, whose doubt would otherwise grow for ever.
        if 0 < covariance[i, i] < 0.25:
            covariance[i, i] += drift
