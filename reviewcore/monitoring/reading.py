"""What the trainer tells about reading history again, and how an admin's orders on aspects reach it."""

import secrets
import time
from collections.abc import Mapping
from typing import Literal

import msgspec
from msgspec import Struct

from reviewcore.contract.aspects import AspectOrder
from reviewcore.store import Store

REPORT_NOTE = "reading"
ORDER_PREFIX, OUTCOME_PREFIX = "aspect-order:", "aspect-outcome:"


class ReadingReport(Struct):
    """`pending` counts neither backlog."""

    careful: Literal["off", "idle", "teaching", "reading", "unavailable"] = "off"
    problem: str | None = None  # why it is unavailable
    careful_backlog: int = 0  # reviews that the careful reader has yet to read
    compiled_backlog: int = 0  # reviews that have yet to be read under today's aspects at all

    @classmethod
    def read(cls, store: Store) -> "ReadingReport":
        note = store.notes().get(REPORT_NOTE)
        return msgspec.msgpack.decode(note, type=cls) if note else cls()


class Outcome(Struct):
    time: float
    version: int = 0  # of the text model that the order made
    refusal: str | None = None


def place_order(store: Store, order: AspectOrder) -> str:
    """Gives its id. Ids sort by time."""
    order_id = f"{time.time_ns()}-{secrets.token_hex(4)}"
    store.set_note(ORDER_PREFIX + order_id, msgspec.msgpack.encode(order))
    return order_id


def waiting_orders(notes: Mapping[str, bytes]) -> list[tuple[str, AspectOrder]]:
    """Oldest first."""
    return [
        (name.removeprefix(ORDER_PREFIX), msgspec.msgpack.decode(notes[name], type=AspectOrder))
        for name in sorted(notes)
        if name.startswith(ORDER_PREFIX)
    ]


def close_order(store: Store, order_id: str, outcome: Outcome) -> None:
    store.set_note(OUTCOME_PREFIX + order_id, msgspec.msgpack.encode(outcome))
    store.set_note(ORDER_PREFIX + order_id, b"")


def outcome_of(store: Store, order_id: str) -> Outcome | None:
    note = store.notes().get(OUTCOME_PREFIX + order_id)
    return msgspec.msgpack.decode(note, type=Outcome) if note else None


def drop_outcomes(store: Store, notes: Mapping[str, bytes], before: float) -> None:
    for name, note in notes.items():
        if name.startswith(OUTCOME_PREFIX) and msgspec.msgpack.decode(note, type=Outcome).time < before:
            store.set_note(name, b"")
