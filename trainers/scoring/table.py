"""A cache of stored rows that compiled code can search."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.facts import Records
from reviewcore.state.rows import HEADER, HEADER_WORDS, Row
from reviewcore.system.compiled import compiled, inner

Keys = NDArray[np.int64]
Words = NDArray[np.uint32]

_FIRST_CAPACITY = 1024
_MOST_WANTED = 1 << 15
_KEY, _HOME, _DIRTY = range(len(HEADER))


class Cached(NamedTuple):
    """A table as compiled code sees it."""

    rows: Records
    places: Keys  # open addressing: each place holds a key and its slot, inverted if the row is stale
    wanted: Keys  # a count, then the keys that were looked for in vain
    changed: Keys  # a count, then the slots of the dirty rows


@inner
def _place(places: Keys, key: int) -> int:
    mask = len(places) - 1
    place = (key ^ (key >> 29)) & mask
    while places[place, 0] != key and places[place, 0] != 0:
        place = (place + 1) & mask
    return place


@inner
def find(table: Cached, key: int) -> int:
    """The row's slot. Where it is not in memory: -1, and the key is noted for Table.take_wanted."""
    place = _place(table.places, key)
    slot: int = table.places[place, 1]
    if table.places[place, 0] == key and slot >= 0:
        return slot
    if table.wanted[0] + 1 < len(table.wanted):
        table.wanted[0] += 1
        table.wanted[table.wanted[0]] = key
    return -1


@inner
def change(table: Cached, slot: int) -> Row:
    """The row, marked to be stored at the next commit."""
    row = table.rows[slot]
    if not row.dirty:
        row.dirty = 1
        table.changed[0] += 1
        table.changed[table.changed[0]] = slot
    return row


@compiled
def _slots(places: Keys, keys: Keys) -> Keys:
    slots = np.empty(len(keys), np.int64)
    for k in range(len(keys)):
        place = _place(places, keys[k])
        slots[k] = places[place, 1]
    return slots


@compiled
def _lacking(places: Keys, keys: Keys, homes: Keys) -> tuple[Keys, Keys]:
    lacking, their_homes = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    count = 0
    for k in range(len(keys)):
        place = _place(places, keys[k])
        if places[place, 0] == 0 or places[place, 1] < 0:
            lacking[count], their_homes[count] = keys[k], homes[k]
            count += 1
    return lacking[:count], their_homes[:count]


@compiled
def _invalidate(places: Keys, keys: Keys) -> Keys:
    cached, count = np.empty(len(keys), np.int64), 0
    for key in keys:
        place = _place(places, key)
        if places[place, 0] and places[place, 1] >= 0:
            places[place, 1], cached[count] = ~places[place, 1], key
            count += 1
    return cached[:count]


@compiled
def _copy_places(old: Keys, places: Keys) -> None:
    for n in range(len(old)):
        if old[n, 0]:
            place = _place(places, old[n, 0])
            places[place, 0], places[place, 1] = old[n, 0], old[n, 1]


@compiled
def _pack(words: Words, slots: Keys) -> tuple[Words, Keys]:
    """Most of a row is zeros, which are left out.

    A row is up to 32 groups of 32 words. It is stored as a bitmap of the groups that hold anything, and for
    each of those a bitmap of its words that are not zero, and those words.
    """
    width = words.shape[1] - HEADER_WORDS
    groups = (width + 31) // 32
    packed = np.empty(len(slots) * (1 + groups + width) + 1, np.uint32)
    ends = np.zeros(len(slots) + 1, np.int64)
    start = 0
    for k in range(len(slots)):
        end, filled = start + 1, 0
        for group in range(groups):
            bitmap, bits = end, 0
            end += 1
            for bit in range(min(32, width - 32 * group)):
                word = words[slots[k], HEADER_WORDS + 32 * group + bit]
                packed[end] = word
                end += word != 0
                bits |= (word != 0) << bit
            packed[bitmap] = bits
            end -= bits == 0
            filled |= (bits != 0) << group
        packed[start] = filled
        start = end if filled else start
        ends[k + 1] = 4 * start
    return packed[:start], ends


@inner
def _unpack(row: Words, packed: Words) -> None:
    for column in range(len(row)):
        row[column] = 0
    source = 1
    for group in range(32 if len(packed) else 0):
        if packed[0] >> group & 1:
            bits, column = packed[source], HEADER_WORDS + 32 * group
            source += 1
            while bits:
                if bits & 1:
                    row[column] = packed[source]
                    source += 1
                bits >>= 1
                column += 1


