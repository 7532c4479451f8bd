"""What an item's catalogue entry means to the text encoder, as 256 bits that the trainer sends."""

import math
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from reviewcore.contract.events import Directive
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Int64, Record, Vector
from reviewcore.state.state import Rows
from reviewcore.state.table import Keys
from reviewcore.system.compiled import compiled, count_bits, inner
from trainers.pipeline.component import Component, getter, part_in
from trainers.pipeline.rows import ItemRow
from trainers.pipeline.top_lists import LIST_LENGTH, family_of, list_key
from trainers.profiles.arrivals import RING_ITEMS, Arrival, ArrivalCounts

WORDS = 4
BITS = 64 * WORDS
_FAMILY = family_of("meanings")


class Meaning(Record):
    words: Annotated[Vector[Int64], WORDS]  # all 0 until it is sent


class Encoded(Struct):
    """The body of a directive."""

    encoder: str
    through: int  # the sequence of the last item event that it covers
    items: list[str]
    bits: bytes


meaning_of = getter(ItemRow, Meaning)


def bits_of(vectors: NDArray[np.float32]) -> bytes:
    """RandomState, unlike a Generator, gives the same planes in every release of NumPy."""
    planes = np.random.RandomState(0).standard_normal((vectors.shape[1], BITS))
    return np.packbits(vectors @ planes > 0, axis=1).tobytes()


@inner
def cosine(first: Meaning, second: Meaning) -> float:
    """0 where either has none."""
    differing = 0
    for n in range(WORDS):
        differing += count_bits(first.words[n] ^ second.words[n])
    return math.cos(math.pi * differing / BITS) if first.words[0] and second.words[0] else 0.0


@inner
def ring_words_key(position: int, word: int) -> int:
    """A list whose `items` hold one word of the meaning of each item in a list of the ring of arrivals."""
    return list_key(_FAMILY, word, position % RING_ITEMS // LIST_LENGTH)


@compiled
def _ring_words_keys(positions: Keys) -> Keys:
    keys = np.empty(len(positions) * WORDS, np.int64)
    for n in range(len(keys)):
        keys[n] = ring_words_key(positions[n // WORDS], n % WORDS)
    return keys


class Meanings(Component):
    """SimHash (Charikar 2002): each bit says on which side of a random plane the encoder's vector lies.

    cosine ≈ cos(π · share of the bits that differ)
    """

    name = "meanings"
    parts = {ItemRow: Meaning}

    def obey(self, directive: Directive) -> None:
        state, encoded = self.state, msgspec.json.decode(directive.body, type=Encoded)
        words = np.frombuffer(encoded.bits, "<i8").reshape(-1, WORDS)
        (slots,) = state.load(Rows(state.items, np.array([id_key(item) for item in encoded.items], np.int64)))
        part_in(state.items.rows, Meaning)["words"][slots] = words
        state.items.mark_changed(slots)
        positions = part_in(state.items.rows, Arrival)["position"][slots] - 1
        in_ring = positions >= max(part_in(state.model, ArrivalCounts)["count"].item() - RING_ITEMS, 0)
        (lists,) = state.load(Rows(state.lists, _ring_words_keys(positions[in_ring])))
        state.lists.rows["items"][lists, positions[in_ring].repeat(WORDS) % LIST_LENGTH] = words[
            in_ring
        ].ravel()
        state.lists.mark_changed(lists)
