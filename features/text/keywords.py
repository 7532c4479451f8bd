"""A review's most telling topic words, by TF-IDF."""

from typing import Any, NamedTuple, Self

import numpy as np

from features.text.arrays import Codes, Flags, Indices, signed
from features.text.lexicon import NO_TOPIC, OPINION, Cues, words_without
from features.text.lookup import BUCKET, Bucket
from features.text.tokens import Scan
from reviewcore.formats.facts import KEYWORDS
from reviewcore.formats.records import Vector
from reviewcore.system.compiled import compiled
from reviewcore.system.hash_table import probe

SLOTS = 1 << 17
# A word in fewer reviews than this is more often a slip of the pen than a link between two items.
RARE = 3.0
_SCRATCH = 1 << 12


class Frequencies(NamedTuple):
    counts: Indices  # reviews with each hashed stem; the last entry counts all reviews

    @classmethod
    def initial(cls) -> Self:
        return cls(np.zeros(SLOTS + 1, np.int32))

    def learn(self, text: Scan, cues: Cues) -> None:
        """Counts in place."""
        _count(*_topic_stems(text, cues), self.counts)

    def keywords(self, text: Scan, cues: Cues) -> tuple[Codes, Flags]:
        """Each document's hashes and weights, heaviest first."""
        return _keywords(*_topic_stems(text, cues), self.counts)


def _topic_stems(text: Scan, cues: Cues) -> tuple[Codes, Indices]:
    return words_without(NO_TOPIC | OPINION, text.stems, cues.roles, text.document_bounds)


@compiled
def _distinct(stems: Codes, seen: Vector[Bucket], found: Codes, repeats: Indices) -> int:
    """Lists a document's topic stems, up to the room in `found`. It leaves the table `seen` empty."""
    count = 0
    for stem in stems:
        bucket = seen[probe(seen, signed(stem))]
        if bucket.key:
            repeats[bucket.row] += 1
        elif count < len(found):
            bucket.key, bucket.row, found[count], repeats[count] = stem, count, stem, 1
            count += 1
    for row in range(count - 1, -1, -1):  # the last first, so that no gap hides a key
        seen[probe(seen, signed(found[row]))].key = 0
    return count


@compiled
def _scratch() -> tuple[Any, Codes, Indices]:
    room = _SCRATCH // 2
    return np.zeros(_SCRATCH, BUCKET), np.empty(room, np.uint32), np.empty(room, np.int32)


@compiled
def _count(stems: Codes, bounds: Indices, counts: Indices) -> None:
    table, found, repeats = _scratch()
    for document in range(len(bounds) - 1):
        first, end = bounds[document], bounds[document + 1]
        for stem in found[: _distinct(stems[first:end], table, found, repeats)]:
            counts[stem >> 7 & SLOTS - 1] += 1
        counts[SLOTS] += end > first


@compiled
def _keywords(stems: Codes, bounds: Indices, counts: Indices) -> tuple[Codes, Flags]:
    keys = np.zeros((len(bounds) - 1, KEYWORDS), np.uint32)
    weights = np.zeros((len(bounds) - 1, KEYWORDS), np.uint8)
    table, found, repeats = _scratch()
    best = np.empty(KEYWORDS, np.float32)
    reviews = np.float32(counts[SLOTS] + 10 * RARE)
    for document in range(len(bounds) - 1):
        first, end = bounds[document], bounds[document + 1]
        best[:] = 0
        for word in range(_distinct(stems[first:end], table, found, repeats)):
            seen = counts[found[word] >> 7 & SLOTS - 1]
            rarity = np.log(reviews / np.float32(seen + RARE)) * (seen + 1) / (seen + RARE)
            score = rarity * np.sqrt(np.float32(repeats[word]))
            place = KEYWORDS - 1
            if score > best[place]:
                while place and score > best[place - 1]:
                    best[place], keys[document, place] = best[place - 1], keys[document, place - 1]
                    place -= 1
                best[place], keys[document, place] = score, found[word]
        for place in range(KEYWORDS):
            if keys[document, place]:
                weights[document, place] = max(1, int(255 * best[place] / best[0] + 0.5))
    return keys, weights
