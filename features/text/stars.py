"""Stars from a review's text: an ordinal regression over hashed terms, learned online with AdaGrad.

P(stars > k) = sigmoid(level + SHAPE[k] * strength + the summary's own weights for k), for k from 1 to 4.
This is the cumulative logit model (McCullagh 1980), with a term that lets the thresholds spread.
Each term has a weight in both sums: "superb" raises the level, and "okay" lowers the strength.
"""

from typing import NamedTuple, Self

import numpy as np

from features.text.arrays import Codes, Floats, Indices
from features.text.terms import SLOTS, Terms
from reviewcore.system.compiled import compiled

SHAPE = (-1.0, -0.5, 0.3, 1.0)
# The first words, which are the title where there is one, count again as terms of their own.
HEAD, HEAD_WEIGHT, _HEAD_SHIFT = 8, 1.5, 7919
RATE, SUMMARY_RATE = 0.35, 0.2
INITIAL_SQUARES = 0.1  # AdaGrad's first accumulator, so that a term's first steps are short


class StarModel(NamedTuple):
    weights: Floats  # each term's level and strength
    squares: Floats
    summary: Floats  # for each k, the weights of 1, the lexicon's praise, its complaints and the length
    summary_squares: Floats

    @classmethod
    def initial(cls) -> Self:
        summary = np.array([[start, 1, 1, 0] for start in (2.0, 1.0, -0.2, -1.4)], np.float32)
        return cls(
            np.zeros((SLOTS, 2), np.float32), np.zeros(SLOTS, np.float32), summary, np.ones_like(summary)
        )

    def predict(self, terms: Terms) -> Floats:
        return self.learn(terms, np.zeros(len(terms.first_sentences) - 1, np.float32))

    def learn(self, terms: Terms, stars: Floats) -> Floats:
        """Predicts each review and then, unless its stars are 0, learns from it in place."""
        return _run(terms.slots, terms.valences, terms.first_words[terms.first_sentences], stars, *self)


@compiled
def _run(
    slots: Codes,
    valences: Floats,
    bounds: Indices,
    stars: Floats,
    weights: Floats,
    squares: Floats,
    summary: Floats,
    summary_squares: Floats,
) -> Floats:
    predicted = np.zeros(len(stars), np.float32)
    for review in range(len(stars)):
        first, end = np.uint32(bounds[review]), np.uint32(bounds[review + 1])
        if first == end:
            continue
        head_end = min(end, np.uint32(first + HEAD))
        level = strength = praise = complaints = 0.0
        for at in range(first, end):
            word, pair = slots[at, 0], slots[at, 1]
            level += weights[word, 0] + weights[pair, 0]
            strength += weights[word, 1] + weights[pair, 1]
            praise += max(valences[at], 0)
            complaints += min(valences[at], 0)
        for at in range(first, head_end):
            level += HEAD_WEIGHT * weights[(slots[at, 0] + _HEAD_SHIFT) % SLOTS, 0]
            strength += HEAD_WEIGHT * weights[(slots[at, 0] + _HEAD_SHIFT) % SLOTS, 1]
        scale = 1.25 * (end - first + 2.0) ** -0.55
        inputs = (1.0, praise * scale, complaints * scale, 0.5 * np.log((end - first + 4) / 100))

        expected, level_slope, strength_slope = 1.0, 0.0, 0.0
        for k in range(4):
            logit = (level + SHAPE[k] * strength) * scale
            for column in range(4):
                logit += summary[k, column] * inputs[column]
            chance = 1 / (1 + np.exp(-logit))
            expected += chance
            if stars[review]:
                error = min(max(stars[review] - 1 - k, 0), 1) - chance
                level_slope, strength_slope = (
                    level_slope + error * scale,
                    strength_slope + error * scale * SHAPE[k],
                )
                for column in range(4):
                    slope = error * inputs[column]
                    summary_squares[k, column] += slope**2
                    summary[k, column] += SUMMARY_RATE * slope / np.sqrt(summary_squares[k, column])
        predicted[review] = expected

        if stars[review]:
            _step(
                slots[first:end].ravel(),
                0,
                np.float32(level_slope),
                np.float32(strength_slope),
                weights,
                squares,
            )
            level_slope, strength_slope = HEAD_WEIGHT * level_slope, HEAD_WEIGHT * strength_slope
            _step(
                slots[first:head_end, 0].copy(),
                _HEAD_SHIFT,
                np.float32(level_slope),
                np.float32(strength_slope),
                weights,
                squares,
            )
    return predicted


@compiled
def _step(
    slots: Codes,
    shift: int,
    level_slope: np.float32,
    strength_slope: np.float32,
    weights: Floats,
    squares: Floats,
) -> None:
    for term in slots:
        slot = np.uint32((term + shift) % SLOTS if shift else term)
        squares[slot] += level_slope * level_slope + strength_slope * strength_slope
        rate = np.float32(RATE) / np.sqrt(squares[slot] + np.float32(INITIAL_SQUARES))
        weights[slot, 0] += rate * level_slope
        weights[slot, 1] += rate * strength_slope
