"""Keeps the weights that did best on the validation pairs, and shrinks them as far as those pairs advise."""

import copy
import time

import numpy as np
import torch

from trainers.towers.examples import BATCH, Batches
from trainers.towers.heads import HALF_RANGE, MIDDLE_STARS, to_stars
from trainers.towers.history import Floats, Rows
from trainers.towers.network import Network

RIDGE_PENALTY = 4.0  # in units of the noise's variance; it keeps a small validation set from being believed
SELECTION_BIAS = 2.0  # the best of many checks is this many standard errors ahead by chance alone
_BELOW_ONE = 0.999999  # keeps arctanh finite


def trust_in(added: Floats, missed: Floats) -> float:
    """From 0 to 1: how much of what a network adds to the bias terms makes up for what they miss.

    It is a ridge regression of `missed` on `added`, times max(0, 1 - (SELECTION_BIAS / z)²), where z is the
    slope in standard errors.

    >>> signal, noise = np.random.default_rng(0).normal(size=(2, 500))
    >>> round(trust_in(signal, signal / 2), 1), trust_in(noise, signal)
    (0.5, 0.0)
    """
    agreement = added * missed
    beyond_chance = max(
        0, 1 - SELECTION_BIAS**2 * (agreement @ agreement) / (agreement.sum() ** 2 + np.finfo(float).tiny)
    )
    slope = agreement.sum() / (added @ added + RIDGE_PENALTY * np.mean(missed**2))
    return float(beyond_chance * np.clip(slope, 0, 1))


class EarlyStopping:
    """Starts from a network that is its bias terms alone, whose scores for `pairs` are `scores`."""

    def __init__(
        self, network: Network, batches: Batches, pairs: Rows, stars: Floats, scores: Floats
    ) -> None:
        self._network, self._batches, self._pairs = network, batches, pairs
        self._stars, self._scores = stars, scores
        self._weights = copy.deepcopy(network.state_dict())
        self.error, self.step, self.trust = self._error(scores), 0, 0.0
        self.seconds = 0.0  # that a check takes

    def check(self, step: int) -> bool:
        started = time.monotonic()
        predicted, plain = self._predict(), to_stars(np, self._scores)
        self.seconds = time.monotonic() - started
        trust = trust_in(predicted - plain, self._stars - plain)
        scores = np.arctanh(np.clip((predicted - MIDDLE_STARS) / HALF_RANGE, -_BELOW_ONE, _BELOW_ONE))
        error = self._error(self._scores + trust * (scores - self._scores))
        if better := trust > 0 and error < self.error:  # never so for NaN
            self.error, self.step, self.trust = error, step, trust
            self._weights = copy.deepcopy(self._network.state_dict())
        return better

    @torch.no_grad()
    def restore(self) -> None:
        self._network.eval().load_state_dict(self._weights)
        self._network.shrink(self.trust)

    @torch.no_grad()
    def _predict(self) -> Floats:
        self._network.eval()
        self._batches.clear_cache()
        parts = np.array_split(self._pairs, -(-len(self._pairs) // BATCH))
        return (
            torch.cat([self._batches.of(part).predicted(self._network) for part in parts])
            .double()
            .cpu()
            .numpy()
        )

    def _error(self, scores: Floats) -> float:
        return float(np.mean((to_stars(np, scores) - self._stars) ** 2))
