"""The scratch space of one list: every item that the retrievers met, and the candidates among them."""

from typing import Annotated

import numpy as np

from reviewcore.formats.records import (
    Bool,
    Float32,
    Float64,
    Int16,
    Int32,
    Int64,
    Record,
    UInt8,
    Vector,
)
from reviewcore.system.compiled import brief, inner, monomorphic
from reviewcore.system.hash_table import probe
from reviewcore.system.top_k import best_positions

MOST_CANDIDATES = 1040  # not a power of two, at which the columns of features would evict each other
NO_ENTRY = 0  # takes what is written about an item that has none

# One number for each candidate.
Column = Annotated[Vector[Float32], MOST_CANDIDATES]

# Strengths are sorted only into bins, by the top bits of their float, which are its logarithm: eight bins
# for each doubling, from 1/128 up.
_BINS, _BIN_SHIFT = 128, 20
_FIRST_BIN = int(np.float32(1 / 128).view(np.int32)) >> _BIN_SHIFT


class Entry(Record):
    """An item that a retriever met. Components add parts to it for their evidence."""

    item: Int64
    strength: Float32  # set by the retriever at work, for `offer_strongest`
    bucket: Int32
    next_in_bin: Int16
    sources: Int16  # a bit for each retriever that proposed it
    closed: Bool  # it is a candidate already, or must not become one


class Bucket(Record):
    key: Int64
    entry: Int64


class Candidate(Record):
    item: Int64
    score: Float64  # as callers see it
    source: Int32  # the number of the retriever that offered it
    maybe_seen: Bool  # the user may have reviewed or bought it
    slot: Int32  # of its row
    entry: Int32
    strength: Float32  # with which it was offered


class Taken(Record):
    """Candidates as columns, which Python reads much faster than records."""

    positions: Annotated[Vector[Int64], MOST_CANDIDATES]
    items: Annotated[Vector[Int64], MOST_CANDIDATES]
    scores: Annotated[Vector[Float64], MOST_CANDIDATES]
    sources: Annotated[Vector[Int32], MOST_CANDIDATES]
    maybe_seen: Annotated[Vector[UInt8], MOST_CANDIDATES]


class Pool(Record):
    """The schema sizes `entries` and `buckets` for what the retrievers say that they may meet."""

    size: Int64  # the number of the last entry
    count: Int64  # of candidates
    source: Int64  # the retriever at work
    is_first_round: Bool  # of the list; later ones only fill its page
    bins: Annotated[Vector[Int16], _BINS]
    candidates: Annotated[Vector[Candidate], MOST_CANDIDATES]
    logits: Column  # what the candidates are ordered by
    taken: Taken
    buckets: Vector[Bucket]
    entries: Vector[Entry]
    blank: Entry


@inner
def clear(pool: Pool) -> None:
    for number in range(NO_ENTRY + 1, pool.size + 1):
        bucket = pool.buckets[pool.entries[number].bucket]
        bucket.key, bucket.entry = 0, NO_ENTRY
    pool.size = pool.count = 0
    pool.entries[NO_ENTRY].closed = True


@inner
def look_up(pool: Pool, item: int) -> Entry:
    """The item's entry, or one that no one reads."""
    return pool.entries[pool.buckets[probe(pool.buckets, item)].entry]


@inner
def enter(pool: Pool, item: int) -> int:
    """The number of the item's entry, which is made if need be and if there is room."""
    position = probe(pool.buckets, item)
    bucket = pool.buckets[position]
    if bucket.key == 0 and pool.size + 1 < len(pool.entries):
        pool.size += 1
        bucket.key, bucket.entry = item, pool.size
        pool.entries[pool.size] = pool.blank
        pool.entries[pool.size].item, pool.entries[pool.size].bucket = item, position
    return bucket.entry


@inner
def offer(pool: Pool, number: int) -> None:
    """Makes the entry a candidate, unless it is closed."""
    entry = pool.entries[number]
    entry.sources |= 1 << pool.source
    if not entry.closed and pool.count < MOST_CANDIDATES:
        candidate = pool.candidates[pool.count]
        candidate.item, candidate.entry, candidate.strength = entry.item, number, entry.strength
        candidate.source, entry.closed = pool.source, True
        pool.count += 1


@inner
def offer_strongest(pool: Pool, most: int) -> None:
    """Strongest first. It leaves every strength at zero for the next retriever."""
    for b in range(_BINS):
        pool.bins[b] = NO_ENTRY
    for number in range(pool.size, NO_ENTRY, -1):
        entry = pool.entries[number]
        entry.sources |= int(entry.strength > 0 and entry.closed) << pool.source
        if entry.strength > 0 and not entry.closed:
            bits = int(np.float32(entry.strength).view(np.int32))
            b = min(_BINS - 1, max(0, (bits >> _BIN_SHIFT) - _FIRST_BIN))
            entry.next_in_bin, pool.bins[b] = pool.bins[b], number
    stop = pool.count + most
    for b in range(_BINS - 1, -1, -1):
        number = pool.bins[b]
        while number != NO_ENTRY and pool.count < stop:
            offer(pool, number)
            number = pool.entries[number].next_in_bin
    for number in range(pool.size + 1):
        pool.entries[number].strength = 0


@monomorphic
@brief
def take_best(pools: Vector[Pool], most: int) -> int:
    """Puts the best candidates that were not taken before in `taken`, in order, and gives their number."""
    pool = pools[0]
    taken = pool.taken
    length = best_positions(pool.logits, pool.count, most, taken.positions)
    for place in range(length):
        candidate, pool.logits[taken.positions[place]] = pool.candidates[taken.positions[place]], -np.inf
        taken.items[place], taken.scores[place] = candidate.item, candidate.score
        taken.sources[place], taken.maybe_seen[place] = candidate.source, candidate.maybe_seen
    return length
