"""Feast's online store format (entity key version 3, `Value` protos) for our feature views.

Feast's own write path builds several protos for every row, which would make it the slowest stage. The tests
hold these bytes equal to the ones that Feast writes.
"""

import functools
import struct
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from reviewcore.contract.answers import Side
from reviewcore.formats.facts import COUNTS, PROFILE, Records
from reviewcore.formats.outbox import Outgoing, Profiles
from reviewcore.formats.profiles import Features, features_of

SIDES: tuple[Side, ...] = ("user", "item")
Row = tuple[bytes, ...]  # one serialised Value for each feature

_STRING = 2  # Feast's ValueType
# Protobuf tags: a list's `val`, and the members of Value.
_PACKED, _INT64, _DOUBLE, _INT32_LIST, _FLOAT_LIST = b"\x0a", b"\x20", b"\x29", b"\x6a", b"\x82\x01"
_length = struct.Struct("<I").pack


class View(NamedTuple):
    """A feature view: the sums of an entity's reviews, or the counts of its views, carts and purchases."""

    side: Side
    group: Literal["profile", "activity"]

    @property
    def name(self) -> str:
        return f"{self.side}_{self.group}"

    @property
    def features(self) -> list[str]:
        names = Features._fields if self.group == "profile" else COUNTS.names or ()
        return [f"{self.side}_{name}" for name in names]

    def changes_in(self, entries: Sequence[Outgoing]) -> list[Profiles]:
        if self.group == "profile":
            return [entry.users if self.side == "user" else entry.items for entry in entries]
        return [entry.user_counts if self.side == "user" else entry.item_counts for entry in entries]

    def records(self, changes: Sequence[Profiles]) -> Records:
        joined = b"".join(part.rows for part in changes)
        return np.frombuffer(joined, PROFILE if self.group == "profile" else COUNTS)

    def is_empty(self, records: Records) -> Records:
        """Such an entity reads as null."""
        counted = ["reviews"] if self.group == "profile" else COUNTS.names or ()
        return np.asarray(sum(records[name] for name in counted) == 0)

    def encode(self, records: Records, aspects: int) -> list[Row]:
        """Unlike no row, one of nulls has a time, so `feast materialize` puts no older one in its place."""
        if self.group == "profile":
            rows = encode(features_of(records, aspects))
        else:
            rows = list(map(_count_row, records.tolist()))
        for place in np.flatnonzero(self.is_empty(records)).tolist():
            rows[place] = (b"",) * len(rows[place])
        return rows

    def encode_values(self, values: Sequence[Any]) -> Row:
        """One row, from its features as the offline store has them."""
        if values[0] is None:
            return (b"",) * len(values)
        if self.group == "activity":
            return _count_row(values)
        kinds = zip(values, (np.int64, np.float64, np.float64, np.int32, np.float32), strict=True)
        return encode(Features(*(np.array([value], kind) for value, kind in kinds)))[0]


VIEWS = [View("item", "activity"), View("user", "activity"), View("item", "profile"), View("user", "profile")]


def entity_keys(side: Side, ids: Sequence[str], suffix: bytes = b"") -> list[bytes]:
    prefix = key_prefix(side)
    return [b"".join((prefix, _length(len(id_)), id_, suffix)) for id_ in map(str.encode, ids)]


def key_prefix(side: Side) -> bytes:
    return struct.pack("<III", 1, _STRING, len(side)) + side.encode() + _length(_STRING)


def key_suffix(side: Side, key: bytes) -> bytes:
    rest = key.removeprefix(key_prefix(side))
    return rest[4 + int.from_bytes(rest[:4], "little") :]


def stamp_field(view: View) -> bytes:
    return f"_ts:{view.name}".encode()


def timestamp(seconds: int) -> bytes:
    return b"\x08" + _varint(seconds)


def encode(features: Features) -> list[Row]:
    floats = features.aspect_sentiment
    columns = (
        [_INT64 + _varint(count) for count in features.reviews.tolist()],
        _doubles(features.mean_rating),
        _doubles(features.sentiment),
        _counts(features.aspect_mentions),
        _prefixed(_list_header(_FLOAT_LIST, 4 * floats.shape[1]), floats),
    )
    return list(zip(*columns, strict=True))


def is_null(row: Sequence[bytes | None]) -> bool:
    """Every view's first feature is a count."""
    return not (row[0] and row[0].startswith(_INT64))


def decode_count(value: bytes) -> int:
    return _varints(value[1:])[0]


def decode(row: Row) -> tuple[int, float | None, float | None, list[int], list[float]]:
    reviews, mean_rating, sentiment, mentions, opinions = row
    return (
        decode_count(reviews),
        struct.unpack("<d", mean_rating[1:])[0] if mean_rating else None,
        struct.unpack("<d", sentiment[1:])[0] if sentiment else None,
        _varints(_list_body(_INT32_LIST, mentions)),
        np.frombuffer(_list_body(_FLOAT_LIST, opinions), "<f4").tolist(),
    )


def _count_row(counts: Sequence[int]) -> Row:
    return tuple(_INT64 + _varint(count) for count in counts)


def _doubles(values: Records) -> list[bytes]:
    encoded = _prefixed(_DOUBLE, values.astype("<f8")[:, None])
    for missing in np.flatnonzero(np.isnan(values)).tolist():
        encoded[missing] = b""
    return encoded


def _counts(counts: Records) -> list[bytes]:
    # A varint below 128 is the byte itself.
    encoded = _prefixed(_list_header(_INT32_LIST, counts.shape[1]), counts.astype("u1"))
    large = np.flatnonzero(counts.max(axis=1) > 127)
    for place, row in zip(large.tolist(), counts[large].tolist(), strict=True):
        body = b"".join(map(_varint, row))
        encoded[place] = _list_header(_INT32_LIST, len(body)) + body
    return encoded


def _prefixed(prefix: bytes, rows: Records) -> list[bytes]:
    joined = np.empty((len(rows), len(prefix) + rows.shape[1] * rows.itemsize), "u1")
    joined[:, : len(prefix)] = np.frombuffer(prefix, "u1")
    joined[:, len(prefix) :] = rows.view("u1")
    encoded: list[bytes] = joined.view(f"V{joined.shape[1]}").ravel().tolist()
    return encoded


@functools.cache
def _list_header(tag: bytes, size: int) -> bytes:
    inner = _PACKED + _varint(size)
    return tag + _varint(len(inner) + size) + inner


def _list_body(tag: bytes, value: bytes) -> bytes:
    for mark in (tag, _PACKED):
        value = value.removeprefix(mark)
        value = value[1 if value[0] < 128 else 2 :]
    return value


@functools.lru_cache(maxsize=1 << 16)
def _varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _varint(number >> 7)


def _varints(packed: bytes) -> list[int]:
    numbers, number, shift = [], 0, 0
    for byte in packed:
        number |= (byte & 127) << shift
        shift += 7
        if byte < 128:
            numbers.append(number)
            number = shift = 0
    return numbers
