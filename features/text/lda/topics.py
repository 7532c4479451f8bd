"""The topics as fitted: their names and words, and which of them a sentence is about.

A sentence has the topic k with the highest sum over its words w of log(P(w | k) / P(w)), as in naive Bayes.
"""

import numpy as np

from features.text.arrays import Codes, Floats, Indices, Labels
from features.text.lookup import Lookup
from features.text.tokens import scan
from reviewcore.contract.answers import Aspect
from reviewcore.system.compiled import compiled

FEATURE_WORDS = 30
# Any word may turn up in a sentence on any aspect: this share of each is the language at large.
BACKGROUND = 0.15
# A sentence has an aspect only if that explains it e to this power times better than the background.
LEAST_EVIDENCE = 1.0


class Topics:
    def __init__(self, names: list[str], words: list[str], counts: Floats) -> None:
        """`counts` is words by aspects."""
        self.names, self.words, self.counts = names, words, counts
        self.stems = scan(words).stems.copy()
        self._rows = Lookup(self.stems)
        self.log_lifts = np.log(lifts(counts))
        # Among few aspects no word can stand out as far.
        self.threshold = min(LEAST_EVIDENCE, 0.6 * float(np.log(len(names))) - 0.1)
        tops = np.argsort(-relevance(counts), axis=0, kind="stable")[:FEATURE_WORDS].T
        self.aspects = [
            Aspect(name, [words[row] for row in tops[aspect] if counts[row, aspect]])
            for aspect, name in enumerate(names)
        ]

    def assign(self, stems: Codes, bounds: Indices) -> Labels:
        """The topic of each run of words."""
        return _likeliest(self._rows(stems), bounds, self.log_lifts, self.threshold)


def lifts(counts: Floats) -> Floats:
    """How many times likelier each word is in each aspect than at large."""
    inside = counts / np.maximum(counts.sum(axis=0), 1)
    at_large = (counts.sum(axis=1, keepdims=True) + 1) / counts.sum()
    return np.asarray(BACKGROUND + (1 - BACKGROUND) * inside / at_large, np.float32)


def relevance(counts: Floats) -> Floats:
    """High for a word that is both common in an aspect and particular to it."""
    return np.asarray(counts * np.log1p(lifts(counts) ** 2) ** 2, np.float32)


@compiled
def _likeliest(rows: Indices, bounds: Indices, log_lifts: Floats, threshold: float) -> Labels:
    topics, sums = np.full(len(bounds) - 1, -1, np.int8), np.empty(log_lifts.shape[1], np.float32)
    for run in range(len(topics)):
        sums[:] = 0
        best = np.float32(0)
        for row in rows[bounds[run] : bounds[run + 1]]:
            if row < len(log_lifts):
                best = np.float32(threshold)
                for topic in range(len(sums)):
                    sums[topic] += log_lifts[row, topic]
        for topic in range(len(sums)):
            if sums[topic] > best:
                topics[run], best = topic, sums[topic]
    return topics
