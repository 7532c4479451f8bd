"""Drives the learner through the `analysed` log, from the position that the store holds."""

import math
import time
from collections import deque
from functools import partial
from itertools import groupby

import msgspec
import structlog

from reviewcore.errors import Fenced
from reviewcore.formats.analysed import Analysed, Loss
from reviewcore.log import Fingerprint, Log, Message, fingerprint
from reviewcore.monitoring.progress import Heartbeat, Written
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store import Store
from streams.eviction import drop_partial_state
from streams.recovery import recover
from streams.workers import IDLE_SECONDS
from streams.workers.consumer import Consumer
from streams.workers.forwarding import continuing
from streams.workers.reader import Discontinuity, PartitionReader
from trainers.online.learner import Learner
from trainers.online.scratch import warm_up

CHECK_SECONDS = 1.0
WRITER_WAIT_SECONDS = 0.02
# The list of unwritten commits is cut to the outbox's length whenever it has grown by this many.
COMMITS_BETWEEN_LOOKS = 256
# A batch this large is part of a backlog. It is committed while the next is learned.
OVERLAPPED_EVENTS = 500

_log = structlog.get_logger(__name__)


class Learning:
    def __init__(
        self, settings: Settings, log: Log, store: Store, consumer: Consumer, heartbeat: Heartbeat
    ) -> None:
        self._settings, self._log, self._store, self._consumer = settings, log, store, consumer
        self._heartbeat = heartbeat
        warm_up()
        self._learner = Learner(store, settings)
        # When the learner's memory last stopped being the store's state. None while it is.
        self._stale_since: float | None = -math.inf
        self._go_to("", 0, None)
        self._check_at = 0.0
        self._unwritten: deque[int] = deque()  # the events of each commit that may be in the outbox

    @property
    def standby(self) -> bool:
        return not self._consumer.assigned()

    @property
    def ready(self) -> bool:
        return self._consumer.joined and (self.standby or self._stale_since is None)

    def step(self) -> int:
        self._consumer.check()
        try:
            if self._owns_the_store() and self._has_work():
                return self._learn(*self._next_batch())
        except Fenced as refusal:
            _log.warning("the store refused this learner", role="learner", cause=str(refusal))
            self._stale_since = time.monotonic()
        return 0

    def _owns_the_store(self) -> bool:
        if self.standby:
            self._stale_since = -math.inf
        elif self._stale_since is None:
            return True
        # One that wakes from a pause still believes in its assignment, until it has asked the group.
        elif self._consumer.assigned_since(self._stale_since):
            self._claim()
            return True
        self._consumer.wait(IDLE_SECONDS)
        return False

    def _claim(self) -> None:
        self._stale_since = time.monotonic()
        drop_partial_state(self._store, self._settings)
        self._learner.claim()
        recover(self._learner, self._store, self._settings, partial(self._heartbeat.beat, ready=False))
        checkpoint = self._learner.head.checkpoint
        self._go_to(checkpoint.log, checkpoint.offset, checkpoint.last_analysed)
        self._unwritten = deque([max(0, checkpoint.sequence - Written.read(self._store).archived)])
        self._stale_since, self._check_at = None, 0.0
        _log.info("learning", role="learner", sequence=checkpoint.sequence, offset=checkpoint.offset)

    def _has_work(self) -> bool:
        if time.monotonic() >= self._check_at:
            self._check()
        if self._outbox_is_full():
            time.sleep(WRITER_WAIT_SECONDS)
            return False
        if not self._polled:
            polled = self._reader.poll((self._offset, 0), self._last)
            if isinstance(polled, Discontinuity):
                self._stale_since = time.monotonic()
                self._record(polled.loss)
                self._commit(polled.offset, polled.last)
            elif polled:
                self._polled.extend(polled)
            else:
                self._finish_commit()
                self._consumer.wait(IDLE_SECONDS)
        return bool(self._polled)

    def _go_to(self, identity: str, offset: int, last: Fingerprint | None) -> None:
        self._reader = PartitionReader(self._log, self._consumer, "analysed", identity, 0)
        self._offset, self._last = offset, last
        self._polled: deque[Message] = deque()

    def _check(self) -> None:
        """Notices, even while no review arrives, a store that went back in time and a topic made anew."""
        self._finish_commit()
        if self._store.has_lost_cells() or Head.read(self._store).checkpoint != self._learner.head.checkpoint:
            raise Fenced("it is not as this learner left it")
        if (identity := self._log.identity("analysed")) != self._reader.identity:
            self._go_to(identity, 0, None)
        self._check_at = time.monotonic() + CHECK_SECONDS

    def _outbox_is_full(self) -> bool:
        bound = self._settings.pipeline.outbox
        if len(self._unwritten) % COMMITS_BETWEEN_LOOKS and sum(self._unwritten) <= bound:
            return False
        self._finish_commit()
        for _ in range(len(self._unwritten) - self._store.outbox_length()):
            self._unwritten.popleft()
        return sum(self._unwritten) > bound

    def _next_batch(self) -> tuple[list[Analysed], list[Message]]:
        """With the messages that it came from. One of a later release raises, and the whole batch stays."""
        batch: list[Analysed] = []
        events = count = 0
        for offset, _, value in self._polled:
            if events >= self._settings.pipeline.batch:
                break
            count += 1
            try:
                batch.append(Analysed.decode(value))
                events += len(batch[-1].events) + len(batch[-1].rejects)
            except msgspec.DecodeError:
                _log.warning("skipped a message that no analyser wrote", role="learner", offset=offset)
        return batch, [self._polled.popleft() for _ in range(count)]

    def _learn(self, batch: list[Analysed], messages: list[Message]) -> int:
        """The commit is the one step with any effect. After a failure anywhere, the store is claimed anew."""
        self._stale_since = time.monotonic()
        batch = list(continuing(batch, self._learner.head.checkpoint))
        for loss, run in groupby(batch, lambda message: message.loss):
            parts = list(run)
            self._learner.apply(parts)
            checkpoint = self._learner.head.checkpoint
            for part in filter(lambda part: part.source, parts):
                checkpoint.sources[part.source], checkpoint.fingerprints[part.source] = part.resume, part.last
            if loss:
                self._record(loss)
        events = sum(len(message.events) + len(message.rejects) for message in batch)
        self._commit(
            messages[-1].offset + 1, fingerprint(messages, self._last), wait=events < OVERLAPPED_EVENTS
        )

        now = time.time()
        live = [message.records()["logged"] for message in batch if message.source and message.events]
        self._heartbeat.observe_visible((now - float(logged[0]), len(logged)) for logged in live)
        self._unwritten.append(events)
        return events

    def _record(self, loss: Loss) -> None:
        self._learner.head.checkpoint.record(loss)
        _log.error("messages were lost", role="learner", cause=str(loss))

    def _commit(self, offset: int, last: Fingerprint | None, wait: bool = True) -> None:
        self._learner.head.checkpoint.last_analysed = last
        self._learner.commit(self._reader.identity, offset, wait)
        self._stale_since, self._offset, self._last = None, offset, last

    def _finish_commit(self) -> None:
        self._stale_since = time.monotonic()
        self._learner.state.finish_commit()
        self._stale_since = None
