"""Finds words by their hashes."""

import numpy as np

from features.text.scanner import Codes, Indices
from reviewcore.compiled import compiled


class Lookup:
    """Gives each of the distinct `keys` its position, and any other hash the position after the last."""

    def __init__(self, keys: Codes) -> None:
        self._missing = len(keys)
        # Mostly empty, so that a search nearly always ends at its first slot.
        self._slots = np.zeros((1 << (8 * len(keys) + 8).bit_length() - 1, 2), np.uint32)
        _fill(self._slots, keys)

    def __call__(self, hashes: Codes) -> Indices:
        return _find(self._slots, hashes, self._missing)


@compiled
def _fill(slots: Codes, keys: Codes) -> None:
    mask = len(slots) - 1
    for row, key in enumerate(keys):
        slot = key >> 7 & mask
        while slots[slot, 0]:
            slot = slot + 1 & mask
        slots[slot, 0], slots[slot, 1] = key, row


@compiled
def _find(slots: Codes, hashes: Codes, missing: int) -> Indices:
    mask = len(slots) - 1
    rows = np.empty(len(hashes), np.int32)
    for at in range(len(hashes)):
        key = hashes[at]
        slot = key >> 7 & mask
        while (slots[slot, 0] != key) & (slots[slot, 0] != 0):
            slot = slot + 1 & mask
        rows[at] = slots[slot, 1] if slots[slot, 0] else missing
    return rows
