"""Sentiment learned from the stream's stars, on top of the lexicon's."""

from typing import NamedTuple, Self

import numpy as np

from features.text.lexicon import NEGATED, Cues
from features.text.scanner import Codes, Indices
from features.text.tokens import Flags, Floats, Scan
from reviewcore.compiled import compiled

BITS = 18


class Sentiment(NamedTuple):
    weights: Floats
    squares: Floats

    @classmethod
    def initial(cls) -> Self:
        return cls(np.zeros((1 << BITS) + 1, np.float32), np.zeros((1 << BITS) + 1, np.float32))

    def score(self, text: Scan, cues: Cues) -> tuple[Floats, Floats]:
        """Each document's stars, and each word's share of its sentence's feeling."""
        slots = _slots(text.hashes, cues.roles, text.first_words)
        scores = (self.weights[slots[:, 0]] + self.weights[slots[:, 1]] + 0.3 * cues.valences).astype("f4")
        bounds = text.document_bounds
        logits = self.weights[-1] + totals(scores, bounds) / np.sqrt(np.diff(bounds) + 4)
        return (3 + 2 * np.tanh(logits)).astype(np.float32), scores

    def learn(self, text: Scan, cues: Cues, stars: Floats) -> None:
        slots = _slots(text.hashes, cues.roles, text.first_words)
        _learn(slots, cues.valences, text.document_bounds, stars, self.weights, self.squares)


@compiled
def totals(values: Floats, bounds: Indices) -> Floats:
    sums = np.zeros(len(bounds) - 1, np.float32)
    for group in range(len(sums)):
        for at in range(bounds[group], bounds[group + 1]):
            sums[group] += values[at]
    return sums


@compiled
def _slots(hashes: Codes, roles: Flags, first_words: Indices) -> Indices:
    slots = np.empty((len(hashes), 2), np.int32)
    for sentence in range(len(first_words) - 1):
        previous = 1
        for at in range(first_words[sentence], first_words[sentence + 1]):
            word = np.int64(hashes[at])
            slots[at, 0] = (word + (roles[at] & NEGATED)) * 0x9E3779B1 >> 20 & (1 << BITS) - 1
            slots[at, 1] = (word + previous * 31) * 0x85EBCA6B >> 20 & (1 << BITS) - 1
            previous = word
    return slots


@compiled
def _learn(
    slots: Indices, valences: Floats, bounds: Indices, stars: Floats, w: Floats, squares: Floats
) -> None:
    for document in range(len(stars)):
        first, end = bounds[document], bounds[document + 1]
        total, scale = 0.0, 1 / np.sqrt(end - first + 4)
        for at in range(first, end):
            total += w[slots[at, 0]] + w[slots[at, 1]] + 0.3 * valences[at]
        error = (stars[document] - 3) / 2 - np.tanh(w[-1] + total * scale)
        w[-1] += 0.01 * error
        for slot in slots[first:end].ravel():
            squares[slot] += (error * scale) ** 2
            w[slot] += 0.05 * error * scale / np.sqrt(squares[slot] + 0.01)
