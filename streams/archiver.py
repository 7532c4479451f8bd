"""The writer's slow work on the archive. It runs in a thread of its own, so that Feast never waits for it."""

import time
from collections.abc import Sequence

import structlog

from features.feast.online import OnlineStore
from reviewcore.archive import Archive
from reviewcore.contract.events import DeleteUser
from reviewcore.errors import Unavailable
from reviewcore.formats.notices import Notice
from reviewcore.formats.outbox import Outgoing
from reviewcore.log import Log

# Erasures gather for this long after a purge, and for as long again as that purge took.
PURGE_REST_SECONDS = 2.0
ANNOUNCE_RETRY_SECONDS = 5.0
ANNOUNCED_AT_ONCE = 500
# Larger batches mean a backfill. Their files are not tiny, so merging can wait until it is over.
CALM_EVENTS = 2000


class Archiver:
    def __init__(self, archive: Archive, log: Log, online: OnlineStore) -> None:
        self._archive, self._log, self._online = archive, log, online
        # At the start anything may have been left undone.
        self._may_purge = self._may_announce = self._may_compact = True
        self._purge_at = self._announce_at = self._compact_at = 0.0

    def has_chores(self) -> bool:
        now = time.monotonic()
        return (
            (self._may_purge and now >= self._purge_at)
            or (self._may_announce and now >= self._announce_at)
            or (self._may_compact and now >= self._compact_at)
        )

    def store(self, entries: Sequence[Outgoing]) -> None:
        """Returns once the entries are durable."""
        self._may_purge |= any(DeleteUser in map(type, entry.events) for entry in entries)
        self._may_announce |= any(entry.rejects for entry in entries)
        self._archive.append(entries)
        self._may_compact = True
        busy = sum(len(entry.events) for entry in entries) > CALM_EVENTS
        self._compact_at = time.monotonic() + PURGE_REST_SECONDS if busy else 0.0
        self._purge()
        self._announce()

    def do_chores(self) -> None:
        self._purge()
        self._announce()
        if self._may_compact and time.monotonic() >= self._compact_at:
            self._may_compact = self._archive.compact()

    def _purge(self) -> None:
        started = time.monotonic()
        if not self._may_purge or started < self._purge_at:
            return
        if self._archive.purge():
            self._purge_at = 2 * time.monotonic() - started + PURGE_REST_SECONDS
        self._online.scrub()
        self._may_purge = False

    def _announce(self) -> None:
        """Sends from the archive, so a broker that is down holds nothing else up. A crash may send twice."""
        if not self._may_announce or time.monotonic() < self._announce_at:
            return
        while rejects := self._archive.kept_rejects.after(self._archive.announced.get(), ANNOUNCED_AT_ONCE):
            try:
                self._log.append("rejected", [(0, Notice.of(*kept).encode()) for kept in rejects.items()])
            except Unavailable as error:
                structlog.get_logger().warning("rejects wait in the archive", cause=str(error))
                self._announce_at = time.monotonic() + ANNOUNCE_RETRY_SECONDS
                return
            self._archive.announced.set(max(rejects))
        self._may_announce = False
