"""The writer's slow work on the archive. It runs in a thread of its own, so that Feast never waits for it."""

import math
import time
from collections.abc import Callable, Sequence

import structlog

from features.feast.online import OnlineStore
from reviewcore.archive import Archive
from reviewcore.contract.events import DeleteUser
from reviewcore.errors import Unavailable
from reviewcore.formats.notices import Notice
from reviewcore.formats.outbox import Outgoing, unpack
from reviewcore.log import Log
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store import Store
from reviewcore.store.append_only import AppendOnlyFile
from streams.history import HistoryKeeper

# Erasures gather for this long after a purge, and for as long again as that purge took.
PURGE_REST_SECONDS = 2.0
ANNOUNCE_RETRY_SECONDS = 5.0
ANNOUNCE_TURN_SECONDS = 2.0
ANNOUNCED_AT_ONCE = 500
EXPIRY_SECONDS = 3600.0
# Each rewrite forks Redis, so erasures gather for this long after one.
REWRITE_REST_SECONDS = 3600.0
LOOK_AGAIN_SECONDS = 1.0
# Larger batches mean a backfill. Their files are not tiny, so merging can wait until it is over.
CALM_EVENTS = 2000
DAY = 86_400
NEVER = math.inf

# Gives the seconds until it is due again.
Chore = Callable[[], float]


class Archiver:
    def __init__(
        self, settings: Settings, archive: Archive, log: Log, store: Store, online: OnlineStore
    ) -> None:
        self._pipeline, self._archive = settings.pipeline, archive
        self._log, self._store, self._online = log, store, online
        self._append_only = AppendOnlyFile(settings.redis.get_secret_value()) if settings.redis else None
        self.history = HistoryKeeper(settings, archive, store)
        self._erased: set[str] = set()  # since the last purge
        self._rewriting_through: int | None = None
        self._urgent: list[Chore] = [
            self._purge,
            self._announce,
            self._expire,
            self._forget_browsing,
            self._rewrite,
        ]
        # At the start anything may have been left undone.
        self._due = dict.fromkeys([*self._urgent, self._catch_up, self._compact], 0.0)
        self._resting_until = dict.fromkeys(self._due, 0.0)

    @property
    def is_settled(self) -> bool:
        """Whether Feast's offline store is level with the archive, erasures included."""
        return self.history.is_level and self._due[self._purge] == NEVER

    def has_chores(self) -> bool:
        return any(map(self._is_due, self._due))

    def store(self, entries: Sequence[Outgoing]) -> None:
        """Returns once the entries are durable."""
        erased = {event.user for entry in entries for event in entry.events if type(event) is DeleteUser}
        self._archive.append(entries)
        self.history.append(entries)
        if erased:
            self._erased |= erased
            self._due[self._purge] = 0.0
        if any(entry.rejects for entry in entries):
            self._due[self._announce] = 0.0
        if self._archive.kept_rejects.may_exceed(self._most_reject_bytes):
            self._due[self._expire] = 0.0
        if not self.history.is_level:
            self._due[self._catch_up] = 0.0
        is_busy = sum(len(entry.events) for entry in entries) > CALM_EVENTS
        self._due[self._compact] = time.monotonic() + PURGE_REST_SECONDS if is_busy else 0.0
        self._run(self._urgent)

    def do_chores(self) -> None:
        self._run(list(self._due))

    def close(self) -> None:
        self.history.close()
        if self._append_only:
            self._append_only.close()

    @property
    def _most_reject_bytes(self) -> int:
        return int(self._pipeline.reject_megabytes * 2**20)

    def _is_due(self, chore: Chore) -> bool:
        return time.monotonic() >= max(self._due[chore], self._resting_until[chore])

    def _run(self, chores: Sequence[Chore]) -> None:
        for chore in filter(self._is_due, chores):
            self._due[chore] = chore() + time.monotonic()

    def _rest(self, chore: Chore, seconds: float) -> None:
        self._resting_until[chore] = time.monotonic() + seconds

    def _purge(self) -> float:
        started = time.monotonic()
        if purged := self._archive.purge(also=self.history.erase):
            self._erased.update(purged)
            self._rest(self._purge, time.monotonic() - started + PURGE_REST_SECONDS)
            self._due[self._rewrite] = 0.0
        self._online.forget_users(list(self._erased))
        self._erased.clear()
        return NEVER

    def _announce(self) -> float:
        """Sends from the archive, so a broker that is down holds nothing else up. A crash may send twice."""
        stop_at = time.monotonic() + ANNOUNCE_TURN_SECONDS
        while rejects := self._archive.kept_rejects.after(self._archive.announced.get(), ANNOUNCED_AT_ONCE):
            try:
                self._log.append("rejected", [(0, Notice.of(*kept).encode()) for kept in rejects.items()])
            except Unavailable as error:
                structlog.get_logger().warning("rejects wait in the archive", cause=str(error))
                self._rest(self._announce, ANNOUNCE_RETRY_SECONDS)
                return 0.0
            self._archive.announced.set(max(rejects))
            if time.monotonic() > stop_at:
                return 0.0
        return NEVER

    def _expire(self) -> float:
        oldest = time.time() - self._pipeline.reject_days * DAY
        self._archive.kept_rejects.expire(oldest, self._most_reject_bytes)
        return EXPIRY_SECONDS

    def _forget_browsing(self) -> float:
        """By whole days, so that a segment is rewritten at most once a day."""
        days = Head.read(self._store).clock // DAY - self._pipeline.browsing_days
        self._archive.forget_browsing(days * DAY)
        self.history.thin_activity(days * DAY)
        return EXPIRY_SECONDS

    def _rewrite(self) -> float:
        """Redis's append-only file holds every outbox entry, and so the text of users erased since."""
        if self._append_only is None:
            return NEVER
        if self._rewriting_through is None:
            purged = self._archive.purged.get()
            if purged <= self._archive.rewritten.get():
                return NEVER
            if any(unpack(entry)[0].checkpoint.sequence <= purged for _, entry in self._store.outbox(0, 1)):
                return LOOK_AGAIN_SECONDS
            self._rewriting_through = purged
        is_rewritten = self._append_only.rewrite()
        if is_rewritten is None:
            return LOOK_AGAIN_SECONDS
        if is_rewritten:
            self._archive.rewritten.set(self._rewriting_through)
        self._rewriting_through = None
        self._rest(self._rewrite, REWRITE_REST_SECONDS)
        return 0.0

    def _catch_up(self) -> float:
        if self.history.catch_up():
            return 0.0
        self._due[self._compact] = 0.0
        return NEVER if self.history.is_level else LOOK_AGAIN_SECONDS

    def _compact(self) -> float:
        return 0.0 if self._archive.compact() | self.history.compact() else NEVER
