"""The index in memory. A name is read when it is first asked for, and later only its changed blocks are."""

from collections.abc import Hashable
from itertools import islice

import numpy as np

from reviewcore.state.state import State
from reviewcore.state.table import Keys
from reviewcore.system.compiled import compiled
from trainers.index import postings
from trainers.index.bitmaps import WORD_ITEMS, Bitmap
from trainers.index.postings import BLOCK_ITEMS, Codes, Offsets

_BLOCK_WORDS = BLOCK_ITEMS // WORD_ITEMS
_BLOCKS_A_READ = 64
_MOST_NAMES = 256
_MOST_BITMAPS = 512  # of all names together; at a million items they take 64 MB


@compiled
def _mark(
    bitmap: Bitmap,
    blocks: Keys,
    starts: Keys,
    ends: Keys,
    codes: Codes,
    offsets: Offsets,
    low: int,
    high: int,
) -> None:
    """Within those blocks, sets the bits of just the items that have a code from `low` to `high`."""
    for block in blocks:
        for word in range(block * _BLOCK_WORDS, (block + 1) * _BLOCK_WORDS):
            bitmap[word] = 0
        at, beyond = starts[block], ends[block]
        while at < beyond:
            middle = (at + beyond) // 2
            at, beyond = (middle + 1, beyond) if codes[middle] < low else (at, middle)
        while at < ends[block] and codes[at] <= high:
            number = block * BLOCK_ITEMS + offsets[at]
            bitmap[number // WORD_ITEMS] |= 1 << (number % WORD_ITEMS)
            at += 1


class _Postings:
    """One name's blocks, one after another in two arrays. A changed block is added at their end."""

    def __init__(self, name: str) -> None:
        self._directory = postings.directory_cell(name)
        self.checked: Hashable = None  # the catalogue's version when the directory was last read
        self._checksums: dict[int, int] = {}
        self._codes, self._offsets, self._used = np.zeros(0, np.int64), np.zeros(0, np.uint16), 0
        self._starts, self._ends, self._changed_at = np.zeros((3, 0), np.int64)
        self._changes = 0

    def catch_up(self, state: State, blocks: int) -> None:
        if blocks > len(self._starts):
            known = np.array([self._starts, self._ends, self._changed_at])
            self._starts, self._ends, self._changed_at = np.pad(known, ((0, 0), (0, blocks - known.shape[1])))
        listed = postings.read_directory(*state.read([self._directory]))
        changed = {block for block, _ in listed.items() ^ self._checksums.items()}
        stale = (block for block in sorted(changed) if block < len(self._starts))
        while some := list(islice(stale, _BLOCKS_A_READ)):
            cells = [postings.block_cell(self._directory, block) for block in some]
            for block, stored in zip(some, state.read(cells), strict=True):
                self._replace(block, stored or b"")

    def mark(self, bitmap: Bitmap, marked_at: int, low: int, high: int) -> tuple[Bitmap, int]:
        """Brings a bitmap up to date, and gives the moment to pass with it next time."""
        if lacking := len(self._starts) * _BLOCK_WORDS - len(bitmap):
            bitmap = np.concatenate([bitmap, np.zeros(lacking, np.int64)])
        if marked_at != self._changes:
            blocks = np.flatnonzero(self._changed_at > marked_at)
            _mark(bitmap, blocks, self._starts, self._ends, self._codes, self._offsets, low, high)
        return bitmap, self._changes

    def _replace(self, block: int, stored: bytes) -> None:
        codes, offsets = postings.read_block(stored)
        if self._used + len(codes) > len(self._codes):
            self._compact(len(codes))
        start, self._used = self._used, self._used + len(codes)
        self._codes[start : self._used], self._offsets[start : self._used] = codes, offsets
        self._changes += 1
        self._starts[block], self._ends[block], self._changed_at[block] = start, self._used, self._changes
        self._checksums[block] = postings.checksum(stored)
        if not stored:
            del self._checksums[block]

    def _compact(self, needed: int) -> None:
        """Drops the blocks that were replaced, and leaves as much room again."""
        sizes = self._ends - self._starts
        spans = [slice(*span) for span in zip(self._starts.tolist(), self._ends.tolist(), strict=True)]
        self._used = int(sizes.sum())
        room = np.zeros(self._used + 2 * needed, np.uint16)
        self._codes = np.concatenate([*(self._codes[span] for span in spans), room])
        self._offsets = np.concatenate([*(self._offsets[span] for span in spans), room])
        self._ends = np.cumsum(sizes)
        self._starts = self._ends - sizes


class IndexReader:
    def __init__(self, state: State) -> None:
        self._state = state
        self._names: dict[str, _Postings] = {}
        self._bitmaps: dict[tuple[str, int, int], tuple[Bitmap, int]] = {}  # the latest used comes last

    def having(self, name: str, low: int, high: int, items: int, version: Hashable) -> Bitmap:
        """The items with a code from `low` to `high` under the name. The caller must not change it.

        It covers at least `items` numbers. `version` must differ whenever the catalogue may have changed.
        """
        if name not in self._names:
            if len(self._names) == _MOST_NAMES:
                self._names, self._bitmaps = {}, {}
            self._names[name] = _Postings(name)
        of_name, asked = self._names[name], (name, low, high)
        if of_name.checked != version:
            of_name.catch_up(self._state, items // BLOCK_ITEMS + 1)
            of_name.checked = version
        known = self._bitmaps.pop(asked, None) or (np.zeros(0, np.int64), 0)
        bitmap, _ = self._bitmaps[asked] = of_name.mark(*known, low, high)
        if len(self._bitmaps) > _MOST_BITMAPS:
            del self._bitmaps[next(iter(self._bitmaps))]
        return bitmap

    @staticmethod
    def warm_up() -> None:
        _Postings("").mark(np.zeros(0, np.int64), -1, 0, 0)
