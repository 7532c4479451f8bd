"""Drives the learner through the `analysed` log, from the position that the store holds."""

import math
import time
from collections import deque

import msgspec
import structlog

from reviewcore.errors import Fenced
from reviewcore.formats.analysed import Analysed
from reviewcore.log import Log, Message
from reviewcore.monitoring.progress import Heartbeat, Written
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store import Store
from streams.eviction import drop_partial_state
from streams.recovery import recover
from streams.workers import IDLE_SECONDS
from streams.workers.feed import Feed
from streams.workers.forwarding import without_gaps
from trainers.online.learner import Learner, warm_up

CHECK_SECONDS = 1.0
WRITER_WAIT_SECONDS = 0.02

_log = structlog.get_logger(__name__)


class Learning:
    def __init__(self, settings: Settings, log: Log, store: Store, feed: Feed, heartbeat: Heartbeat) -> None:
        self._settings, self._log, self._store, self._feed = settings, log, store, feed
        self._heartbeat = heartbeat
        warm_up()
        self._learner = Learner(store, settings)
        # When the learner's memory last stopped being the store's state. None while it is.
        self._lost_at: float | None = -math.inf
        self._identity, self._offset = "", 0
        self._taken: deque[Message] = deque()
        self._check_at = 0.0
        self._unwritten: deque[int] = deque()  # the events of each commit that may be in the outbox

    @property
    def standby(self) -> bool:
        return not self._feed.assigned()

    def step(self) -> int:
        try:
            if self._owns_the_store() and self._has_work():
                return self._learn(*self._next_batch())
        except Fenced as refusal:
            _log.warning("the store refused this learner", role="learner", cause=str(refusal))
            self._lost_at = time.monotonic()
        return 0

    def _owns_the_store(self) -> bool:
        if self.standby:
            self._lost_at = -math.inf
        elif self._lost_at is None:
            return True
        # One that wakes from a pause still believes in its assignment, until it has asked the group.
        elif self._feed.assigned_since(self._lost_at):
            self._claim()
            return True
        self._feed.wait(IDLE_SECONDS)
        return False

    def _claim(self) -> None:
        self._lost_at = time.monotonic()
        drop_partial_state(self._store, self._settings)
        self._learner.claim()
        recover(self._learner, self._store, self._settings, self._heartbeat.beat)
        checkpoint = self._learner.head.checkpoint
        self._go_to(checkpoint.log, checkpoint.offset)
        self._unwritten = deque([max(0, checkpoint.sequence - Written.read(self._store).archived)])
        self._lost_at, self._check_at = None, 0.0
        _log.info("learning", role="learner", sequence=checkpoint.sequence, offset=checkpoint.offset)

    def _has_work(self) -> bool:
        if time.monotonic() >= self._check_at:
            self._check()
        if self._outbox_is_full():
            time.sleep(WRITER_WAIT_SECONDS)
            return False
        if not self._taken:
            self._taken.extend(self._feed.take(0, self._offset))
        if not self._taken:
            self._feed.wait(IDLE_SECONDS)
        return bool(self._taken)

    def _go_to(self, identity: str, offset: int) -> None:
        self._identity, self._offset = identity, offset
        self._taken.clear()
        self._feed.restart(0)

    def _check(self) -> None:
        """Notices, even while no review arrives, a store that went back in time and a topic made anew."""
        if self._store.has_lost_cells() or Head.read(self._store).checkpoint != self._learner.head.checkpoint:
            raise Fenced("it is not as this learner left it")
        if (identity := self._log.identity("analysed")) != self._identity:
            self._go_to(identity, 0)
        self._check_at = time.monotonic() + CHECK_SECONDS

    def _outbox_is_full(self) -> bool:
        bound = self._settings.pipeline.outbox
        if len(self._unwritten) % 256 and sum(self._unwritten) <= bound:
            return False
        for _ in range(len(self._unwritten) - self._store.outbox_length()):
            self._unwritten.popleft()
        return sum(self._unwritten) > bound

    def _next_batch(self) -> tuple[list[Analysed], int]:
        """With the offset that follows it."""
        batch: list[Analysed] = []
        events = 0
        while self._taken and events < self._settings.pipeline.batch:
            offset, _, value = self._taken[0]  # it stays if it is a later release's
            try:
                batch.append(Analysed.decode(value))
                events += len(batch[-1].events) + len(batch[-1].rejects)
            except msgspec.DecodeError:
                _log.warning("skipped a message that no analyser wrote", role="learner", offset=offset)
            self._taken.popleft()
        return batch, offset + 1

    def _learn(self, batch: list[Analysed], offset: int) -> int:
        """The commit is the one step with any effect. After a failure anywhere, the store is claimed anew."""
        self._lost_at = time.monotonic()
        batch = list(without_gaps(batch, self._learner.head.checkpoint.sources))
        self._learner.apply(batch)
        self._learner.commit(self._identity, offset)
        self._lost_at, self._offset = None, offset

        now = time.time()
        live = [message.records()["logged"] for message in batch if message.source and message.events]
        self._heartbeat.observe_visible((now - float(logged[0]), len(logged)) for logged in live)
        self._unwritten.append(sum(len(message.events) + len(message.rejects) for message in batch))
        return self._unwritten[-1]
