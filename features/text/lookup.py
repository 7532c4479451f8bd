"""Finds words by their hashes."""

import numpy as np

from features.text.arrays import Codes, Indices
from reviewcore.system.compiled import compiled


class Lookup:
    """Gives a hash its position among the `keys`, none of which is 0, or else the position after the last."""

    def __init__(self, keys: Codes) -> None:
        # Mostly empty, so that a search nearly always ends at its first slot.
        self._slots = np.zeros((1 << (16 * len(keys) + 16).bit_length() - 1, 2), np.uint32)
        self._slots[:, 1] = len(keys)
        _fill(self._slots, keys)

    def __call__(self, hashes: Codes) -> Indices:
        return _find(self._slots, hashes)


@compiled
def _fill(slots: Codes, keys: Codes) -> None:
    mask = len(slots) - 1
    for row, key in enumerate(keys):
        slot = key >> 7 & mask
        while slots[slot, 0]:
            slot = slot + 1 & mask
        slots[slot, 0], slots[slot, 1] = key, row


@compiled
def _find(slots: Codes, hashes: Codes) -> Indices:
    mask = len(slots) - 1
    rows = np.empty(len(hashes), np.int32)
    for at in range(len(hashes)):
        key = hashes[at]
        slot = key >> 7 & mask
        while min(slots[slot, 0] ^ key, slots[slot, 0]):
            slot = slot + 1 & mask
        rows[at] = slots[slot, 1]
    return rows
