"""Weighs the evidence that the share of an item's reviews with some complaint has risen.

Either an item has one steady rate p, or its rate went from p to a clearly higher q at a split s. With L the
binomial likelihood, the Bayes factor of the second against the first is

    B = Σ_s w(s) Σ_p π(p) L(before s | p) Σ_q g(q | p) L(after s | q)  /  Σ_p π(p) L(all | p).

Summing over the splits gives the Shiryaev-Roberts statistic (Pollak 1987, "Average run lengths of an optimal
method of detecting a change in distribution"). The prior π is the spread of the rates over the other items,
fitted by EM (Laird 1978), so an item with a short history borrows its baseline from the others.

>>> rises = Rises.at(item=np.array([0, 1]), recent=np.array([60, 60]), spans=np.array([60, 60]))
>>> prior = Prior.of(Tallies(complaints=np.array([7, 7]), reviews=np.array([140, 140])))
>>> whole = Tallies(complaints=np.array([10, 37]), reviews=np.array([200, 200]))
>>> evidence, _ = rises.weigh(whole, np.array([3, 30]), prior, least=3.5)
>>> (evidence > 3.5).tolist()
[False, True]
"""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]

# The Bayes factor from which a rise is an issue, for each complaint that the shop's average review makes, and
# in any shop. They set the rate of false issues.
_FACTOR_A_COMPLAINT, _LEAST_FACTOR = 4_000, 500
# g: a rise adds at least this to the rate, and on average _MEAN_EXCESS more.
LEAST_RISE, _MEAN_EXCESS = 0.15, 0.1
FEWEST_COMPLAINTS, FEWEST_EARLIER = 3, 10  # after a split, and reviews before it
# w: shorter runs are discounted. Chance makes many of them, and a real rise soon grows.
_SHORT_RISE, _SHORT_BASELINE = 60, 40

# Evenly spaced in the arcsine, where a rate's sampling error is the same everywhere.
_RATES = np.sin((np.arange(40) + 0.5) * np.pi / 80) ** 2
_ODDS = _RATES / (1 - _RATES)
_STEPS = _RATES - _RATES[:, None]
_RISES = (_STEPS >= LEAST_RISE) * np.exp(-_STEPS / _MEAN_EXCESS)
_RISES /= np.maximum(_RISES.sum(axis=1, keepdims=True), np.finfo(float).tiny)  # g, from each rate to each
# π is as if there were this many more items, of any rate, since an item may be unlike all the others.
_UNLIKE_ITEMS = 1
_PRIOR_ITEMS = 1_000
_EM_STEPS = 40


def least_evidence(complains: Iterable[NDArray[np.bool_]]) -> float:
    """As log10, from whether each review faults each aspect.

    This is Bonferroni's correction, in which an aspect that is seldom faulted counts for little, since
    chance seldom makes it rise.
    """
    complaints = sum(np.count_nonzero(each) / max(len(each), 1) for each in complains)
    return math.log10(max(_FACTOR_A_COMPLAINT * complaints, _LEAST_FACTOR))


class Tallies(NamedTuple):
    complaints: Counts
    reviews: Counts

    def take(self, chosen: NDArray[np.int64 | np.bool_]) -> "Tallies":
        return Tallies(self.complaints[chosen], self.reviews[chosen])

    def likelihoods(self) -> tuple[Floats, Floats]:
        """At each rate, as a share of the highest, and the logarithm of that highest."""
        logs = self.complaints[:, None] * np.log(_ODDS) + self.reviews[:, None] * np.log1p(-_RATES)
        scales = logs.max(axis=1)
        return np.exp(logs - scales[:, None]), scales

    def best_fit(self) -> Floats:
        complaints, others = self.complaints, self.reviews - self.complaints
        return np.asarray(xlogy(complaints, complaints / self.reviews) + xlogy(others, others / self.reviews))


