"""A review's most telling topic words, by TF-IDF."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from features.text.arrays import Codes, Flags, Indices
from features.text.lexicon import NO_TOPIC, OPINION, Cues, words_without
from features.text.tokens import Scan
from reviewcore.formats.facts import KEYWORDS
from reviewcore.system.compiled import compiled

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
def _distinct(stems: Codes, places: NDArray[np.int16], found: Codes, repeats: Indices) -> int:
    """Lists a document's topic stems, up to the room in `found`. `places` is a scratch hash table."""
    count = 0
    for stem in stems:
        slot = stem >> 7 & _SCRATCH - 1
        while places[slot] >= 0 and found[places[slot]] != stem:
            slot = slot + 1 & _SCRATCH - 1
        if places[slot] >= 0:
            repeats[places[slot]] += 1
        elif count < len(found):
            places[slot], found[count], repeats[count] = count, stem, 1
            count += 1
    places[:] = -1
    return count


@compiled
def _scratch() -> tuple[NDArray[np.int16], Codes, Indices]:
    room = _SCRATCH // 2
    return np.full(_SCRATCH, -1, np.int16), np.empty(room, np.uint32), np.empty(room, np.int32)


@compiled
def _count(stems: Codes, bounds: Indices, counts: Indices) -> None:
    places, found, repeats = _scratch()
    for document in range(len(bounds) - 1):
        first, end = bounds[document], bounds[document + 1]
        for stem in found[: _distinct(stems[first:end], places, found, repeats)]:
            counts[stem >> 7 & SLOTS - 1] += 1
        counts[SLOTS] += end > first


@compiled
def _keywords(stems: Codes, bounds: Indices, counts: Indices) -> tuple[Codes, Flags]:
    keys = np.zeros((len(bounds) - 1, KEYWORDS), np.uint32)
    weights = np.zeros((len(bounds) - 1, KEYWORDS), np.uint8)
    places, found, repeats = _scratch()
    best = np.empty(KEYWORDS, np.float32)
    reviews = np.float32(counts[SLOTS] + 10 * RARE)
    for document in range(len(bounds) - 1):
        first, end = bounds[document], bounds[document + 1]
        best[:] = 0
        for word in range(_distinct(stems[first:end], places, found, repeats)):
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
