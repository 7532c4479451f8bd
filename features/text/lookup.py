"""Finds words by their hashes."""

from typing import Any

import numpy as np

from features.text.arrays import Codes, Indices, signed
from reviewcore.formats.records import Int32, Record, UInt32, Vector, dtype_of
from reviewcore.system.compiled import compiled
from reviewcore.system.hash_table import probe


class Bucket(Record):
    key: UInt32
    row: Int32


BUCKET = dtype_of(Bucket)


class Lookup:
    """Gives a hash its position among the `keys`, none of which is 0, or else the position after the last."""

    def __init__(self, keys: Codes) -> None:
        # Mostly empty, so that a search nearly always ends at its first slot.
        self._buckets: Any = np.zeros(1 << (16 * len(keys) + 16).bit_length() - 1, BUCKET)
        self._buckets["row"] = len(keys)
        _fill(self._buckets, keys)

    def __call__(self, hashes: Codes) -> Indices:
        return _find(self._buckets, hashes)


@compiled
def _fill(buckets: Vector[Bucket], keys: Codes) -> None:
    for row in range(len(keys) - 1, -1, -1):  # so that a repeated key has its first row
        bucket = buckets[probe(buckets, signed(keys[row]))]
        bucket.key, bucket.row = keys[row], row


@compiled
def _find(buckets: Vector[Bucket], hashes: Codes) -> Indices:
    rows = np.empty(len(hashes), np.int32)
    for at in range(len(hashes)):
        rows[at] = buckets[probe(buckets, signed(hashes[at]))].row
    return rows
