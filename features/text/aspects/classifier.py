"""The compiled reader's aspect classifier, and how it cuts a sentence into clauses.

    score(k) = bias[k] + sum over the clause's words w of weights[w, k]

The clause has the aspect with the highest score, or none where no score is above 0.
"""

from typing import NamedTuple

import numpy as np

from features.text.arrays import Flags, Floats, Indices, Labels, Roles
from features.text.aspects.common import common_list
from features.text.aspects.definitions import Definitions, stems_of
from features.text.corpus import Corpus
from features.text.lexicon import CONJUNCTION, CONTRAST, NO_TOPIC, OPINION, Cues
from features.text.lookup import Lookup
from features.text.scanner import AFTER_PAUSE
from features.text.tokens import Scan, scan
from reviewcore.system.compiled import compiled, inner

# In log-odds: a seed alone makes its aspect 95% likely, and the shop's own seed wins over the common list's.
BIAS, SEED_WEIGHT, OWN_SEED_WEIGHT, AMBIGUOUS_WEIGHT = -2.0, 5.0, 6.0, 3.5
# A further word points to an aspect where this share of its sentences have one of that aspect's seeds,
# and that is LEAST_LIFT times the share at large. SHRINKAGE sentences without one are added to each word's.
LEAST_SHARE, LEAST_LIFT, SHRINKAGE = 0.4, 2.0, 10
CLEAR_VALENCE = 0.55  # more than a bare denial has, and less than a mild word before a "but"


class Clauses(NamedTuple):
    first_words: Indices  # of each clause, and then the number of words
    first_clauses: Indices  # of each sentence, and then the number of clauses
    aspects: Labels
    margins: Floats  # the log-odds of each clause's aspect against the next best, or none


class WordClassifier:
    """
    >>> from features.text.aspects.definitions import all_common
    >>> from features.text.lexicon import load_lexicon
    >>> text, known = scan(["Great price, terrible battery life."]), all_common()
    >>> found = WordClassifier.of_seeds(known).clauses(text, load_lexicon(None).read(text))
    >>> [known[aspect].name for aspect in found.aspects]
    ['price', 'battery']
    """

    def __init__(self, words: list[str], weights: Floats, bias: Floats) -> None:
        """`weights` is words by aspects."""
        self.words, self.weights, self.bias = words, np.ascontiguousarray(weights), bias
        self.rows = Lookup(scan(words).stems)

    @classmethod
    def of_seeds(cls, definitions: Definitions, corpus: Corpus | None = None) -> "WordClassifier":
        """With a corpus, which must have the seeds in its vocabulary, they gather further words."""
        seeds = scan([word for one in definitions for word in one.words])
        spellings = dict(zip(seeds.stems.tolist(), seeds.words(), strict=True))
        words = corpus.vocabulary if corpus else list(spellings.values())
        weights = seed_weights(definitions, words)
        if corpus:
            is_seed, bags = weights.max(axis=1, keepdims=True) > 0, corpus.bags()
            labels = (bags @ weights > 0).astype(np.float32)
            shares = bags.T @ labels / (bags.sum(axis=0)[:, None] + SHRINKAGE)
            points = (shares >= np.maximum(LEAST_SHARE, LEAST_LIFT * labels.mean(axis=0))) & ~is_seed
            weights[points] = SEED_WEIGHT * shares[points]
        kept = np.flatnonzero(weights.any(axis=1))
        return cls([words[row] for row in kept], weights[kept], np.full(len(definitions), BIAS, np.float32))

    def clauses(self, text: Scan, cues: Cues) -> Clauses:
        rows = self.rows(text.stems)
        return Clauses(*_clauses(rows, text.marks, *cues, text.first_words, self.weights, self.bias))


