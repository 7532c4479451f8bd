"""A row as it is stored. Most of a row's bytes are zeros, which are left out, much as Cap'n Proto does.

A word of eight bytes becomes a bitmap of those that are not zero, and those bytes. A run of empty words
becomes an empty bitmap and its length. Empty words at the end are dropped.

>>> packed, ends = pack(np.array([[0, 0, 0x0500_0007, 0]], np.uint64), np.array([0]), 0)
>>> packed.tolist()
[0, 2, 9, 7, 5]
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from reviewcore.system.compiled import brief, inner

Words = NDArray[np.uint64]
Bytes = NDArray[np.uint8]

VERSION = 1
WORD_BYTES = 8
PADDING = bytes(WORD_BYTES + 1)  # must follow what is unpacked, since a word is read without branches
_BYTE_BITS, _MOST_IN_BYTE = 8, 255
_signed = cast(Callable[[Any], int], np.int64)  # Numba mixes signed and unsigned numbers as floats


@brief
def pack(rows: Words, slots: NDArray[np.int64], skipped: int) -> tuple[Bytes, NDArray[np.int64]]:
    """The chosen rows without their first `skipped` words, and the byte at which each ends, after a 0."""
    packed = np.empty(len(slots) * rows.shape[1] * (1 + WORD_BYTES) + 1, np.uint8)
    ends, end = np.zeros(len(slots) + 1, np.int64), 0
    for k in range(len(slots)):
        empty = 0
        for column in range(skipped, rows.shape[1]):
            word = _signed(rows[slots[k], column])
            if word == 0:
                empty += 1
                continue
            while empty:
                packed[end], packed[end + 1] = 0, min(empty, _MOST_IN_BYTE)
                end, empty = end + 2, max(0, empty - _MOST_IN_BYTE)
            start, bitmap = end, 0
            end += 1
            for place in range(WORD_BYTES):
                byte = word >> _BYTE_BITS * place & _MOST_IN_BYTE
                packed[end] = byte
                end += byte != 0
                bitmap |= (byte != 0) << place
            packed[start] = bitmap
        ends[k + 1] = end
    return packed[:end], ends


@inner
def unpack(packed: Bytes, source: int, end: int, row: Words, column: int) -> None:
    """Stays within both arrays even for a row of another layout, which is read before that is known."""
    for each in range(len(row)):
        row[each] = 0
    while source < end and column < len(row):
        bitmap, word = _signed(packed[source]), 0
        source += 1
        if bitmap == 0:
            source, column = source + 1, column + _signed(packed[source])
            continue
        for place in range(WORD_BYTES):
            is_stored = bitmap >> place & 1
            word |= _signed(packed[source]) * is_stored << _BYTE_BITS * place
            source += is_stored
        row[column] = word
        column += 1
