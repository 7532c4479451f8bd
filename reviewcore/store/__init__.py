"""The state store's interface. State is cells of bytes, each named by a key and a field."""

import secrets
import time
from collections.abc import Hashable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Protocol

from reviewcore.errors import Unavailable

# While this is set, a store that does not answer almost at once raises WouldBlock.
ON_EVENT_LOOP = ContextVar("on_event_loop", default=False)


class WouldBlock(Unavailable):
    """The store is slow or hung, and waiting for it here would hold up every other request."""


@dataclass
class Changes:
    """What one commit does: cells are set or deleted, in order."""

    keys: list[bytes] = field(default_factory=list)
    fields: list[bytes] = field(default_factory=list)
    values: list[bytes] = field(default_factory=list)  # an empty value deletes the cell
    outbox: bytes = b""  # added to the outbox unless empty

    def put(self, key: bytes, name: bytes, value: bytes) -> None:
        self.keys.append(key)
        self.fields.append(name)
        self.values.append(value)


@dataclass(frozen=True)
class Lease:
    """The right to commit. An epoch is never used twice, even by a store that lost its data."""

    epoch: int
    commits: int  # rises by one with each commit, and leaps at a claim

    @classmethod
    def fresh(cls) -> "Lease":
        """Counts on from the clock, so that a store that lost its data repeats no outbox number."""
        return cls(secrets.randbits(62) + 1, time.time_ns() // 1000)


class Store(Hashable, Protocol):
    """Safe to use from several threads. A store that is down or full raises Unavailable, quickly."""

    def read(self, keys: Sequence[bytes], fields: Sequence[bytes]) -> list[bytes | None]:
        """The cell of each key and field, as of one moment and in one round trip."""

    def read_key(self, key: bytes) -> dict[bytes, bytes]:
        """Every cell of a key, by field."""

    def cells(self) -> Iterator[tuple[bytes, bytes, bytes]]:
        """Every key, field and value, in no order."""

    def has_lost_cells(self) -> bool:
        """Whether it may have evicted any since `clear`. Raises Unavailable for as long as it is set to."""

    def claim(self) -> Lease:
        """Takes the store over: every earlier lease is refused from now on."""

    def commit(self, lease: Lease, changes: Changes) -> Lease:
        """Does all of it or none, and gives the next lease. Raises Fenced unless `lease` is the latest."""

    def outbox(self, after: int, most: int) -> list[tuple[int, bytes]]:
        """The oldest entries numbered above `after`. An entry has the number of its commit."""

    def wait_for_outbox(self, seconds: float) -> None:
        """Returns early if an entry has been added since the last wait."""

    def trim_outbox(self, through: int) -> None: ...

    def outbox_length(self) -> int: ...

    def set_note(self, name: str, note: bytes) -> None:
        """Notes are what roles tell each other, such as heartbeats. They are not state. Empty deletes."""

    def notes(self) -> dict[str, bytes]: ...

    def clear(self) -> None:
        """Drops the cells, the outbox and the notes, and ends every lease."""

    def close(self) -> None: ...
