"""Numbers 64-bit keys in the order of their coming, in 12 bytes a key and without a Python object for any."""

import numpy as np
from numpy.typing import NDArray

Keys = NDArray[np.int64]
Numbers = NDArray[np.int32]


class Numbering:
    """Sorted runs that halve in size, as in a log-structured merge tree.

    >>> numbering = Numbering()
    >>> numbering.add(np.array([70, 30, 70])).tolist(), numbering.find(np.array([30, 5])).tolist()
    ([0, 1, 0], [1, -1])
    """

    def __init__(self) -> None:
        self._runs: list[tuple[Keys, Numbers]] = []
        self.count = 0

    def find(self, keys: Keys) -> Numbers:
        """-1 for a key that has none."""
        numbers = np.full(len(keys), -1, np.int32)
        for known, theirs in self._runs:
            places = np.searchsorted(known, keys).clip(max=len(known) - 1)
            np.copyto(numbers, theirs[places], where=known[places] == keys)
        return numbers

    def add(self, keys: Keys) -> Numbers:
        distinct, first, places = np.unique(keys, return_index=True, return_inverse=True)
        numbers = self.find(distinct)
        new = np.flatnonzero(numbers < 0)
        if len(new):
            numbers[new[np.argsort(first[new])]] = self.count + np.arange(len(new))
            self.count += len(new)
            self._push(distinct[new], numbers[new])
        return numbers[places]

    def _push(self, keys: Keys, numbers: Numbers) -> None:
        while self._runs and len(self._runs[-1][0]) <= 2 * len(keys):
            older, theirs = self._runs.pop()
            places = np.searchsorted(older, keys)
            keys, numbers = np.insert(older, places, keys), np.insert(theirs, places, numbers)
        self._runs.append((keys, numbers))
