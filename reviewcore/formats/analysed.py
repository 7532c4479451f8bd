"""Messages of the `analysed` log. The learner's state is a function of these alone."""

from typing import Literal, Self

import msgspec
import numpy as np
from msgspec import Struct

from reviewcore.contract.answers import Side
from reviewcore.contract.events import Event
from reviewcore.errors import check_format
from reviewcore.formats.facts import FACT, Records

FORMAT = 1
KEPT_BYTES = 64 * 1024

# A message's offset, and an index into its array.
Position = tuple[int, int]


class Reject(Struct):
    field: str  # a contract field or "event": few enough values to be a metric's label
    reason: str
    source: str
    offset: int
    index: int
    logged: float
    original: bytes  # the first KEPT_BYTES; empty for an erased user
    user: str | None


class TowerOffer(Struct, tag=True):
    """A trained version, to be scored in shadow."""

    kind: str
    version: int
    head: bytes  # safetensors


class TowerOrder(Struct, tag=True):
    """An admin's, about a version that is in shadow or active."""

    kind: str
    version: int
    action: Literal["promote", "roll back"]


class Encodings(Struct, tag=True):
    kind: str
    version: int
    side: Side
    keys: list[int]
    vectors: list[bytes]  # float16


Command = TowerOffer | TowerOrder | Encodings


class Analysed(Struct):
    events: list[Event] = []
    facts: bytes = b""  # one FACT for each event
    rejects: list[Reject] = []
    # "<topic id>:<partition>", and the first position that this message does not cover. Events before the
    # position stored for their source are redeliveries. Background jobs and admins have no source.
    source: str = ""
    resume: Position = (0, 0)
    command: Command | None = None
    format: int = FORMAT

    def records(self) -> Records:
        return np.frombuffer(self.facts, FACT)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(self)

    @classmethod
    def decode(cls, message: bytes) -> Self:
        check_format("a message of the analysed log", format_of(message), FORMAT)
        return msgspec.msgpack.decode(message, type=cls)


class _Versioned(Struct):
    format: int


def format_of(packed: bytes) -> int:
    """Reads only the version, since the rest of a later release's record may not decode."""
    return msgspec.msgpack.decode(packed, type=_Versioned).format
