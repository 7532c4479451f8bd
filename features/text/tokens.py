"""Documents as arrays of words and sentences."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from features.text.arrays import Codes, Flags, Indices, Places
from features.text.characters import character_table, entity_table
from features.text.scanner import scan_codes

# Small enough that every stage finds its input in the processor's cache.
CHUNK_CHARACTERS = 200_000


class Scan(NamedTuple):
    letters: Codes  # the normalised words, each followed by a space
    hashes: Codes  # of each word; the same in every model version
    stems: Codes  # likewise, of the word without a plural s, or without its Arabic affixes
    marks: Flags  # AFTER_PAUSE, NUMBER and CAPITAL, of each word
    starts: Indices  # each word's first character, in its document
    first_words: Indices  # of each sentence, and then the number of words
    spans: Indices  # each sentence's first character and end, in its document
    first_sentences: Indices  # of each document, and then the number of sentences

    def words(self) -> list[str]:
        return self.letters.tobytes().decode("utf-32-le").split(" ")[:-1]

    def words_at(self, places: Places) -> list[str]:
        spaces = np.concatenate([[-1], np.flatnonzero(self.letters == ord(" "))])
        spelled = self.letters.tobytes().decode("utf-32-le")
        return [spelled[start + 1 : end] for start, end in spaces[np.add.outer(places, [0, 1])].tolist()]

    @property
    def document_bounds(self) -> Indices:
        """Each document's first word, and then the number of words."""
        return self.first_words[self.first_sentences]

    @property
    def sentence_owners(self) -> Indices:
        """Each sentence's document."""
        return owners_of(self.first_sentences)

    @property
    def owners(self) -> Indices:
        """Each word's document."""
        return owners_of(self.document_bounds)


def owners_of(bounds: Indices) -> Indices:
    """The run that each element lies in.

    >>> owners_of(np.array([0, 2, 2, 3])).tolist()
    [0, 0, 2]
    """
    return np.repeat(np.arange(len(bounds) - 1, dtype=np.int32), np.diff(bounds))


def scan(documents: Sequence[str]) -> Scan:
    # Fixed-width characters make every position a position in the original string.
    text = np.frombuffer("\n".join([*documents, ""]).encode("utf-32-le", "surrogatepass"), np.uint32)
    ends = np.cumsum(np.fromiter(map(len, documents), np.int64) + 1)
    room = len(text) + 1
    letters, hashes, stems = (np.empty(size, np.uint32) for size in (2 * room, room, room))
    marks, starts = np.empty(room, np.uint8), np.empty(room, np.int32)
    sentences, firsts = np.empty((room, 3), np.int32), np.empty(len(documents) + 1, np.int32)
    written, count = scan_codes(
        text,
        ends,
        character_table(),
        entity_table(),
        letters,
        hashes,
        stems,
        marks,
        starts,
        sentences,
        firsts,
    )
    return Scan(
        letters[:written],
        hashes[:count],
        stems[:count],
        marks[:count],
        starts[:count],
        sentences[: firsts[-1] + 1, 0].copy(),
        sentences[: firsts[-1], 1:].copy(),
        firsts,
    )


def scans(documents: Sequence[str]) -> Iterator[tuple[slice, Scan]]:
    """Scans a piece at a time, so that memory does not grow with the number of documents."""
    first, offsets = 0, list(accumulate(map(len, documents), initial=0))
    while first < len(documents):
        end = min(bisect_left(offsets, offsets[first] + CHUNK_CHARACTERS), len(documents))
        yield slice(first, end), scan(documents[first:end])
        first = end


def words(text: str) -> list[str]:
    """Normalised words: lower case, without markup, accents, apostrophes, elongation or Arabic articles.

    >>> words("Caf&eacute;'s <b>sooo</b> good")
    ['cafes', 'so', 'good']
    """
    return scan([text]).words()
