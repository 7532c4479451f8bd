"""Which events of the latest messages the learner passed over, and why. Receipts are made from it."""

from collections.abc import Sequence
from enum import IntEnum

import msgspec
from msgspec import Struct

from reviewcore.state.keys import passed_over_cell
from reviewcore.state.state import State
from reviewcore.store import Store


class Cause(IntEnum):
    REPEAT = 1
    OUTDATED = 2
    ERASED = 3


REASONS = {
    Cause.REPEAT: "the shop has this already",
    Cause.OUTDATED: "the shop has a later version of this review, or has deleted it since",
    Cause.ERASED: "user was erased, and their events are refused until an admin lifts that",
}


class PassedOver(Struct, array_like=True):
    """Of one message of the reviews topic."""

    source: str
    offset: int
    logged: float  # since a log that loses its tail uses its offsets again
    causes: bytearray = msgspec.field(default_factory=bytearray)  # by index; 0, or none, where it was learned

    def add(self, index: int, cause: int) -> None:
        self.causes += bytes(max(0, index + 1 - len(self.causes)))
        self.causes[index] = cause

    def is_about(self, other: "PassedOver") -> bool:
        return (self.source, self.offset, self.logged) == (other.source, other.offset, other.logged)


_decode = msgspec.msgpack.Decoder(PassedOver).decode


def record(state: State, messages: Sequence[PassedOver]) -> None:
    """A long message may be learned over several commits, so its earlier causes are kept."""
    cells = [passed_over_cell(message.source, message.offset) for message in messages]
    for message, cell, packed in zip(messages, cells, state.read(cells), strict=True):
        if packed and (earlier := _decode(packed)).is_about(message):
            message.causes[: len(earlier.causes)] = earlier.causes
        state.uncommitted[cell] = msgspec.msgpack.encode(message)


def look_up(store: Store, messages: Sequence[PassedOver]) -> bool:
    """Fills in the causes of messages that are learned. False if later ones have taken their cells."""
    cells = [passed_over_cell(message.source, message.offset) for message in messages]
    for message, packed in zip(messages, store.read(*zip(*cells, strict=True)) if cells else (), strict=True):
        if packed and (stored := _decode(packed)).is_about(message):
            message.causes = stored.causes
        elif packed and stored.logged >= message.logged:
            return False
    return True