class Prior(NamedTuple):
    """π, fitted to the busiest items."""

    counts: Floats  # of items at each rate
    shares: Floats  # each fitted item's part in those, and then a row of zeros
    rows: Counts  # each item's among the shares

    @classmethod
    def of(cls, items: Tallies) -> Self:
        busiest = np.argsort(items.reviews, kind="stable")[-_PRIOR_ITEMS:]
        likelihoods, _ = items.take(busiest).likelihoods()
        counts = unlike = np.full(len(_RATES), _UNLIKE_ITEMS / len(_RATES))
        for _step in range(_EM_STEPS):
            counts = unlike + counts * ((1 / (likelihoods @ counts)) @ likelihoods)
        shares = likelihoods * counts / (likelihoods @ counts)[:, None]
        rows = np.full(len(items.reviews), -1)
        rows[busiest] = np.arange(len(busiest))
        return cls(unlike + shares.sum(axis=0), np.vstack([shares, np.zeros_like(unlike)]), rows)

    def without(self, items: Counts) -> Floats:
        """For each of them, the spread of the other items' rates."""
        others = self.counts - self.shares[self.rows[items]]
        return np.asarray(others / others.sum(axis=1, keepdims=True))


class Rises(NamedTuple):
    """The splits to try. An item's splits are neighbours, the latest first."""

    item: Counts
    recent: Counts  # the reviews after the split
    weights: Floats  # w, but for the discount of a short baseline

    @classmethod
    def at(cls, item: Counts, recent: Counts, spans: Counts) -> Self:
        """A rise is as likely to begin at any review of an item's span. A split stands for those near it."""
        is_first = np.diff(item, prepend=-1) != 0
        gaps = np.where(is_first, recent, np.diff(recent, prepend=0))
        return cls(item, recent, _discount(recent, _SHORT_RISE) * gaps / spans[item])

    def weigh(
        self, whole: Tallies, recent_complaints: Counts, prior: Prior, least: float
    ) -> tuple[Floats, Counts]:
        """Each item's evidence, and its likeliest split. Evidence that is plainly under `least` is -inf."""
        splits = np.flatnonzero(recent_complaints >= FEWEST_COMPLAINTS)
        after, both = Tallies(recent_complaints, self.recent).take(splits), whole.take(self.item[splits])
        before = Tallies(both.complaints - after.complaints, both.reviews - after.reviews)
        kept = after.complaints * before.reviews > before.complaints * after.reviews
        kept &= before.reviews >= FEWEST_EARLIER
        splits, before, after = splits[kept], before.take(kept), after.take(kept)

        items, owners = np.unique(self.item[splits], return_inverse=True)
        priors, (likelihoods, scales) = prior.without(items), whole.take(items).likelihoods()
        steady = (np.log((likelihoods * priors).sum(axis=1)) + scales)[owners]
        # No mixture of rates fits better than the best rates do, which rules most splits out cheaply.
        kept = before.best_fit() + after.best_fit() - steady > (least - 1) * np.log(10)
        splits, before, after = splits[kept], before.take(kept), after.take(kept)

        (of_before, before_scales), (of_after, after_scales) = before.likelihoods(), after.likelihoods()
        risen = ((of_before * priors[owners[kept]]) @ _RISES * of_after).sum(axis=1)
        risen *= self.weights[splits] * _discount(before.reviews, _SHORT_BASELINE)
        factors = (
            np.log(np.maximum(risen, np.finfo(float).tiny)) + before_scales + after_scales - steady[kept]
        )

        evidence, likeliest = np.full(len(whole.reviews), -np.inf), np.zeros(len(whole.reviews), np.int64)
        np.logaddexp.at(evidence, self.item[splits], factors)
        rising = np.argsort(factors, kind="stable")
        likeliest[self.item[splits[rising]]] = splits[rising]
        return evidence / np.log(10), likeliest


def _discount(reviews: Counts, enough: int) -> Floats:
    return np.asarray(np.minimum(reviews / enough, 1) ** 2)
