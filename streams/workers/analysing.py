"""The analyser: turns messages of `reviews` into messages of `analysed`."""

import itertools
import time
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import structlog

from features.text.model import LatestTextModel
from reviewcore.backends import open_storage
from reviewcore.formats.analysed import Analysed, Position
from reviewcore.log import Fingerprint, Log, source_of
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Checkpoint, Head
from reviewcore.store import Store
from streams.workers import IDLE_SECONDS
from streams.workers.consumer import Consumer
from streams.workers.forwarding import forward
from streams.workers.reader import Discontinuity, PartitionReader

CHECK_SECONDS = 1.0
PARTS_AT_ONCE = 16  # bounds the memory of a step, however much its messages hold
# Until the aspects are settled, every text is read twice. So the analyser then keeps close to the learner.
MOST_TEXTS_AHEAD, LEARNER_WAIT_SECONDS = 6000, 0.05

_log = structlog.get_logger(__name__)


class _Sent(NamedTuple):
    """The learner stands at `position`, after the message `last`, once it has read `analysed` up to `end`."""

    position: Position
    last: Fingerprint | None
    end: int


@dataclass
class _Partition:
    source: str
    reader: PartitionReader
    sent: _Sent
    # An earlier `sent`, kept until the learner gets there: under steady traffic it never has the latest.
    awaited: _Sent
    acknowledged: bool = True
    # Where each part ends that was read with unsettled aspects, and its texts, until it is learned.
    unsettled: deque[tuple[Position, int]] = field(default_factory=deque)

    def advance(self, sent: _Sent) -> None:
        self.sent = sent
        if self.acknowledged:
            self.awaited, self.acknowledged = sent, False

    def is_in_step(self, checkpoint: Checkpoint, read: int) -> bool:
        """Whether the learner, having read `analysed` up to `read`, has taken what it should by then."""
        position, last = checkpoint.position_in(self.source)
        while self.unsettled and self.unsettled[0][0] <= position:
            self.unsettled.popleft()
        if read >= self.awaited.end:
            if position <= self.awaited.position and (position, last) != self.awaited[:2]:
                return False
            self.awaited, self.acknowledged = self.sent, self.awaited is self.sent
        return position <= self.sent.position


class Analysing:
    """Starts each partition where the learner stands, and goes back there if the learner misses a message."""

    def __init__(self, settings: Settings, log: Log, store: Store, consumer: Consumer) -> None:
        self._log, self._store, self._consumer = log, store, consumer
        self._text = LatestTextModel(Registry(open_storage(settings)), settings.text)
        self._text.get().analyse(["A first text loads the kernels."])
        self._batch, self._is_pinned = settings.pipeline.batch, settings.learning.pinned
        self._assigned: frozenset[int] = frozenset()
        self._partitions: dict[int, _Partition] = {}  # also those that a rebalance may yet give back
        self._identities = ("", "")
        self._output_generation = 0
        self._check_at = 0.0

    @property
    def standby(self) -> bool:
        return not self._assigned

    @property
    def ready(self) -> bool:
        return self._consumer.joined

    def step(self) -> int:
        self._consumer.check()
        assigned = self._consumer.assigned()
        if assigned != self._assigned or time.monotonic() >= self._check_at:
            self._follow_learner(assigned)
        if self._is_too_far_ahead():
            time.sleep(LEARNER_WAIT_SECONDS)
            self._check_at = 0.0
            return 0
        parts = ((number, part) for number in sorted(assigned) for part in self._analyse(number))
        events, idle = 0, True
        while batch := list(itertools.islice(parts, PARTS_AT_ONCE)):
            end = self._log.append("analysed", [(0, part.encode()) for _, part in batch])[0]
            for number, part in batch:
                self._partitions[number].advance(_Sent(part.resume, part.last, end))
                if not (self._is_pinned or self._text.get().is_settled):
                    texts = int(np.count_nonzero(part.records()["analysis"]["stars"]))
                    self._partitions[number].unsettled += [(part.resume, texts)] if texts else []
                events, idle = events + len(part.events) + len(part.rejects), False
        if idle:
            self._consumer.wait(IDLE_SECONDS)
        return events

    def _is_too_far_ahead(self) -> bool:
        parts = (part for number in self._assigned for part in self._partitions[number].unsettled)
        return sum(texts for _, texts in parts) > MOST_TEXTS_AHEAD

    def _analyse(self, number: int) -> Iterator[Analysed]:
        partition = self._partitions[number]
        source, (start, last, _) = partition.source, partition.sent
        polled = partition.reader.poll(start, last)
        if isinstance(polled, Discontinuity):
            resume = (polled.offset, 0)
            yield Analysed(
                source=source, start=start, follows=last, resume=resume, last=polled.last, loss=polled.loss
            )
        elif polled:
            yield from forward(source, start, polled, self._text.get(), self._batch, last)

    def _follow_learner(self, assigned: frozenset[int]) -> None:
        reviews, analysed = identities = self._log.identity("reviews"), self._log.identity("analysed")
        if identities != self._identities:
            self._partitions, self._identities = {}, identities
        if (generation := self._log.generation("analysed")) != self._output_generation:
            self._allow_for_truncation()
            self._output_generation = generation
        checkpoint = Head.read(self._store).checkpoint
        read, _ = checkpoint.position_in_analysed(analysed)
        for number in sorted(assigned):
            if number not in self._partitions or not self._partitions[number].is_in_step(checkpoint, read):
                source = source_of(reviews, number)
                reader = PartitionReader(self._log, self._consumer, "reviews", reviews, number)
                sent = _Sent(*checkpoint.position_in(source), read)
                self._partitions[number] = _Partition(source, reader, sent, sent)
                _log.info("analysing", role="analyser", partition=number, offset=sent.position[0])
        self._assigned, self._check_at = assigned, time.monotonic() + CHECK_SECONDS

    def _allow_for_truncation(self) -> None:
        """If `analysed` lost its tail, the learner may never reach the offsets that were sent to."""
        (span,) = self._log.spans("analysed")
        for partition in self._partitions.values():
            if partition.sent.end > span.end:
                partition.sent = partition.awaited = partition.sent._replace(end=span.end)
