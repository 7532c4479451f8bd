"""Counts what served lists earn. It follows the archive in a thread of its own, so nothing waits for it."""

import threading
import time
from collections.abc import Iterator

import polars as pl
import structlog

from reviewcore.archive import Archive
from reviewcore.archive.served import ServedLists
from reviewcore.backends import open_storage
from reviewcore.errors import ReviewstreamError
from reviewcore.formats.facts import Kind
from reviewcore.monitoring.counting import Counted
from reviewcore.monitoring.progress import Written
from reviewcore.settings import Settings
from reviewcore.state.head import Checkpoint
from reviewcore.storage import Folder, LockLost
from reviewcore.store import Store
from trainers.outcomes.crediting import EVENT_COLUMNS, Crediting
from trainers.outcomes.summing import DAY, add_up

# An archived event waits this long for its list, which a server hands over several times a second.
GRACE_SECONDS = 1.0
# The pause after a round is this many times as long as the round, so that heavy traffic gets larger rounds.
REST_RATIO = 5
LONGEST_REST_SECONDS = 5.0
EXPIRY_SECONDS = 3600.0
COLLECTED_BYTES = 32 * 1024 * 1024  # at a time

_log = structlog.get_logger(__name__)


class OutcomeCounter:
    """Each step is one atomic write that says what it covers, so a crash counts nothing twice."""

    def __init__(self, settings: Settings) -> None:
        storage = open_storage(settings)
        self._settings, self._archive, self.lock = (
            settings.outcomes,
            Archive(storage),
            storage.lock("outcomes"),
        )
        self._served = ServedLists(storage.fenced_by(self.lock))
        self._expire_at = 0.0
        self._is_added_up = False

    def count(self, through: int) -> None:
        """All the lists that wait, and the archived events up to that sequence."""
        served, waiting = self._served, self._served.incoming.waiting()
        if not (waiting or served.lists.folder.exists()):
            return
        for names in _in_groups(waiting):
            self._collect(names)
        self._follow(through)
        if not self._is_added_up:
            add_up(served)
            self._is_added_up = True
            for table in (served.lists, served.credits, served.visitors):
                table.compact()
        if time.monotonic() >= self._expire_at:
            self._expire()

    def _collect(self, names: list[str]) -> None:
        served, found = self._served, []
        for name in names:
            if name not in served.lists.latest().checkpoint.sources:
                found.append(served.incoming.read(name))
                if found[-1] is None:
                    _log.warning("dropped a damaged file of served lists", role="writer", file=name)
        if whole := [rows for rows in found if rows is not None]:
            self._is_added_up = False
            served.lists.add(pl.concat(whole), Checkpoint(sources=dict.fromkeys(names, (0, 0))))
        for name in names:
            served.incoming.folder.delete(name)

    def _follow(self, through: int) -> None:
        served = self._served
        after = max(served.credited.get(), served.credits.latest().checkpoint.sequence)
        for batch in self._archive.batches(after, EVENT_COLUMNS) if through > after else ():
            events = batch.filter(pl.col("sequence") <= through)
            if events.is_empty():
                break
            reached = Checkpoint(events["sequence"][-1])
            self._credit(events, reached)
            served.credited.set(reached.sequence)

    def _credit(self, events: pl.DataFrame, reached: Checkpoint) -> None:
        served, known = self._served, self._served.visitors.latest().checkpoint.sequence
        if (signed_in := events.filter(pl.col("sequence") > known, kind=Kind.IDENTIFY.value)).height:
            served.visitors.add(signed_in, reached)
        if erased := events.filter(kind=Kind.DELETE_USER.value)["user"].to_list():
            events = events.filter(~pl.col("user").is_in(served.erase(erased)))
        if (credits := Crediting(served, events, 3600 * self._settings.credit_hours).credits()).height:
            self._is_added_up = False
            served.credits.add(credits, reached)

    def _expire(self) -> None:
        served, oldest = self._served, time.time() - DAY * self._settings.list_days
        served.lists.delete(pl.col("time") < oldest)
        served.credits.delete(pl.col("shown") < oldest)
        served.incoming.remove_drafts(time.time() - EXPIRY_SECONDS)
        self._expire_at = time.monotonic() + EXPIRY_SECONDS


def erase_unfollowed(data_dir: Folder) -> None:
    """For a copy of the archive, in which no writer is at work to come to the latest erasures."""
    served = ServedLists(data_dir)
    if served.lists.folder.exists():
        erasures = Archive(data_dir).scan(served.credited.get()).filter(kind=Kind.DELETE_USER.value)
        served.erase(erasures.select("user").collect()["user"].to_list())


def _in_groups(sizes: dict[str, int]) -> Iterator[list[str]]:
    group: list[str] = []
    total = 0
    for name, size in sizes.items():
        group.append(name)
        total += size
        if total >= COLLECTED_BYTES:
            yield group
            group, total = [], 0
    if group:
        yield group


def keep_counting(settings: Settings, store: Store, stop: threading.Event) -> None:
    """Stands by while another writer counts. No trouble with its files or the store stops the writer."""
    counter, rest, problem = OutcomeCounter(settings), 0.0, ""
    try:
        while not stop.wait(rest - GRACE_SECONDS):
            try:
                if not counter.lock.acquire():
                    rest = 2 * GRACE_SECONDS
                    continue
                through = Written.read(store).archived
                if stop.wait(GRACE_SECONDS):
                    return
                started = time.time()
                counter.count(through)
                Counted(started, through).write(store)
                rest, problem = min(REST_RATIO * (time.time() - started), LONGEST_REST_SECONDS), ""
            except LockLost:
                counter = OutcomeCounter(settings)
            except (ReviewstreamError, OSError, pl.exceptions.PolarsError) as error:
                if str(error) != problem:
                    _log.warning("cannot count outcomes; will keep trying", role="writer", cause=str(error))
                rest, problem = 2 * GRACE_SECONDS, str(error)
    finally:
        counter.lock.release()
