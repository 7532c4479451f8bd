"""Intervals that stay valid however often one looks, and the verdicts that rest on them.

Every array has the variants on its last axis, so that one call can judge many simulated experiments.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

ERROR_RATE = 0.05
SHARES_ERROR_RATE = 0.001
LEAST_USERS = 100  # in a variant, before its mean is taken to be normal
_IMAGINED_USERS = 4
# ρ². It makes the intervals tightest at about 10,000 users, and has no bearing on their validity.
_MIXTURE = 8.2 / 10_000


class Sample(NamedTuple):
    """One measure of each variant's users."""

    users: Floats
    total: Floats
    squares: Floats
    largest: Floats | float  # that one user can have, or has had

    @property
    def mean(self) -> Floats:
        return self.total / np.maximum(self.users, 1)

    @property
    def variance(self) -> Floats:
        """As if a few more users had the largest value, since rare events understate their own variance."""
        spread = self.squares - self.total * self.mean + _IMAGINED_USERS * self.largest**2
        return spread / np.maximum(self.users, 1)


def margin(variance: Floats, users: Floats, error_rate: float = ERROR_RATE) -> Floats:
    """Half the width of an asymptotic confidence sequence (Waudby-Smith and others 2021) for a mean:

        σ √( (nρ² + 1) / (n²ρ²) · log((nρ² + 1) / α²) )

    >>> margin(np.array([0.05 * 0.95]), np.array([10_000])).round(4)
    array([0.0066])
    """
    n = np.maximum(users, 1)
    mixed = n * _MIXTURE + 1
    width: Floats = np.sqrt(variance * mixed / (n**2 * _MIXTURE) * np.log(mixed / error_rate**2))
    return width


def differences(sample: Sample) -> tuple[Floats, Floats]:
    """At [..., a, b], a's mean less b's, and its margin. The error rate is shared among all pairs."""
    count, users, variance = sample.users.shape[-1], np.maximum(sample.users, 1), sample.variance
    first, second = users[..., :, None], users[..., None, :]
    of_first, of_second = variance[..., :, None], variance[..., None, :]
    # A small variant may not yet have met the rare large values that the other shows to exist.
    pooled = (first * of_first + second * of_second) / (first + second)
    error = np.maximum(of_first / first + of_second / second, pooled * (1 / first + 1 / second))
    harmonic = 2 / (1 / first + 1 / second)
    gaps = sample.mean[..., :, None] - sample.mean[..., None, :]
    return gaps, margin(error * harmonic, harmonic, ERROR_RATE / (count * (count - 1) / 2))


def beats(sample: Sample) -> NDArray[np.bool_]:
    """At [..., a, b], whether a is known to be better than b."""
    gaps, margins = differences(sample)
    enough = sample.users >= LEAST_USERS
    return (gaps > margins) & enough[..., :, None] & enough[..., None, :]


def winners(sample: Sample) -> NDArray[np.bool_]:
    """Whether each variant beats all the others."""
    won: NDArray[np.bool_] = beats(sample).sum(axis=-1) == sample.users.shape[-1] - 1
    return won


def shares_are_off(users: Floats, planned: Floats) -> NDArray[np.bool_]:
    """Whether each variant has more or fewer of the users than chance explains: a sample ratio mismatch."""
    total = np.maximum(users.sum(axis=-1, keepdims=True), 1)
    allowed = margin(planned * (1 - planned), total, SHARES_ERROR_RATE / len(planned))
    are_off: NDArray[np.bool_] = (np.abs(users / total - planned) > allowed) & (total >= LEAST_USERS)
    return are_off
