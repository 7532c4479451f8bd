"""The consumer on Kafka: a Faust agent fills this buffer, and the log supplies whatever the agent missed."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from reviewcore.errors import Unavailable
from reviewcore.log import Log, Message, Topic
from streams.workers.consumer import READ_MESSAGES

MOST_BYTES = 6 * 1024 * 1024
MESSAGE_OVERHEAD_BYTES = 200  # of the objects that hold one
# A partition that is silent for this long is read directly, in case the agent is stuck.
SILENT_SECONDS = 2.0
# Longer than any rebalance takes.
JOIN_SECONDS = 45.0
# A batch that takes longer is part of a backlog, and says nothing of a trickle.
LONGEST_BATCH_SECONDS = 0.05
SMOOTHING = 1 / 8


class Cursor(NamedTuple):
    """Where a worker stands in a partition. Each reset begins a new epoch."""

    epoch: int
    offset: int


class Fetch(NamedTuple):
    """What one fetch brought of one partition."""

    partition: int
    epoch: int
    messages: list[Message]


@dataclass
class _Queue:
    cursor: Cursor
    messages: deque[Message] = field(default_factory=deque)
    size: int = 0
    direct_read_at: float = 0.0

    def pop_consecutive(self, offset: int) -> list[Message]:
        """The messages that follow on from `offset` one by one. Those before it are dropped."""
        consecutive = []
        while self.messages and self.messages[0].offset <= offset:
            message = self.messages.popleft()
            self.size -= _size(message)
            if message.offset == offset:
                consecutive.append(message)
                offset += 1
        return consecutive


class FetchBuffer:
    def __init__(self, log: Log, topic: Topic) -> None:
        self.topic: Topic = topic
        self.joined = False
        self.batch_seconds = 0.0  # a moving average, from a fetch until the worker waits again
        self._log = log
        self._lock = threading.Lock()
        self._arrived = threading.Event()
        self._epochs = itertools.count()
        self._queues: dict[int, _Queue] = {}
        self._assigned: frozenset[int] = frozenset()
        self._confirmed = 0.0
        self._joining_since: float | None = None
        self._problem = ""
        self._busy_since: float | None = None

    # The worker's side.

    def check(self) -> None:
        if (since := self._joining_since) is not None and time.monotonic() - since > JOIN_SECONDS:
            raise Unavailable(self._problem or "its consumer group does not answer")
        if self._problem:
            raise Unavailable(self._problem)

    def assigned(self) -> frozenset[int]:
        return self._assigned

    def assigned_since(self, moment: float) -> bool:
        return self._confirmed > moment

    def poll(self, partition: int, offset: int) -> list[Message]:
        with self._lock:
            if partition not in self._assigned:
                return []
            queue = self._queues.get(partition) or _Queue(Cursor(next(self._epochs), offset))
            queue.cursor = Cursor(queue.cursor.epoch, offset)
            self._queues[partition] = queue
            messages = queue.pop_consecutive(offset)
            gap = bool(queue.messages)
        if not messages:
            if not gap and time.monotonic() < queue.direct_read_at:
                return []
            if messages := self._log.read(self.topic, partition, offset, READ_MESSAGES):
                return messages
        queue.direct_read_at = time.monotonic() + SILENT_SECONDS
        return messages

    def wait(self, seconds: float) -> None:
        if (since := self._busy_since) is not None and not self._arrived.is_set():
            self._busy_since = None
            latest = min(time.monotonic() - since, LONGEST_BATCH_SECONDS)
            self.batch_seconds += SMOOTHING * (latest - self.batch_seconds)
        self._arrived.wait(seconds)
        self._arrived.clear()

    def reset(self, partition: int) -> None:
        with self._lock:
            self._queues.pop(partition, None)

    # The agent's side.

    def assign(self, partitions: Iterable[int]) -> None:
        self._set_partitions(partitions)
        self.joined, self._joining_since, self._problem = True, None, ""
        self.confirm(time.monotonic())

    def revoke(self) -> None:
        self._set_partitions(())
        self._joining_since = self._joining_since or time.monotonic()

    def fail(self, problem: str) -> None:
        """The problem stands until the group next assigns partitions."""
        self._problem = problem
        self.revoke()

    def confirm(self, moment: float) -> None:
        self._confirmed = moment

    def cursors(self) -> dict[int, Cursor]:
        with self._lock:
            return {partition: queue.cursor for partition, queue in self._queues.items()}

    def is_full(self) -> bool:
        with self._lock:
            return sum(queue.size for queue in self._queues.values()) > MOST_BYTES

    def put(self, fetch: Fetch) -> None:
        size = sum(map(_size, fetch.messages))
        with self._lock:
            queue = self._queues.get(fetch.partition)
            if queue and queue.cursor.epoch == fetch.epoch:
                queue.messages.extend(fetch.messages)
                queue.size += size
                self._busy_since = self._busy_since or time.monotonic()
        self._arrived.set()

    def _set_partitions(self, partitions: Iterable[int]) -> None:
        with self._lock:
            self._assigned = frozenset(partitions)
            self._queues.clear()
        self._arrived.set()


def _size(message: Message) -> int:
    return len(message.value) + MESSAGE_OVERHEAD_BYTES
