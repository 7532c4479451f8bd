"""What one commit of the learner hands to the writer."""

import msgspec
import numpy as np
from cramjam import lz4
from msgspec import Struct
from msgspec.structs import replace

from reviewcore.contract.events import Event
from reviewcore.formats.analysed import Reject
from reviewcore.formats.facts import COUNTS, LAYOUTS, PROFILE, Records, current_facts
from reviewcore.formats.layouts import convert
from reviewcore.formats.versions import FORMAT, decode_stored
from reviewcore.state.head import Checkpoint


class Profiles(Struct, forbid_unknown_fields=True):
    """Users or items just after each change, in order."""

    ids: list[str] = []
    rows: bytes = b""  # one record for each id
    sequences: bytes = b""  # for each id, as <i8, of the event that changed it; none in format version 1

    def records(self) -> Records:
        return np.frombuffer(self.rows, PROFILE)


class Outgoing(Struct, forbid_unknown_fields=True):
    checkpoint: Checkpoint  # after the commit
    events: list[Event]  # those that changed the state, in order
    facts: bytes  # one FACT for each event, with its sequence
    users_before: bytes  # one PROFILE for each event: its user just before it; zeros unless it is a review
    items_before: bytes
    users: Profiles  # of PROFILE
    items: Profiles
    rejects: list[Reject]
    replaced: bytes = b""  # a bool for each event: it took a standing review's place; none in version 1
    user_counts: Profiles = msgspec.field(default_factory=Profiles)  # of COUNTS
    item_counts: Profiles = msgspec.field(default_factory=Profiles)
    layouts: dict[str, str] = {}  # these two are set when it is packed
    format: int = 0

    def pack(self) -> bytes:
        """Compressed, as half of it is zeros, and the store copies and logs every byte."""
        labelled = replace(self, format=FORMAT, layouts=LAYOUTS)
        return bytes(lz4.compress_block(msgspec.msgpack.encode(labelled)))


def unpack(packed: bytes) -> tuple[Outgoing, int]:
    """With its size in bytes once it is unpacked."""
    plain = lz4.decompress_block(packed)
    entry = decode_stored(memoryview(plain), Outgoing, "an entry of the outbox")

    def profiles(rows: bytes) -> bytes:
        return convert(rows, entry.layouts, "profile", PROFILE)

    entry.facts = current_facts(entry.facts, entry.layouts)
    entry.users_before, entry.items_before = profiles(entry.users_before), profiles(entry.items_before)
    entry.users.rows, entry.items.rows = profiles(entry.users.rows), profiles(entry.items.rows)
    for counts in (entry.user_counts, entry.item_counts):
        counts.rows = counts.rows and convert(counts.rows, entry.layouts, "counts", COUNTS)
    return entry, len(plain)
