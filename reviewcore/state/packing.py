"""A row as it is stored. Most of a row is zeros, which are left out.

A row is up to 32 groups of 32 words. It is stored as a bitmap of the groups that hold anything, and for each
of those a bitmap of its words that are not zero, and those words.
"""

import numpy as np
from numpy.typing import NDArray

from reviewcore.system.compiled import compiled, inner

Words = NDArray[np.uint32]

WORD_BYTES, WORD_BITS = 4, 32
MOST_WORDS = WORD_BITS * WORD_BITS


@compiled
def pack(rows: Words, slots: NDArray[np.int64], skipped: int) -> tuple[Words, NDArray[np.int64]]:
    """The chosen rows without their first `skipped` words, and the byte at which each ends, after a 0."""
    width = rows.shape[1] - skipped
    groups = (width + WORD_BITS - 1) // WORD_BITS
    packed = np.empty(len(slots) * (1 + groups + width) + 1, np.uint32)
    ends = np.zeros(len(slots) + 1, np.int64)
    start = 0
    for k in range(len(slots)):
        end, filled = start + 1, 0
        for group in range(groups):
            bitmap, bits = end, 0
            end += 1
            for bit in range(min(WORD_BITS, width - WORD_BITS * group)):
                word = rows[slots[k], skipped + WORD_BITS * group + bit]
                packed[end] = word
                end += word != 0
                bits |= (word != 0) << bit
            packed[bitmap] = bits
            end -= bits == 0
            filled |= (bits != 0) << group
        packed[start] = filled
        start = end if filled else start
        ends[k + 1] = WORD_BYTES * start
    return packed[:start], ends


@inner
def unpack(packed: Words, row: Words, skipped: int) -> None:
    """Stays within both arrays even for a row of another layout, which is read before that is known."""
    for column in range(len(row)):
        row[column] = 0
    source = 1
    for group in range(WORD_BITS):
        if source < len(packed) and packed[0] >> group & 1:
            bits, column = packed[source], skipped + WORD_BITS * group
            source += 1
            while bits and column < len(row) and source < len(packed):
                if bits & 1:
                    row[column] = packed[source]
                    source += 1
                bits >>= 1
                column += 1