def seed_weights(definitions: Definitions, words: list[str]) -> Floats:
    """Words by aspects."""
    stems, weights = scan(words).stems, np.zeros((len(words), len(definitions)), np.float32)
    is_ambiguous = np.isin(stems, list(stems_of([common_list().ambiguous])))
    for place, one in enumerate(definitions):
        is_common = np.isin(stems, list(stems_of(one.common_words)))
        weights[:, place] = is_common * np.where(is_ambiguous, AMBIGUOUS_WEIGHT, SEED_WEIGHT)
    for place, one in enumerate(definitions):
        rows = np.isin(stems, list(stems_of(one.own_words))) & (weights.max(axis=1) < OWN_SEED_WEIGHT)
        weights[rows] = 0
        weights[rows, place] = OWN_SEED_WEIGHT
    return weights


@compiled
def _clauses(
    rows: Indices,
    marks: Flags,
    valences: Floats,
    roles: Roles,
    first_words: Indices,
    weights: Floats,
    bias: Floats,
) -> tuple[Indices, Indices, Labels, Floats]:
    """Pauses and conjunctions cut a sentence into phrases. One on a new aspect begins a clause.

    Phrases on no aspect go with the clause before them, unless a "but" puts them with the next. But what
    judges another thing the other way stays apart: "Great price, terrible zipper" does not fault the price.
    """
    starts, first_clauses = np.empty(len(rows) + 1, np.int32), np.empty(len(first_words), np.int32)
    aspects, margins = np.empty(len(rows), np.int8), np.empty(len(rows), np.float32)
    clause, phrase = bias.copy(), bias.copy()
    count = 0
    for sentence in range(len(first_words) - 1):
        at, end = first_words[sentence], first_words[sentence + 1]
        first_clauses[sentence], starts[count] = count, at
        aspect, margin, contrast = -1, np.float32(0), -1
        is_first, valence, has_subject = True, 0.0, False
        while at < end:
            start, has_words, own_valence, has_own_subject = at, False, 0.0, False
            while at == start or (
                at < end and not marks[at] & AFTER_PAUSE | roles[at] & (CONTRAST | CONJUNCTION)
            ):
                row = np.uint32(rows[at])
                if row < len(weights):
                    for k in range(len(bias)):
                        phrase[k] = (phrase[k] if has_words else bias[k]) + weights[row, k]
                    has_words = True
                own_valence += valences[at]
                has_own_subject |= roles[at] & (NO_TOPIC | OPINION) == 0
                at += 1
            contrast = start if roles[start] & CONTRAST else contrast
            own, own_margin = _best(phrase) if has_words else (-1, np.float32(0))
            is_opposed = own_valence * valence < 0 and min(abs(own_valence), abs(valence)) > CLEAR_VALENCE
            is_apart = is_opposed and (own >= 0 or has_own_subject) and (aspect >= 0 or has_subject)
            if own != aspect and (is_apart or min(own, aspect) >= 0):
                aspects[count], margins[count] = aspect, margin
                count += 1
                starts[count], is_first = contrast if contrast >= 0 else start, True
                aspect, margin, contrast, valence, has_subject = -1, np.float32(0), -1, 0.0, False
            valence, has_subject = valence + own_valence, has_subject or has_own_subject
            if not has_words:
                continue
            for k in range(len(bias)):
                clause[k] = phrase[k] if is_first else clause[k] + phrase[k] - bias[k]
            aspect, margin = (own, own_margin) if is_first else _best(clause)
            is_first, contrast = False, -1 if own >= 0 else contrast
        aspects[count], margins[count] = aspect, margin
        count += 1
    first_clauses[-1], starts[count] = count, len(rows)
    return starts[: count + 1], first_clauses, aspects[:count], margins[:count]


@inner
def _best(scores: Floats) -> tuple[int, np.float32]:
    chosen, best, second = -1, np.float32(0), np.float32(0)
    for k in range(len(scores)):
        chosen = k if scores[k] > best else chosen
        best, second = max(best, scores[k]), max(second, min(best, scores[k]))
    return chosen, best - second
