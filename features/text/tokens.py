"""Documents as arrays of words and sentences."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from features.text.characters import character_table, entity_table
from features.text.scanner import Codes, Indices, scan_codes

Floats = NDArray[np.float32]
Flags = NDArray[np.uint8]

# Small enough that every stage finds its input in the processor's cache.
CHUNK_CHARACTERS = 200_000


class Scan(NamedTuple):
    letters: Codes  # the normalised words, each followed by a space
    hashes: Codes  # of each word; the same in every model version
    stems: Codes  # likewise, of the word without a plural s
    marks: Flags  # AFTER_PAUSE and NUMBER, of each word
    starts: Indices  # each word's first character in its document
    first_words: Indices  # of each sentence, and then the number of words
    spans: Indices  # each sentence's first character and end, in its document
    first_sentences: Indices  # of each document, and then the number of sentences

    def words(self) -> list[str]:
        return self.letters.tobytes().decode("utf-32-le").split(" ")[:-1]

    @property
    def document_bounds(self) -> Indices:
        """Each document's first word, and then the number of words."""
        return self.first_words[self.first_sentences]


def scan(documents: Sequence[str]) -> Scan:
    # Fixed-width characters make every position a position in the original string.
    text = np.frombuffer("\n".join([*documents, ""]).encode("utf-32-le", "surrogatepass"), np.uint32)
    ends = np.cumsum([len(document) + 1 for document in documents], dtype=np.int64)
    room = len(text) + 1
    letters, hashes, stems = (np.empty(size, np.uint32) for size in (2 * room, room, room))
    marks, starts = np.empty(room, np.uint8), np.empty(room, np.int32)
    sentences, firsts = np.empty((room // 2 + 1, 3), np.int32), np.empty(len(documents) + 1, np.int32)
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
    first = size = 0
    for end, document in enumerate(documents, 1):
        size += len(document) + 1
        if size >= CHUNK_CHARACTERS or end == len(documents):
            yield slice(first, end), scan(documents[first:end])
            first, size = end, 0


def words(text: str) -> list[str]:
    """Normalised words: lower case, without markup, accents, apostrophes, elongation or Arabic articles.

    >>> words("Caf&eacute;'s <b>sooo</b> good")
    ['cafes', 'so', 'good']
    """
    return scan([text]).words()
