"""The writer: drains the outbox to Feast at once and to the archive in bulk, and trims what is durable."""

import secrets
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import NamedTuple

import msgspec
import numpy as np
import structlog

from features.feast.layout import VIEWS
from features.feast.online import open_online, publish
from features.feast.repo import Registration
from features.text.stored import AspectCount
from reviewcore.archive import Archive
from reviewcore.archive.segments import Segments
from reviewcore.backends import open_storage
from reviewcore.errors import Unavailable
from reviewcore.formats.facts import FACT
from reviewcore.formats.outbox import Outgoing, unpack
from reviewcore.log import Log
from reviewcore.monitoring.progress import Written
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.storage import LockLost
from reviewcore.store import Store
from streams import late_writes
from streams.archiver import Archiver

READ_EVENTS = 8000
READ_ENTRIES = 64
# The archive is written when this much has gathered, when the oldest has waited, or at a pause.
BULK_EVENTS = 16_000
BULK_BYTES = 48 * 1024 * 1024
LONGEST_WAIT_SECONDS = 2.0
PAUSE_SECONDS = 0.1
RETRY_SECONDS = 1.0
# No one step of the archiver's takes nearly this long.
STUCK_SECONDS = 30.0


class _Note(Written):
    mark: int = 0  # new with each note, so a store that went back in time shows another


class _Held(NamedTuple):
    """An outbox entry that is in Feast, and not yet in the archive."""

    number: int
    entry: Outgoing
    size: int
    read_at: float


