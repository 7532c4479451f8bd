"""Weighs the evidence that the share of an item's reviews with some complaint has risen.

Either an item has one steady rate p, or its rate went from p to a clearly higher q at a split s. With L the
binomial likelihood, the Bayes factor of the second against the first is

    B = Σ_s w(s) Σ_p π(p) L(before s | p) Σ_q g(q | p) L(after s | q)  /  Σ_p π(p) L(all | p).

Summing over the splits gives the Shiryaev-Roberts statistic (Pollak 1987, "Average run lengths of an optimal
method of detecting a change in distribution"). The prior π is the spread of the rates over the other items,
fitted by EM (Laird 1978), so an item with a short history borrows its baseline from the others.

>>> rises = Rises(item=np.array([0, 1]), reviews=np.array([200, 200]), recent=np.array([60, 60]))
>>> evidence, _ = rises.weigh(complaints=np.array([10, 37]), recent_complaints=np.array([3, 30]))
>>> (evidence > LEAST_EVIDENCE).tolist()
[False, True]
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

Counts = NDArray[np.int64]
Floats = NDArray[np.float64]

# log10 of the Bayes factor from which a rise is an issue. It sets the rate of false issues.
LEAST_EVIDENCE = 3.5
# g: a rise adds at least this to the rate, and on average _MEAN_EXCESS more.
LEAST_RISE, _MEAN_EXCESS = 0.15, 0.1
FEWEST_COMPLAINTS = 3

# Evenly spaced in the arcsine, where a rate's sampling error is the same everywhere.
_RATES = np.sin((np.arange(40) + 0.5) * np.pi / 80) ** 2
_ODDS = _RATES / (1 - _RATES)
_STEPS = _RATES - _RATES[:, None]
_RISES = (_STEPS >= LEAST_RISE) * np.exp(-_STEPS / _MEAN_EXCESS)
_RISES /= np.maximum(_RISES.sum(axis=1, keepdims=True), np.finfo(float).tiny)  # g, from each rate to each
# π is as if there were this many more items, of any rate, since an item may be unlike all the others.
_UNLIKE_ITEMS = 2
# Runs of fewer reviews than this are discounted. Chance makes many of them, and a real one soon grows.
_SHORT_RUN = 60
_PRIOR_ITEMS = 1_000
_EM_STEPS = 15


class Rises(NamedTuple):
    """The splits to try. An item's splits are neighbours, the latest first."""

    item: Counts  # for each split
    reviews: Counts  # for each item
    recent: Counts  # for each split, the reviews after it

    def weigh(self, complaints: Counts, recent_complaints: Counts) -> tuple[Floats, Counts]:
        """Each item's evidence, and its likeliest split. Evidence that is plainly too little is -inf."""
        evidence, likeliest = np.full(len(self.reviews), -np.inf), np.zeros(len(self.reviews), np.int64)
        earlier = self.reviews[self.item] - self.recent
        earlier_complaints = complaints[self.item] - recent_complaints
        is_higher = recent_complaints * earlier > earlier_complaints * self.recent
        splits = np.flatnonzero(is_higher & (recent_complaints >= FEWEST_COMPLAINTS))
        if not len(splits):
            return evidence, likeliest

        items, owners = np.unique(self.item[splits], return_inverse=True)
        likelihoods, scales = _likelihoods(complaints[items], self.reviews[items])
        priors = _priors(complaints, self.reviews, items, likelihoods)
        steady = (np.log((likelihoods * priors).sum(axis=1)) + scales)[owners]
        before, after = (
            (earlier_complaints[splits], earlier[splits]),
            (recent_complaints[splits], self.recent[splits]),
        )
        # No mixture of rates fits better than the best rates do, which rules most splits out cheaply.
        hopeful = _best_fit(*before) + _best_fit(*after) - steady > (LEAST_EVIDENCE - 1) * np.log(10)
        splits, steady = splits[hopeful], steady[hopeful]

        of_before, before_scales = _likelihoods(before[0][hopeful], before[1][hopeful])
        of_after, after_scales = _likelihoods(after[0][hopeful], after[1][hopeful])
        risen = ((of_before * priors[owners[hopeful]]) @ _RISES * of_after).sum(axis=1) * self._weights()[
            splits
        ]
        factors = np.log(np.maximum(risen, np.finfo(float).tiny)) + before_scales + after_scales - steady
        np.logaddexp.at(evidence, self.item[splits], factors)
        rising = np.argsort(factors, kind="stable")
        likeliest[self.item[splits[rising]]] = splits[rising]
        return evidence / np.log(10), likeliest

    def _weights(self) -> Floats:
        """w: a rise is as likely to begin at any review, and a split stands for those up to the next."""
        is_first = np.diff(self.item, prepend=-1) != 0
        gaps = np.where(is_first, self.recent, np.diff(self.recent, prepend=0))
        discount = np.minimum(self.recent / _SHORT_RUN, 1) ** 2
        return np.asarray(discount * gaps / np.bincount(self.item, gaps)[self.item])


def _priors(complaints: Counts, reviews: Counts, items: Counts, of_items: Floats) -> Floats:
    """π for each of `items`, whose likelihoods are given: the spread of the other items' rates."""
    busiest = np.argsort(reviews, kind="stable")[-_PRIOR_ITEMS:]
    likelihoods, _ = _likelihoods(complaints[busiest], reviews[busiest])
    counts = unlike = np.full(len(_RATES), _UNLIKE_ITEMS / len(_RATES))
    for _step in range(_EM_STEPS):
        prior = counts
        counts = unlike + prior * ((1 / (likelihoods @ prior)) @ likelihoods)
    own = of_items * prior / (of_items @ prior)[:, None]
    others = counts - own * np.isin(items, busiest)[:, None]
    return np.asarray(others / others.sum(axis=1, keepdims=True))


def _likelihoods(complaints: Counts, reviews: Counts) -> tuple[Floats, Floats]:
    """At each rate, as a share of the highest, and the logarithm of that highest."""
    logs = complaints[:, None] * np.log(_ODDS) + reviews[:, None] * np.log1p(-_RATES)
    scales = logs.max(axis=1)
    return np.exp(logs - scales[:, None]), scales


def _best_fit(complaints: Counts, reviews: Counts) -> Floats:
    others = reviews - complaints
    return np.asarray(xlogy(complaints, complaints / reviews) + xlogy(others, others / reviews))
