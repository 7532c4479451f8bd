"""The bias terms: a ridge regression through the heads' link. The networks learn what it leaves."""

import numpy as np

from trainers.towers.heads import to_stars
from trainers.towers.history import Floats

RIDGE = 10.0
ROUNDS = 8
# This share of each side is hidden in training, so that a missing encoding gets a sound answer.
HIDDEN_SHARE = 0.03


def fit_bias(users: Floats, items: Floats, stars: Floats) -> tuple[float, Floats]:
    """The intercept, and weights for each side's statistics, by the Gauss-Newton method."""
    whole = np.hstack([np.ones((len(stars), 1)), users, items])
    side = np.repeat([0, 1, 2], [1, users.shape[1], items.shape[1]])
    variants = [(whole, 1.0), (whole * (side != 1), HIDDEN_SHARE), (whole * (side != 2), HIDDEN_SHARE)]
    weights, ridge = np.zeros(len(side)), np.where(side == 0, 0.01, RIDGE)
    for _ in range(ROUNDS):
        curvature, pull = np.diag(ridge), -ridge * weights
        for inputs, share in variants:
            score = inputs @ weights
            slopes = inputs * (2 - 2 * np.tanh(score) ** 2)[:, None]
            curvature = curvature + share * slopes.T @ slopes
            pull = pull + share * slopes.T @ (stars - to_stars(np, score))
        weights += np.linalg.solve(curvature, pull)
    return float(weights[0]), weights[1:].reshape(2, -1)