class Writer:
    def __init__(self, settings: Settings, log: Log, store: Store) -> None:
        self._settings, self._log, self._store = settings, log, store
        self._storage = open_storage(settings)
        Archive(self._storage).checkpoint()  # refuses a later release's data before anything is touched
        self._online = open_online(settings)
        self._aspect_count = AspectCount(Registry(self._storage))
        self._open_archive()
        self._thread = ThreadPoolExecutor(1, "archiver")
        self._registration: Registration | None = None
        self._is_registered = False
        self._job: Future[None] | None = None
        self._started_at = self._retry_at = 0.0
        self._failure: Unavailable | None = None  # of the archiver's last job
        self._page = 1
        self._note: _Note | None = None
        self._held: list[_Held] = []
        self._unconfirmed: Sequence[Outgoing] = ()  # went to Feast, perhaps after the lock was lost
        self._late_writes: dict[str, bytes] = {}
        self._storing = 0  # how many of the held entries the job has
        self._read = self._durable = self._trimmed = 0  # outbox numbers
        self.events = 0  # published by this writer

    @property
    def standby(self) -> bool:
        return self._registration is None

    @property
    def registered(self) -> bool:
        """Whether a Feast client can read, as of the last step. A standby leaves that to the other writer."""
        return self._registration is None or self._is_registered

    def step(self) -> bool:
        """Does what can be done without waiting, and says whether there was anything."""
        try:
            if self._registration is None:
                if not self._archive.lock.acquire():
                    return False
                self._count_aspects()
                self._registration = Registration(self._settings)
            self._archive.lock.check()
            worked = self._publish() | self._finish_job()
            self._mend_late_writes()
            self._start_job()
            worked |= self._trim(self._registration)
            if trouble := self._trouble():
                while self._publish():  # the caller pauses after a failure, and Feast need not wait
                    pass
                raise trouble
            return worked
        except LockLost as error:
            self._stand_by()
            structlog.get_logger().warning("standing by", role="writer", cause=str(error))
            return False
        except OSError as error:
            raise self._cannot_write(error) from None

    def close(self) -> None:
        """What is not yet archived stays in the outbox for the next writer."""
        self._thread.shutdown()
        self._let_go()
        self._online.close()

    def _open_archive(self) -> None:
        self._archive = Archive(self._storage, aspects=self._settings.text.aspects)
        self._archiver = Archiver(self._settings, self._archive, self._log, self._store, self._online)

    def _let_go(self) -> None:
        self._archiver.close()
        if self._registration is not None:
            self._registration.close()
        self._archive.lock.release()

    def _stand_by(self) -> None:
        """Forgets all that it knew of the archive and the outbox, which another writer has moved on."""
        wait(filter(None, [self._job]))
        if self._unconfirmed:
            late_writes.report(self._store, self._unconfirmed)
            self._unconfirmed = ()
        self._let_go()
        self._registration = self._job = self._failure = self._note = None
        self._open_archive()

    def _publish(self) -> bool:
        if sum(held.size for held in self._held) > 3 * BULK_BYTES:
            return False
        note = self._current_note()
        packed = self._store.outbox(self._read, self._page)
        if not packed:
            return False
        now = time.monotonic()
        fresh = [_Held(number, *unpack(entry), now) for number, entry in packed]
        entries = [held.entry for held in fresh]
        # Sending older profiles again would show them for a moment, an erased user's too.
        self._put([entry for entry in entries if entry.checkpoint.sequence >= note.published])
        if not self._set_note(published=max(note.published, entries[-1].checkpoint.sequence)):
            return True
        self._held += fresh
        self._read = fresh[-1].number
        sizes = [len(entry.events) + len(entry.rejects) for entry in entries]
        self._page = min(max(READ_EVENTS // max(*sizes, 1), 1), 4 * self._page, READ_ENTRIES)
        self.events += sum(sizes)
        return True

    def _put(self, entries: Sequence[Outgoing]) -> None:
        self._count_aspects(entries)
        self._unconfirmed = entries
        for view in VIEWS:
            parts = view.changes_in(entries)
            ids = [id_ for part in parts for id_ in part.ids]
            records, fence = view.records(parts), self._archive.lock.check
            publish(self._online, view, ids, records, self._archive.aspects, fence)
        self._archive.lock.check()
        self._unconfirmed = ()

    def _mend_late_writes(self) -> None:
        """Only when the archive and the held entries together have all that was published."""
        if not (self._late_writes and self._job is None and self._archiver.is_settled and self._note):
            return
        held = [each.entry for each in self._held]
        if (
            held[-1].checkpoint.sequence if held else self._archive.latest_sequence()
        ) >= self._note.published:
            for note in self._late_writes.values():
                late_writes.put_again(note, self._archiver.history, self._online, self._archive.lock.check)
            self._put(held)
            for name in self._late_writes:
                self._store.set_note(name, b"")
            self._late_writes = {}

    def _count_aspects(self, entries: Sequence[Outgoing] = ()) -> None:
        """An admin may add aspects beyond the setting. Their mentions come only after the model with them."""
        revisions = (np.frombuffer(entry.facts, FACT)["analysis"]["revision"] for entry in entries)
        newest = max((int(each.max(initial=0)) for each in revisions), default=0)
        self._archive.aspects = max(self._settings.text.aspects, self._aspect_count(newest))

    def _start_job(self) -> None:
        now = time.monotonic()
        if self._job is not None or now < self._retry_at:
            return
        self._started_at = now
        if self._held and self._is_due(now):
            self._storing = len(self._held)
            self._job = self._thread.submit(self._archiver.store, [held.entry for held in self._held])
        elif self._archiver.has_chores():
            self._job = self._thread.submit(self._archiver.do_chores)

    def _is_due(self, now: float) -> bool:
        events = sum(len(held.entry.events) for held in self._held)
        return (
            now - self._held[-1].read_at >= PAUSE_SECONDS
            or now - self._held[0].read_at >= LONGEST_WAIT_SECONDS
            or events >= min(BULK_EVENTS, self._settings.pipeline.outbox / 2)
            or sum(held.size for held in self._held) >= BULK_BYTES
        )

    def _finish_job(self) -> bool:
        if self._job is None or not self._job.done():
            return False
        job, stored = self._job, self._held[: self._storing]
        self._job, self._storing = None, 0
        if error := job.exception():
            self._retry_at = time.monotonic() + RETRY_SECONDS
            if isinstance(error, OSError):
                error = self._cannot_write(error)
            if not isinstance(error, Unavailable):
                raise error
            self._failure = error
            return False
        if stored or not self._held:
            self._failure = None
        if stored and self._set_note(archived=stored[-1].entry.checkpoint.sequence):
            del self._held[: len(stored)]
            self._durable = stored[-1].number
        return True

    def _trouble(self) -> Unavailable | None:
        """Lasts until the archiver works again, so that the steps in between do not pass for progress."""
        if self._job and time.monotonic() - max(self._started_at, Segments.last_step) > STUCK_SECONDS:
            return Unavailable(
                f"the archiver has made no progress for over {STUCK_SECONDS:g} s: "
                f"check the disk or the store of {self._archive.folder}"
            )
        return self._failure and self._failure.with_traceback(None)

    def _cannot_write(self, error: OSError) -> Unavailable:
        return Unavailable(f"cannot write to {self._settings.data_dir}: {error}")

    def _trim(self, registration: Registration) -> bool:
        self._is_registered = registration.done()
        offline_ready = self._is_registered and self._archiver.history.is_level
        if self._note and self._note.offline_ready != offline_ready:
            self._set_note(offline_ready=offline_ready)
        # One entry stays until a Feast client can read, so that `pending` is not 0 before then.
        through = self._durable if self._is_registered else self._durable - 1
        if through <= self._trimmed:
            return False
        self._store.trim_outbox(through)
        self._trimmed = through
        return self._set_note()

    def _current_note(self) -> _Note:
        """Starts over from the store's own note unless it is the last one that this writer set."""
        notes = self._store.notes()
        packed, self._late_writes = notes.get("writer"), late_writes.reported(notes)
        stored = msgspec.msgpack.decode(packed, type=_Note) if packed else _Note()
        if stored != self._note:
            Head.read(self._store)  # refuses a later release's outbox
            self._note, self._held = stored, []
            self._storing = self._read = self._durable = self._trimmed = 0
        return stored

    def _set_note(self, **progress: int | bool) -> bool:
        """Says whether the store is still the one in which that progress was made."""
        expected = self._note
        if self._current_note() != expected:
            return False
        note = msgspec.structs.replace(self._note or _Note(), mark=secrets.randbits(62), **progress)
        self._store.set_note("writer", msgspec.msgpack.encode(note))
        self._note = note
        return True
