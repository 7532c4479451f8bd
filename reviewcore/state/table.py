"""A cache of stored rows that compiled code can search."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.records import Int64, Record, Records, Vector, dtype_of
from reviewcore.state.packing import PADDING, WORD_BYTES, Bytes, Words, pack, unpack
from reviewcore.system.compiled import brief, compiled, inner, prefetch
from reviewcore.system.hash_table import first_position, probe

Keys = NDArray[np.int64]

MISSING = -1  # in place of a slot
_FIRST_CAPACITY = 1024
_MOST_MISSING = 1 << 15  # noted at a time; the rest are noted when they are looked for again


class Row(Record):
    """How every row begins. These fields are kept only in memory."""

    key: Int64
    home: Int64  # what it is stored under: its own key, or for a pair its user's
    dirty: Int64


HEADER_WORDS = dtype_of(Row).itemsize // WORD_BYTES
_KEY_WORD, _HOME_WORD = 0, 1
AnyRow = TypeVar("AnyRow", bound=Row)


class _Bucket(Record):
    key: Int64
    slot: Int64  # inverted while the row is stale


class _Notes(Record):
    """What compiled code leaves for its caller."""

    changed: Int64
    missing: Int64
    missing_keys: Annotated[Vector[Int64], _MOST_MISSING]
    missing_homes: Annotated[Vector[Int64], _MOST_MISSING]


_BUCKET, _NOTES = dtype_of(_Bucket), dtype_of(_Notes)


class Cached(NamedTuple, Generic[AnyRow]):
    """A table as compiled code sees it."""

    rows: Vector[AnyRow]
    buckets: Vector[_Bucket]
    changed: Vector[int]  # the slots of the dirty rows
    notes: Vector[_Notes]  # just one


class TableSpec(NamedTuple):
    name: str
    dtype: np.dtype[Any]
    prefix: bytes
    field: bytes | None  # without one, a row's own key names its cell
    shared: bool  # servers keep these rows between answers; others they read anew for each


@inner
def find_under(table: Cached[AnyRow], key: int, home: int) -> int:
    """The row's slot. Where it is not in memory: MISSING, and it is noted for State.fetch_missing."""
    bucket, notes = table.buckets[probe(table.buckets, key)], table.notes[0]
    if bucket.key == key and bucket.slot >= 0:
        return bucket.slot
    if notes.missing < _MOST_MISSING:
        notes.missing_keys[notes.missing], notes.missing_homes[notes.missing] = key, home
        notes.missing += 1
    return MISSING


@inner
def find(table: Cached[AnyRow], key: int) -> int:
    return find_under(table, key, key)


@inner
def expect(table: Cached[AnyRow], key: int) -> None:
    """Makes a `find` that follows soon quicker. Many of these wait for the memory together."""
    prefetch(table.buckets[first_position(table.buckets, key)])


@inner
def has(table: Cached[AnyRow], key: int) -> bool:
    return find_under(table, key, key) != MISSING


@inner
def slot_of(table: Cached[AnyRow], key: int) -> int:
    """For a row that was asked for beforehand."""
    slot = find_under(table, key, key)
    assert slot != MISSING, "a row that was not asked for would make the state depend on the cache"
    return slot


@inner
def change(table: Cached[AnyRow], slot: int) -> AnyRow:
    """The row, marked to be stored at the next commit."""
    row = table.rows[slot]
    if not row.dirty:
        row.dirty, notes = 1, table.notes[0]
        table.changed[notes.changed] = slot
        notes.changed += 1
    return row


@brief
def _slots(buckets: Vector[_Bucket], keys: Keys) -> Keys:
    slots = np.empty(len(keys), np.int64)
    for k in range(len(keys)):
        slots[k] = buckets[probe(buckets, keys[k])].slot
    return slots


@brief
def _lacking(buckets: Vector[_Bucket], keys: Keys, homes: Keys) -> tuple[Keys, Keys]:
    lacking, their_homes = np.empty(len(keys), np.int64), np.empty(len(keys), np.int64)
    count = 0
    for k in range(len(keys)):
        bucket = buckets[probe(buckets, keys[k])]
        if bucket.key == 0 or bucket.slot < 0:
            lacking[count], their_homes[count] = keys[k], homes[k]
            count += 1
    return lacking[:count], their_homes[:count]


@brief
def _invalidate(buckets: Vector[_Bucket], keys: Keys) -> Keys:
    cached, count = np.empty(len(keys), np.int64), 0
    for key in keys:
        bucket = buckets[probe(buckets, key)]
        if bucket.key and bucket.slot >= 0:
            bucket.slot, cached[count] = ~bucket.slot, key
            count += 1
    return cached[:count]


@compiled
def _rehash(old: Vector[_Bucket], buckets: Vector[_Bucket]) -> None:
    for bucket in old:
        if bucket.key:
            buckets[probe(buckets, bucket.key)] = bucket


