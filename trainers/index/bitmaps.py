"""Sets of items, as one bit for each item's number."""

import numpy as np
from numpy.typing import NDArray

from reviewcore.state.table import Keys
from reviewcore.system.compiled import compiled

Bitmap = NDArray[np.int64]
Flags = NDArray[np.bool_]
WORD_ITEMS = 64
ALL_SET = -1


@compiled
def are_set(bitmap: Bitmap, numbers: Keys) -> Flags:
    """A number outside the bitmap is not."""
    found = np.zeros(len(numbers), np.bool_)
    for n in range(len(numbers)):
        if 0 <= numbers[n] < len(bitmap) * WORD_ITEMS:
            found[n] = bitmap[numbers[n] // WORD_ITEMS] >> (numbers[n] % WORD_ITEMS) & 1
    return found


def clear_bits(bitmap: Bitmap, numbers: Keys) -> None:
    np.bitwise_and.at(bitmap, numbers // WORD_ITEMS, ~(1 << numbers % WORD_ITEMS))
