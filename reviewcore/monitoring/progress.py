"""How far the pipeline has got: what waits at each stage, and what each role last reported."""

import os
import socket
import time
from bisect import bisect_left
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache

import msgspec
from msgspec import Struct

from reviewcore.errors import Unavailable
from reviewcore.formats.versions import FORMAT
from reviewcore.log import Ends, Log, source_of
from reviewcore.monitoring.unread import unread_events
from reviewcore.state.head import Checkpoint, Head
from reviewcore.store import Store

BEAT_SECONDS = 1.0
# A role that has neither worked nor found itself idle for this long is stalled.
STALLED_SECONDS = 60.0
BACKLOG_SECONDS = 0.5
# Upper bounds, in seconds, for the time from the log's acknowledgement to the learner's commit.
VISIBLE_BUCKETS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300)
_BEAT = "beat:"


class Written(Struct):
    """The writer's note: the sequence of the last event in Feast's online store, and in the archive."""

    published: int = 0
    archived: int = 0
    offline_ready: bool = False  # Feast's offline store is registered, and level with the archive

    @classmethod
    def read(cls, store: Store) -> "Written":
        note = store.notes().get("writer")
        return msgspec.msgpack.decode(note, type=cls) if note else cls()


def lag(log: Log, store: Store) -> dict[str, int]:
    """By stage: the events of `reviews` and `analysed` that are not learned, and those in the `outbox`."""
    # Upstream is read first, so that nothing slips between two readings.
    reviews, checkpoint = _unlearned(log, store)
    analysed = _unread(log, checkpoint)
    return {"reviews": reviews, "analysed": analysed, "outbox": _unwritten(store, checkpoint)}


def pending(log: Log, store: Store) -> int:
    """Events, by estimate. It is 0 once all that the log accepted is learned, in Feast and in the archive."""
    reviews, checkpoint = _unlearned(log, store)
    return (reviews or _unread(log, checkpoint)) + _unwritten(store, checkpoint) or _not_upgraded(store)


def backlog(log: Log, store: Store) -> int:
    """The messages of `reviews` that were not learned a moment ago. Cheap enough for every request."""
    return _backlog(log, store, time.monotonic() // BACKLOG_SECONDS)


def is_visible(store: Store, identity: str, ends: Ends) -> bool:
    """Whether the reviews topic with this identity is learned and in Feast up to these ends."""
    written = tuple((partition, end, ends.times[partition]) for partition, end in ends.items())
    try:
        sequence = _sequence_once_learned(store, identity, written)
    except LookupError:
        return False
    return Written.read(store).published >= sequence or not store.outbox_length()


@lru_cache(maxsize=1)
def _backlog(log: Log, store: Store, _moment: float) -> int:
    spans, identity = log.spans("reviews"), log.identity("reviews")
    checkpoint = Head.read(store).checkpoint
    learned = (checkpoint.position_in(source_of(identity, number))[0][0] for number in range(len(spans)))
    return sum(max(0, end - max(start, offset)) for (start, end), offset in zip(spans, learned, strict=True))


@lru_cache(maxsize=4096)
def _sequence_once_learned(store: Store, identity: str, written: tuple[tuple[int, int, float], ...]) -> int:
    """Remembered, because under steady traffic the writer never reaches the learner's latest sequence."""
    checkpoint = Head.read(store).checkpoint
    for partition, end, logged in written:
        position, last = checkpoint.position_in(source_of(identity, partition))
        # After Kafka lost its tail, the learner may stand past an offset without having seen its message.
        if position < (end, 0) or last is None or last.latest < logged:
            raise LookupError
    return checkpoint.sequence


def _unlearned(log: Log, store: Store) -> tuple[int, Checkpoint]:
    spans, identity = log.spans("reviews"), log.identity("reviews")
    checkpoint = Head.read(store).checkpoint
    learned = [checkpoint.position_in(source_of(identity, number)) for number in range(len(spans))]
    return unread_events(log, "reviews", spans, learned), checkpoint


def _unread(log: Log, checkpoint: Checkpoint) -> int:
    spans = log.spans("analysed")
    offset, last = checkpoint.position_in_analysed(log.identity("analysed"))
    return unread_events(log, "analysed", spans, [((offset, 0), last)])


def _not_upgraded(store: Store) -> int:
    head = Head.read(store)
    if head.upgrade is None and head.format == FORMAT:
        return 0
    return max(1, head.checkpoint.sequence - (head.upgrade.through if head.upgrade else 0))


def _unwritten(store: Store, checkpoint: Checkpoint) -> int:
    entries, written = store.outbox_length(), Written.read(store)
    if not entries:
        return int(written.archived > 0 and not written.offline_ready)
    return max(entries, checkpoint.sequence - written.archived)


class Beat(Struct):
    """What one worker last reported. Its totals start from zero with its process."""

    role: str
    instance: str
    time: float = 0.0
    progressed: float = 0.0  # when it last did work, or found that there was none
    ready: bool = False  # it has finished starting
    standby: bool = False  # has no partition
    problem: str = ""  # why it cannot work now
    events: int = 0
    # The learner's events in each of VISIBLE_BUCKETS and beyond the last, and the sum of their delays.
    visible_counts: list[int] = msgspec.field(default_factory=lambda: [0] * (len(VISIBLE_BUCKETS) + 1))
    visible_seconds: float = 0.0

    @property
    def healthy(self) -> bool:
        return time.time() - self.progressed < STALLED_SECONDS


class Heartbeat:
    """Keeps a worker's Beat, and puts it in the store about once a second."""

    def __init__(self, store: Store, role: str) -> None:
        self._store = store
        self.latest = Beat(role, f"{socket.gethostname()}:{os.getpid()}", progressed=time.time())
        self._name = f"{_BEAT}{role}:{self.latest.instance}"
        self._tidied = 0.0

    def beat(self, events: int = 0, *, problem: str = "", standby: bool = False, ready: bool = True) -> None:
        """Reports progress, unless there is a problem."""
        latest, now = self.latest, time.time()
        changed = (latest.problem, latest.standby) != (problem, standby)
        latest.events += events
        latest.problem, latest.standby = problem, standby
        if not problem:
            latest.progressed, latest.ready = now, latest.ready or ready
        if changed or abs(now - latest.time) >= BEAT_SECONDS:
            latest.time = now
            with suppress(Unavailable):
                self._store.set_note(self._name, msgspec.msgpack.encode(latest))
                self._forget_the_dead(now)

    def observe_visible(self, delays: Iterable[tuple[float, int]]) -> None:
        """Takes pairs of a delay in seconds and a number of events."""
        for seconds, events in delays:
            self.latest.visible_counts[bisect_left(VISIBLE_BUCKETS, seconds)] += events
            self.latest.visible_seconds += max(seconds, 0.0) * events

    def close(self) -> None:
        with suppress(Unavailable):
            self._store.set_note(self._name, b"")

    def _forget_the_dead(self, now: float) -> None:
        """A silent worker stays listed, as stalled, until another of its role is at work."""
        if now - self._tidied < STALLED_SECONDS / 4:
            return
        self._tidied = now
        for beat in heartbeats(self._store):
            if beat.role == self.latest.role and now - beat.time > STALLED_SECONDS / 2:
                self._store.set_note(f"{_BEAT}{beat.role}:{beat.instance}", b"")


def heartbeats(store: Store) -> list[Beat]:
    notes = sorted(store.notes().items())
    return [msgspec.msgpack.decode(note, type=Beat) for name, note in notes if name.startswith(_BEAT)]