@compiled
def _put(
    places: Keys, words: Words, headers: Keys, size: int, keys: Keys, homes: Keys, packed: Words, ends: Keys
) -> int:
    for k in range(len(keys)):
        place = _place(places, keys[k])
        if places[place, 0] == 0:
            places[place, 0], places[place, 1] = keys[k], size
            size += 1
        slot = places[place, 1] = max(places[place, 1], ~places[place, 1])
        _unpack(words[slot], packed[ends[k] // 4 : ends[k + 1] // 4])
        headers[slot, _KEY], headers[slot, _HOME] = keys[k], homes[k]
    return size


class Table:
    """Rows of one layout. A row that the store lacks is cached as zeros.

    A slot is good until `clear`, but `rows` is a new array whenever the table has grown.
    """

    cached: Cached

    def __init__(self, layout: np.dtype[Any], prefix: bytes, field: bytes | None, room: int = 0) -> None:
        """Without a `field`, a row's own key names its cell.

        Address space for `room` rows is set aside, since moving them all to grow would pause an answer.
        A table with no room is volatile: its rows are fetched at every use.
        """
        assert layout.itemsize // 4 - HEADER_WORDS <= 32 * 32, "too wide to pack"
        self.volatile = not room
        self._layout, self._prefix, self._field = layout, prefix, field
        self._wanted = np.zeros(_MOST_WANTED, np.int64)
        self._changed = np.zeros(1, np.int64)
        self._words = np.zeros((0, layout.itemsize // 4), np.uint32)
        self._places = np.zeros((2 * _FIRST_CAPACITY, 2), np.int64)
        self.size = 0
        self._reserve(room + _FIRST_CAPACITY)
        _copy_places(self._places[:0], self._places)  # compiles it now, and not during an answer

    def clear(self) -> None:
        """Keeps the memory, as fresh pages are slow to get."""
        self._places[:] = self.size = self._wanted[0] = self._changed[0] = 0

    def slots(self, keys: Keys) -> Keys:
        """For rows that are in the cache."""
        return _slots(self._places, keys)

    def lacking(self, keys: Keys, homes: Keys) -> tuple[Keys, Keys]:
        """The keys and homes of the rows that must be fetched."""
        return (keys, homes) if self.volatile else _lacking(self._places, keys, homes)

    def take_wanted(self) -> Keys:
        count, self._wanted[0] = self._wanted[0], 0
        return np.unique(self._wanted[1 : count + 1]) if count else self._wanted[:0]

    def stored_keys(self, homes: Keys) -> list[bytes]:
        return [self._prefix + home for home in homes.view("V8").tolist()]

    def stored_fields(self, keys: Keys) -> list[bytes]:
        return [self._field] * len(keys) if self._field else keys.view("V8").tolist()

    def put(self, keys: Keys, homes: Keys, values: Sequence[bytes | None]) -> None:
        needed = self.size + len(keys)
        if needed > len(self.rows):
            self._reserve(needed + needed // 2)
        if 2 * needed > len(self._places):
            old, self._places = self._places, np.zeros((2 << needed.bit_length(), 2), np.int64)
            _copy_places(old, self._places)
            self.cached = self.cached._replace(places=self._places)
        found = [value or b"" for value in values]
        packed = np.frombuffer(b"".join(found), np.uint32)
        ends = np.array([0, *accumulate(map(len, found))])
        self.size = _put(self._places, self._words, self._headers, self.size, keys, homes, packed, ends)

    def invalidate(self, keys: Keys) -> Keys:
        """Gives those that were fresh in the cache."""
        return _invalidate(self._places, keys)

    def mark_changed(self, slots: Keys) -> None:
        fresh = np.unique(slots[self._headers[slots, _DIRTY] == 0])
        self._headers[fresh, _DIRTY] = 1
        count = self._changed[0]
        self._changed[count + 1 : count + 1 + len(fresh)] = fresh
        self._changed[0] += len(fresh)

    def wipe(self, slots: Keys) -> None:
        """Empties the rows, which deletes their cells at the next commit."""
        self._words[slots, HEADER_WORDS:] = 0
        self.mark_changed(slots)

    def take_changed(self) -> tuple[Keys, Keys, list[bytes]]:
        """The keys, homes and packed values of the rows that changed since the last call."""
        slots = self._changed[1 : self._changed[0] + 1]
        self._changed[0] = self._headers[slots, _DIRTY] = 0
        packed, ends = _pack(self._words, slots)
        whole = packed.tobytes()
        values = [whole[start:end] for start, end in pairwise(ends.tolist())]
        return self._headers[slots, _KEY], self._headers[slots, _HOME], values

    def _reserve(self, capacity: int) -> None:
        words = np.zeros((capacity, self._words.shape[1]), np.uint32)
        words[: self.size] = self._words[: self.size]
        self._words, self._headers = words, words.view(np.int64)
        self._changed = np.pad(self._changed, (0, capacity + 1 - len(self._changed)))
        self.rows: Records = words.view(self._layout)[:, 0]
        self.cached = Cached(self.rows, self._places, self._wanted, self._changed)
