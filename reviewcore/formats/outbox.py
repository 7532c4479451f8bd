"""What one commit of the learner hands to the writer."""

import msgspec
import numpy as np
from cramjam import lz4
from msgspec import Struct

from reviewcore.contract.events import Event
from reviewcore.formats.analysed import Reject
from reviewcore.formats.facts import PROFILE, Records
from reviewcore.state.head import Checkpoint


class Profiles(Struct):
    """Users or items as they stand after the commit. One with no reviews leaves Feast."""

    ids: list[str] = []
    rows: bytes = b""  # one PROFILE for each id

    def records(self) -> Records:
        return np.frombuffer(self.rows, PROFILE)


class Outgoing(Struct):
    checkpoint: Checkpoint  # after the commit
    events: list[Event]  # those that changed the state, in order
    facts: bytes  # one FACT for each event, with its sequence
    users_before: bytes  # one PROFILE for each event: its user just before it; zeros unless it is a review
    items_before: bytes
    users: Profiles
    items: Profiles
    rejects: list[Reject]

    def pack(self) -> bytes:
        """Compressed, as half of it is zeros, and the store copies and logs every byte."""
        return bytes(lz4.compress_block(msgspec.msgpack.encode(self)))


def unpack(packed: bytes) -> tuple[Outgoing, int]:
    """With its size in bytes once it is unpacked."""
    plain = lz4.decompress_block(packed)
    return msgspec.msgpack.decode(memoryview(plain), type=Outgoing), len(plain)