@brief
def _put(
    buckets: Vector[_Bucket], words: Words, size: int, keys: Keys, homes: Keys, packed: Bytes, ends: Keys
) -> int:
    for k in range(len(keys)):
        bucket = buckets[probe(buckets, keys[k])]
        if bucket.key == 0:
            bucket.key, bucket.slot = keys[k], size
            size += 1
        bucket.slot = max(bucket.slot, ~bucket.slot)
        unpack(packed, ends[k], ends[k + 1], words[bucket.slot], HEADER_WORDS)
        words[bucket.slot, _KEY_WORD], words[bucket.slot, _HOME_WORD] = keys[k], homes[k]
    return size


class Table:
    """Rows of one layout. A row that the store lacks is cached as zeros.

    A slot is good until `clear`, but `rows` is a new array whenever the table has grown.
    """

    cached: Cached[Any]
    moves = 0  # how often the `cached` of any table has been replaced

    def __init__(self, spec: TableSpec, room: int = 0) -> None:
        """Address space for `room` rows is set aside, since moving them all to grow would pause an answer.

        A table with no room is volatile: its rows are fetched at every use.
        """
        width = spec.dtype.itemsize // WORD_BYTES
        self.spec, self.volatile, self.size = spec, not room, 0
        self._all_notes: Any = np.zeros(1, _NOTES)
        (self._notes,) = self._all_notes
        self._changed = np.zeros(0, np.int64)
        self._words = np.zeros((0, width), np.uint64)
        self._buckets: Any = np.zeros(2 * _FIRST_CAPACITY, _BUCKET)
        self._reserve(room + _FIRST_CAPACITY)
        _rehash(self._buckets[:0], self._buckets)  # compiles it now, and not during an answer

    def clear(self) -> None:
        """Keeps the memory, as fresh pages are slow to get."""
        self._buckets.view(np.int64)[:] = self.size = self._notes["missing"] = self._notes["changed"] = 0

    def slots(self, keys: Keys) -> Keys:
        """For rows that are in the cache."""
        return _slots(self._buckets, keys)

    def lacking(self, keys: Keys, homes: Keys) -> tuple[Keys, Keys]:
        """The keys and homes of the rows that must be fetched."""
        return (keys, homes) if self.volatile else _lacking(self._buckets, keys, homes)

    def take_missing(self) -> tuple[Keys, Keys] | None:
        """The keys and homes of the rows that compiled code has looked for in vain."""
        if not (count := self._notes["missing"]):
            return None
        self._notes["missing"] = 0
        keys, first = np.unique(self._notes["missing_keys"][:count], return_index=True)
        return keys, self._notes["missing_homes"][first]

    def stored_keys(self, homes: Keys) -> list[bytes]:
        prefix = self.spec.prefix
        return [prefix + home for home in homes.view("V8").tolist()]

    def stored_fields(self, keys: Keys) -> list[bytes]:
        return [self.spec.field] * len(keys) if self.spec.field else keys.view("V8").tolist()

    def put(self, keys: Keys, homes: Keys, values: Sequence[bytes | None]) -> None:
        needed = self.size + len(keys)
        if needed > len(self.rows):
            self._reserve(needed + needed // 2)
        if 2 * needed > len(self._buckets):
            old, self._buckets = self._buckets, np.zeros(2 << needed.bit_length(), _BUCKET)
            _rehash(old, self._buckets)
            self.cached = self.cached._replace(buckets=self._buckets)
            Table.moves += 1
        found = [value or b"" for value in values]
        packed = np.frombuffer(b"".join([*found, PADDING]), np.uint8)
        ends = np.array([0, *accumulate(map(len, found))])
        self.size = _put(self._buckets, self._words, self.size, keys, homes, packed, ends)

    def invalidate(self, keys: Keys) -> Keys:
        """Gives those that were fresh in the cache."""
        return _invalidate(self._buckets, keys)

    def mark_changed(self, slots: Keys) -> None:
        fresh = np.unique(slots[self._dirty[slots] == 0])
        self._dirty[fresh] = 1
        count = self._notes["changed"]
        self._changed[count : count + len(fresh)] = fresh
        self._notes["changed"] += len(fresh)

    def wipe(self, slots: Keys) -> None:
        """Empties the rows, which deletes their cells at the next commit."""
        self._words[slots, HEADER_WORDS:] = 0
        self.mark_changed(slots)

    def slots_under(self, home: int) -> Keys:
        return np.flatnonzero(self._homes[: self.size] == home)

    def take_changed(self) -> tuple[Keys, Keys, list[bytes]]:
        """The keys, homes and packed values of the rows that changed since the last call."""
        slots = self._changed[: self._notes["changed"]]
        self._notes["changed"] = self._dirty[slots] = 0
        packed, ends = pack(self._words, slots, HEADER_WORDS)
        whole = packed.tobytes()
        values = [whole[start:end] for start, end in pairwise(ends.tolist())]
        return self._keys[slots], self._homes[slots], values

    def _reserve(self, capacity: int) -> None:
        words = np.zeros((capacity, self._words.shape[1]), np.uint64)
        words[: self.size] = self._words[: self.size]
        self._words, self._changed = words, np.pad(self._changed, (0, capacity - len(self._changed)))
        self.rows: Records = words.view(self.spec.dtype).reshape(-1)
        self._keys, self._homes, self._dirty = self.rows["key"], self.rows["home"], self.rows["dirty"]
        self.cached = Cached(self.rows, self._buckets, self._changed, self._all_notes)
        Table.moves += 1
