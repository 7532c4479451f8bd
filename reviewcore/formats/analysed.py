"""Messages of the `analysed` log. The learner's state is a function of these alone."""

from typing import Literal, Self

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from reviewcore.contract.answers import Side
from reviewcore.contract.events import Event
from reviewcore.formats.facts import FACT, LAYOUTS, Records, current_facts
from reviewcore.formats.versions import FORMAT, decode_stored
from reviewcore.log import Fingerprint, Topic

KEPT_BYTES = 64 * 1024

# A message's offset, and an index into its array.
Position = tuple[int, int]


class Reject(Struct, forbid_unknown_fields=True):
    field: str  # a contract field or "event": few enough values to be a metric's label
    reason: str
    source: str
    offset: int
    index: int
    logged: float
    original: bytes  # the first KEPT_BYTES; empty for an erased user
    user: str | None


LossCause = Literal["expired", "truncated"]


class Loss(Struct, forbid_unknown_fields=True):
    """Messages that Kafka acknowledged and no longer has."""

    cause: LossCause
    topic: Topic
    partition: int
    offset: int  # of the first
    messages: int
    time: float  # when it was noticed

    def __str__(self) -> str:
        place = f"{self.messages:,} messages of {self.topic} (partition {self.partition}, from {self.offset})"
        if self.cause == "expired":
            return f"{place} expired before they were learned: send them again"
        return f"Kafka lost {place} after they were read, and any unread ones behind: send those again"


class TowerOffer(Struct, forbid_unknown_fields=True, tag=True):
    """A trained version, to be scored in shadow."""

    kind: str
    version: int
    head: bytes  # safetensors


class TowerOrder(Struct, forbid_unknown_fields=True, tag=True):
    """An admin's, about a version that is in shadow or active."""

    kind: str
    version: int
    action: Literal["promote", "roll back"]


class Encodings(Struct, forbid_unknown_fields=True, tag=True):
    kind: str
    version: int
    side: Side
    keys: list[int]
    vectors: list[bytes]  # float16


Command = TowerOffer | TowerOrder | Encodings


class Analysed(Struct, forbid_unknown_fields=True):
    events: list[Event] = []
    facts: bytes = b""  # one FACT for each event
    rejects: list[Reject] = []
    # "<topic id>:<partition>", and the first position that this message does not cover. Events before the
    # position stored for their source are redeliveries. Background jobs and admins have no source.
    source: str = ""
    resume: Position = (0, 0)
    command: Command | None = None
    start: Position = (0, 0)  # the first position that it covers, so that a missing message shows as a gap
    follows: Fingerprint | None = None  # of the source's last message before `start`
    last: Fingerprint | None = None  # and before `resume`
    loss: Loss | None = None  # with one, there are no events, and `resume` may be before `start`
    layouts: dict[str, str] = {}  # these two are set when it is encoded
    format: int = 0

    def records(self) -> Records:
        return np.frombuffer(self.facts, FACT)

    def encode(self) -> bytes:
        return msgspec.msgpack.encode(replace(self, format=FORMAT, layouts={"fact": LAYOUTS["fact"]}))

    @classmethod
    def decode(cls, packed: bytes) -> Self:
        message = decode_stored(packed, cls, "a message of the analysed log")
        message.facts = current_facts(message.facts, message.layouts)
        return message
