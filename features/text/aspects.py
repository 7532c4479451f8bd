"""The aspects of a shop's reviews."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from features.text.lexicon import NO_TOPIC, Lexicon
from features.text.lookup import Lookup
from features.text.sampler import gibbs, likeliest
from features.text.scanner import Indices
from features.text.tokens import Floats, Scan, scan
from reviewcore.answers import Aspect
from reviewcore.settings.text import TextSettings


class Topics:
    def __init__(self, names: list[str], words: list[str], counts: Floats) -> None:
        self.names, self.words, self.counts = names, words, counts
        self.rows = Lookup(scan(words).stems)
        chances = (counts + 0.05) / (counts + 0.05).sum(axis=0)
        lifts = np.log(chances / chances.mean(axis=1, keepdims=True))
        self._evidence = np.vstack([lifts, np.zeros(len(names))]).astype(np.float32)
        tops = np.argsort(-counts * lifts, axis=0, kind="stable")[:30].T
        self.aspects = [Aspect(n, [words[row] for row in top]) for n, top in zip(names, tops, strict=True)]

    def assign(self, text: Scan, bounds: Indices) -> NDArray[np.int8]:
        return likeliest(self.rows(text.stems), bounds, self._evidence, 0.5)


def fit_topics(
    documents: Sequence[str], lexicon: Lexicon, settings: TextSettings, earlier: Topics | None
) -> Topics | None:
    text = scan(documents)
    topical = np.flatnonzero(lexicon.read(text).roles & NO_TOPIC == 0)
    keys, firsts, counts = np.unique(text.stems[topical], return_index=True, return_counts=True)
    kept = counts >= 5
    if not kept.any():
        return earlier
    spelled = text.words()
    words = [spelled[at] for at in topical[firsts[kept]]]
    rows = Lookup(keys[kept])(text.stems)
    places = np.flatnonzero(rows < len(words))
    bounds = np.searchsorted(places, text.first_words).astype(np.int32)
    size = len(earlier.names) if earlier else settings.aspects
    start = earlier.assign(text, text.first_words) if earlier else np.full(len(bounds) - 1, -1)
    start = np.where(np.diff(bounds) > 0, start, -1).astype(np.int32)
    prior = np.full((len(words), size), 0.05, np.float32)
    found = gibbs(rows[places], bounds, text.first_sentences, start, prior, 1.0, 20 if earlier else 100, 1)
    found = found.round().clip(0)
    names = earlier.names if earlier else [f"{words[found[:, k].argmax()]} {k}" for k in range(size)]
    return Topics(names, words, found)
