"""The cells of the state that are not fixed rows: their names and their forms."""

import msgspec
from msgspec import Struct

from reviewcore.contract.answers import Side
from reviewcore.state.head import HEAD_FIELD, MODEL_KEY

Cell = tuple[bytes, bytes]

PREFIXES: dict[Side, bytes] = {"user": b"u", "item": b"i"}
HEAD = (MODEL_KEY, HEAD_FIELD)
MODEL_CELL = (MODEL_KEY, b"model")

# The journal tells servers which cached rows each commit changed. It depends on where batches end,
# so it is no part of the state proper.
JOURNAL_KEY = b"journal"
JOURNAL_LENGTH = 128
STAMP = (JOURNAL_KEY, b"stamp")


class Stamp(Struct, array_like=True):
    epoch: int
    commit: int


class JournalEntry(Struct, array_like=True):
    stamp: Stamp
    changed: list[bytes]  # keys of items, of links and of lists


class Card(Struct, array_like=True):
    """An item's id and catalogue entry. Each field has its own time, since events merge field by field."""

    item: str
    title: str | None = None
    categories: list[str] | None = None
    available: bool | None = None
    times: dict[str, float] = {}


decode_card = msgspec.msgpack.Decoder(Card).decode


def home_of(side: Side, key: int) -> bytes:
    return PREFIXES[side] + key.to_bytes(8, "little", signed=True)


def journal_cell(commit: int) -> Cell:
    return JOURNAL_KEY, b"%d" % (commit % JOURNAL_LENGTH)


def card_cell(item: int) -> Cell:
    return home_of("item", item), b"c"


def quote_cell(item: int, place: int) -> Cell:
    """`place` is twice the aspect, plus one for a complaint."""
    return home_of("item", item), b"q%d" % place


def encoding_cell(side: Side, key: int, seat: int) -> Cell:
    """Holds `version_mark` and then the vector."""
    return home_of(side, key), b"e%d" % seat


def version_mark(version: int) -> bytes:
    return version.to_bytes(4, "little")


def tower_head_cell(seat: int) -> Cell:
    return MODEL_KEY, b"tower%d" % seat
