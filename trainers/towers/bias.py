"""The bias terms: a regression on each side's statistics and words. The networks learn what it leaves.

It is fitted as an ordinal regression, P(stars > k) = sigmoid(level[k] + score), since a rare low rating
sways that far less than it does a squared error.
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
MOST_ROUNDS = 60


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
        line = least_squares(lambda at: to_stars(np, at[0] + at[1] * (scores - centre)) - stars, [0, 0.4]).x
        return float(line[0] - line[1] * centre), float(line[1])


def fit_bias(sides: Sequence[Inputs], stars: Floats) -> BiasTerms:
    above = np.clip(stars[:, None] - np.arange(1, 5), 0, 1)
    bases = [_basis(side.statistics) for side in sides]
    centres = [side.statistics.mean(0) for side in sides]
    ends = np.cumsum([4, *map(len, bases), *(side.words.shape[1] for side in sides)])
    # Scaling the levels like the other unknowns lets the search converge in few rounds.
    level_step = 4 / np.sqrt(len(stars))
    start = np.log((above.sum(0) + 1) / ((1 - above).sum(0) + 1))

    def terms_of(unknowns: Floats) -> BiasTerms:
        parts = np.split(unknowns, ends[:-1])[1:]
        weights = [basis @ part for basis, part in zip(bases, parts, strict=False)]
        usual = sum(centre @ each for centre, each in zip(centres, weights, strict=True))
        levels = start + level_step * unknowns[:4] - usual
        return BiasTerms(levels, weights, [WORD_PRIOR * part for part in parts[len(sides) :]])

    def loss_and_slope(unknowns: Floats) -> tuple[float, Floats]:
        terms = terms_of(unknowns)
        logits = terms.levels + terms.scores(sides)[:, None]
        errors = (expit(logits) - above) * THRESHOLD_WEIGHTS
        error = errors.sum(1)
        slopes = [
            level_step * errors.sum(0),
            *(
                (error @ side.statistics - error.sum() * centre) @ basis
                for side, centre, basis in zip(sides, centres, bases, strict=True)
            ),
            *(WORD_PRIOR * side.words.rmatvec(error) for side in sides),
        ]
        loss = ((np.logaddexp(0, logits) - above * logits) @ THRESHOLD_WEIGHTS).sum()
        penalised = np.concatenate([np.zeros(4), unknowns[4:]])
        return loss + penalised @ penalised / 2, np.concatenate(slopes) + penalised

    best = minimize(
        loss_and_slope, np.zeros(ends[-1]), jac=True, method="L-BFGS-B", options={"maxiter": MOST_ROUNDS}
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
    return np.asarray(basis * priors / ((centred @ basis).std(0) + 1e-3))
