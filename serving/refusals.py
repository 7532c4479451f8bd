"""Why events were turned away: those rejected from the log, and requests that never reached it."""

import asyncio
import secrets
import time
from collections.abc import Iterable
from contextlib import suppress

import msgspec
from msgspec import Struct

from reviewcore.errors import Unavailable
from reviewcore.store import Store
from serving.breaker import Breaker

MOST_REASONS = 20
KEPT_SECONDS = 86_400
SHARE_SECONDS = 0.5
_NOTE = "refused:"


class Reason(Struct):
    reason: str  # never quotes the event
    count: int
    latest: float


def merged(reasons: Iterable[Reason]) -> list[Reason]:
    """One for each wording, the most recent first."""
    found: dict[str, Reason] = {}
    for each in reasons:
        total = found.setdefault(each.reason, Reason(each.reason, 0, each.latest))
        total.count, total.latest = total.count + each.count, max(total.latest, each.latest)
    return sorted(found.values(), key=lambda each: -each.latest)[:MOST_REASONS]


class RefusedRequests:
    """Each server process keeps a note in the store, so that any of them can tell of all."""

    def __init__(self, store: Store, on_store: Breaker) -> None:
        self._store, self._on_store = store, on_store
        self._name = _NOTE + secrets.token_hex(4)
        self._own: list[Reason] = []
        self._sharing: asyncio.Task[None] | None = None

    def add(self, reason: str) -> None:
        self._own = merged([Reason(reason, 1, time.time()), *self._own])
        self._sharing = self._sharing or asyncio.create_task(self._share())

    async def read(self) -> list[Reason]:
        """The reasons that came up in the last day."""
        return await self._on_store.aside(self._read)

    async def _share(self) -> None:
        await asyncio.sleep(SHARE_SECONDS)  # a flood of bad requests costs the store little
        self._sharing = None
        with suppress(Unavailable):
            await self._on_store.aside(self._store.set_note, self._name, msgspec.msgpack.encode(self._own))
            await self.read()

    def _read(self) -> list[Reason]:
        """Also drops the notes that have nothing recent, as those of ended processes come to."""
        found = []
        for name, note in self._store.notes().items():
            if name.startswith(_NOTE):
                reasons = msgspec.msgpack.decode(note, type=list[Reason])
                recent = [each for each in reasons if time.time() - each.latest < KEPT_SECONDS]
                if not recent:
                    self._store.set_note(name, b"")
                found += recent
        return merged(found)
