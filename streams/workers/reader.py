"""Reads one partition for a worker, and notices where the log does not go on from what was read."""

import time
from typing import NamedTuple

from reviewcore.formats.analysed import Loss, Position
from reviewcore.log import Fingerprint, Log, Message, Topic
from streams.workers.consumer import Consumer


class Discontinuity(NamedTuple):
    """The worker must record the loss, and go on from `offset`, which follows the message `last`."""

    loss: Loss
    offset: int
    last: Fingerprint | None


class PartitionReader:
    def __init__(self, log: Log, consumer: Consumer, topic: Topic, identity: str, partition: int) -> None:
        self._log, self._consumer = log, consumer
        self._topic, self._partition = topic, partition
        self.identity = identity
        self._generation: int | None = None  # in which the worker's position was last found to be good

    def poll(self, position: Position, last: Fingerprint | None) -> list[Message] | Discontinuity:
        if (generation := self._log.generation(self._topic)) != self._generation:
            self._consumer.reset(self._partition)
            if found := self._discontinuity(position, last):
                return found if self._is_current(generation) else []
            self._generation = generation
        messages = self._consumer.poll(self._partition, position[0])
        # Transactions leave gaps between offsets too.
        if messages and messages[0].offset > position[0] and (found := self._discontinuity(position, None)):
            return found._replace(last=last) if self._is_current(generation) else []
        return messages if self._is_current(generation) else []

    def _is_current(self, generation: int) -> bool:
        """Asked after a read, so that nothing is taken from a log that changed before or during it."""
        return (self._log.generation(self._topic), self._log.identity(self._topic)) == (
            generation,
            self.identity,
        )

    def _discontinuity(self, position: Position, last: Fingerprint | None) -> Discontinuity | None:
        offset, index = position
        resume, before = self._log.locate(self._topic, self._partition, offset, last)
        if resume > offset:
            loss = Loss("expired", self._topic, self._partition, offset, resume - offset, time.time())
        elif (resume, before) != (offset, last):
            count = offset + (index > 0) - resume
            loss = Loss("truncated", self._topic, self._partition, resume, count, time.time())
        else:
            return None
        return Discontinuity(loss, resume, before)
