"""A sentence's sentiment: the lexicon's valences, corrected by what the stars have taught.

    log-odds = sum over its n words of (w[word] + w[pair] + trust(word) * valence) / sqrt(n + SHORT)

A logistic regression, learned online with AdaGrad (Duchi, Hazan and Singer 2011), reads each sentence as
liked or disliked, as its review was. The two classes weigh the same in all, so that 0 stays neutral in a
shop where nearly every review has five stars.
"""

from typing import NamedTuple, Self

import numpy as np

from features.text.arrays import Codes, Floats, Indices, Roles
from features.text.lexicon import IDIOM
from features.text.terms import SLOTS, Terms
from reviewcore.system.compiled import compiled

RATE = 0.3
INITIAL_SQUARES = 0.5  # AdaGrad's first accumulator, so that a term's first steps are short
# The lexicon's lasting weight, and its extra weight for a word of which little has been seen.
LEXICON_WEIGHT, LEXICON_TRUST = 0.5, 1.0
TRUST_HALVES_AT = 50.0  # in AdaGrad's sum of squares
TITLE_WEIGHT = 3.0  # of a review's first sentence, which most often gives the verdict
# Disliked reviews have more sentences without an opinion. This intercept spares their words the blame.
NEUTRAL_BIAS = 0.1
GAIN = 0.6  # from log-odds to sentiment
SHORT = 4  # words added to a length before scaling by its root


class SentimentModel(NamedTuple):
    weights: Floats
    squares: Floats
    classes: Floats  # how much text was disliked and liked

    @classmethod
    def initial(cls) -> Self:
        return cls(np.zeros(SLOTS, np.float32), np.zeros(SLOTS, np.float32), np.full(2, 3, np.float32))

    @property
    def class_balance(self) -> float:
        """Near 1 after many reviews of both kinds; near 0 after few, or where nearly all are liked."""
        disliked, liked = self.classes.tolist()
        return float(4 * disliked * liked / (disliked + liked + 100) ** 2)

    def scores(self, terms: Terms) -> Floats:
        """Each word's share, of its run's log-odds."""
        return _scores(terms.slots, terms.valences, terms.roles, self.weights, self.squares)

    def learn(self, terms: Terms, stars: Floats) -> None:
        """Learns in place from the reviews whose stars are not 0."""
        _learn(terms.slots, terms.valences, terms.first_words, terms.first_sentences, stars, *self)


def log_odds(scores: Floats, bounds: Indices) -> Floats:
    """That each run of words is praise."""
    return np.asarray(totals(scores, bounds) / np.sqrt(np.diff(bounds) + SHORT, dtype=np.float32))


def sentiments(scores: Floats, bounds: Indices) -> Floats:
    """Of each run of words, from -1 to 1.

    >>> sentiments(np.array([3, 0, -3], np.float32), np.array([0, 1, 3], np.int32)).round(1)
    array([ 0.7, -0.6], dtype=float32)
    """
    return np.asarray(np.tanh(GAIN * log_odds(scores, bounds)))


@compiled
def totals(values: Floats, bounds: Indices) -> Floats:
    sums = np.empty(len(bounds) - 1, np.float32)
    for run in range(len(sums)):
        total = 0.0
        for at in range(np.uint32(bounds[run]), np.uint32(bounds[run + 1])):
            total += values[at]
        sums[run] = total
    return sums


@compiled
def _scores(slots: Codes, valences: Floats, roles: Roles, weights: Floats, squares: Floats) -> Floats:
    scores = np.empty(len(slots), np.float32)
    for at in range(len(slots)):
        trust = LEXICON_TRUST * TRUST_HALVES_AT / (TRUST_HALVES_AT + squares[slots[at, 0]])
        scores[at] = weights[slots[at, 0]] + weights[slots[at, 1]] + (LEXICON_WEIGHT + trust) * valences[at]
        if roles[at] & IDIOM:  # the stars would teach that "not bad" complains, as its reviews are lukewarm
            scores[at] = (LEXICON_WEIGHT + LEXICON_TRUST) * valences[at]
    return scores


@compiled
def _learn(
    slots: Codes,
    valences: Floats,
    first_words: Indices,
    first_sentences: Indices,
    stars: Floats,
    weights: Floats,
    squares: Floats,
    classes: Floats,
) -> None:
    for review in range(len(stars)):
        if not stars[review]:
            continue
        # Three stars lean to dislike: their writers mostly explain what was missing.
        liked = min(max(stars[review] - 2, 0) / 2, 1.0) ** 2
        opening, closing = first_sentences[review], first_sentences[review + 1]
        mass = np.sqrt(first_words[closing] - first_words[opening]) / 8
        classes[0] += (1 - liked) * mass
        classes[1] += liked * mass
        half = (classes[0] + classes[1]) / 2
        for sentence in range(opening, closing):
            first, end = np.uint32(first_words[sentence]), np.uint32(first_words[sentence + 1])
            scale, total = 1 / np.sqrt(end - first + SHORT), 0.0
            for at in range(first, end):
                total += weights[slots[at, 0]] + weights[slots[at, 1]] + LEXICON_WEIGHT * valences[at]
            chance = 1 / (1 + np.exp(NEUTRAL_BIAS - total * scale))
            error = half * (liked * (1 - chance) / classes[1] - (1 - liked) * chance / classes[0])
            share = (TITLE_WEIGHT if sentence == opening else 1) / np.sqrt(closing - opening)
            slope = np.float32(error * scale * share)
            for at in range(first, end):
                for slot in (slots[at, 0], slots[at, 1]):
                    squares[slot] += slope * slope
                    weights[slot] += (
                        np.float32(RATE) * slope / np.sqrt(squares[slot] + np.float32(INITIAL_SQUARES))
                    )
