"""The bias terms: a regression on each side's statistics and words. The networks learn what it leaves.

    P(stars > k) = sigmoid(level_k + Σ_side (statistics · w_side + words · v_side))

This is the cumulative-logit ordinal regression (McCullagh 1980), with Gaussian priors on the weights. A rare
low rating sways it far less than it does a squared error.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares, minimize
from scipy.sparse.linalg import LinearOperator
from scipy.special import expit

from trainers.towers.heads import to_stars
from trainers.towers.history import Floats
from trainers.towers.ratings import COUNTS

# What each weight is expected to be, at most. A statistic's is for one standard deviation of it.
MEAN_PRIOR, STATISTIC_PRIOR, WORD_PRIOR = 0.13, 0.022, 1.1
# The top threshold splits the stars most evenly, and the others mostly repeat one another.
THRESHOLD_WEIGHTS = np.array([0.5, 0.5, 0.5, 1.0])
THRESHOLDS = len(THRESHOLD_WEIGHTS)
MOST_ROUNDS = 60  # of L-BFGS
LEVEL_SCALE = 4  # over the root of the count: it scales the levels like the other unknowns, so few rounds do
FIRST_STRETCH = 0.4  # about the slope of the heads' link over that of the ordinal one
LEAST_DEVIATION = 1e-3  # for a statistic that does not vary


class Inputs(NamedTuple):
    """One side of some pairs."""

    statistics: Floats  # [pair, statistic]: COUNTS counts, the mean stars, and then any others
    words: LinearOperator  # [pair, word]


class BiasTerms(NamedTuple):
    levels: Floats
    weights: Sequence[Floats]  # for each side
    word_weights: Sequence[Floats]

    def scores(self, sides: Sequence[Inputs]) -> Floats:
        terms = zip(sides, self.weights, self.word_weights, strict=True)
        return np.asarray(sum(x @ weights + bags @ words for (x, bags), weights, words in terms))

    def expected(self, scores: Floats) -> Floats:
        return np.asarray(1 + expit(self.levels + scores[:, None]).sum(1))

    def as_heads_score(self, sides: Sequence[Inputs]) -> tuple[float, float]:
        """The intercept and the stretch with which the heads' link gives nearly the same stars."""
        scores = self.scores(sides)
        centre, stars = scores.mean(), self.expected(scores)

        def errors(line: Floats) -> Floats:
            level, stretch = line
            return np.asarray(to_stars(np, level + stretch * (scores - centre)) - stars)

        level, stretch = least_squares(errors, [0, FIRST_STRETCH]).x
        return float(level - stretch * centre), float(stretch)


def fit_bias(sides: Sequence[Inputs], stars: Floats) -> BiasTerms:
    above = np.clip(stars[:, None] - np.arange(1, THRESHOLDS + 1), 0, 1)
    bases = [_basis(side.statistics) for side in sides]
    centres = [side.statistics.mean(0) for side in sides]
    ends = np.cumsum([THRESHOLDS, *map(len, bases), *(side.words.shape[1] for side in sides)])
    level_step = LEVEL_SCALE / np.sqrt(len(stars))
    start = np.log((above.sum(0) + 1) / ((1 - above).sum(0) + 1))

    def terms_of(unknowns: Floats) -> BiasTerms:
        level_moves, *parts = np.split(unknowns, ends[:-1])
        weights = [basis @ part for basis, part in zip(bases, parts, strict=False)]
        usual = sum(centre @ each for centre, each in zip(centres, weights, strict=True))
        levels = start + level_step * level_moves - usual
        return BiasTerms(levels, weights, [WORD_PRIOR * part for part in parts[len(sides) :]])

    def loss_and_gradient(unknowns: Floats) -> tuple[float, Floats]:
        terms = terms_of(unknowns)
        logits = terms.levels + terms.scores(sides)[:, None]
        errors = (expit(logits) - above) * THRESHOLD_WEIGHTS
        error = errors.sum(1)
        gradients = [
            level_step * errors.sum(0),
            *(
                (error @ side.statistics - error.sum() * centre) @ basis
                for side, centre, basis in zip(sides, centres, bases, strict=True)
            ),
            *(WORD_PRIOR * side.words.rmatvec(error) for side in sides),
        ]
        loss = ((np.logaddexp(0, logits) - above * logits) @ THRESHOLD_WEIGHTS).sum()
        penalised = np.concatenate([np.zeros(THRESHOLDS), unknowns[THRESHOLDS:]])
        return loss + penalised @ penalised / 2, np.concatenate(gradients) + penalised

    best = minimize(
        loss_and_gradient, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options={"maxiter": MOST_ROUNDS}
    ).x
    return terms_of(best)


def _basis(statistics: Floats) -> Floats:
    """Turns unknowns whose prior is a standard normal into weights.

    A shrunk share grows with its count, so what the counts explain is first taken out of the others.
    """
    centred, basis = statistics - statistics.mean(0), np.eye(statistics.shape[1])
    counts = centred[:, :COUNTS]
    basis[:COUNTS, COUNTS:] = -np.linalg.solve(
        counts.T @ counts + np.eye(COUNTS), counts.T @ centred[:, COUNTS:]
    )
    priors = np.where(np.arange(len(basis)) == COUNTS, MEAN_PRIOR, STATISTIC_PRIOR)
    return np.asarray(basis * priors / ((centred @ basis).std(0) + LEAST_DEVIATION))
