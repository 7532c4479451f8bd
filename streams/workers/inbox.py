"""The feed on Kafka: a Faust agent fills it, and the log itself supplies whatever the agent missed."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from reviewcore.log import Log, Message, Topic
from streams.workers.feed import READ_MESSAGES

MOST_BYTES = 6 * 1024 * 1024
# A partition that is silent for this long is read directly, in case its consumer is stuck.
SILENT_SECONDS = 2.0
LONGEST_NOTED = 0.05  # seconds; more than that is a backlog, and says nothing of a trickle


class Cursor(NamedTuple):
    """Where a worker stands in a partition. Each restart begins a new run."""

    run: int
    offset: int


class Delivery(NamedTuple):
    """What one fetch brought of one partition."""

    partition: int
    run: int
    messages: list[Message]


@dataclass
class _Lane:
    cursor: Cursor
    waiting: deque[Message] = field(default_factory=deque)
    size: int = 0
    direct_read_at: float = 0.0


class Inbox:
    def __init__(self, log: Log, topic: Topic) -> None:
        self.topic: Topic = topic
        self._log = log
        self._lock = threading.Lock()
        self._arrived = threading.Event()
        self._runs = itertools.count()
        self._lanes: dict[int, _Lane] = {}
        self._assigned: frozenset[int] = frozenset()
        self._confirmed = 0.0
        self._busy_since: float | None = None
        self.usual_seconds = 0.0  # from a delivery until the worker waits again

    # The worker's side.

    def assigned(self) -> frozenset[int]:
        return self._assigned

    def assigned_since(self, moment: float) -> bool:
        return self._confirmed > moment

    def take(self, partition: int, offset: int) -> list[Message]:
        with self._lock:
            if partition not in self._assigned:
                return []
            lane = self._lanes.get(partition) or _Lane(Cursor(next(self._runs), offset))
            lane.cursor = Cursor(lane.cursor.run, offset)
            self._lanes[partition] = lane
            messages = _unbroken(lane, offset)
            gap = bool(lane.waiting)
        if not messages:
            if not gap and time.monotonic() < lane.direct_read_at:
                return []
            if messages := self._log.read(self.topic, partition, offset, READ_MESSAGES):
                return messages
        lane.direct_read_at = time.monotonic() + SILENT_SECONDS
        return messages

    def wait(self, seconds: float) -> None:
        if (since := self._busy_since) is not None and not self._arrived.is_set():
            self._busy_since = None
            self.usual_seconds += (min(time.monotonic() - since, LONGEST_NOTED) - self.usual_seconds) / 8
        self._arrived.wait(seconds)
        self._arrived.clear()

    def restart(self, partition: int) -> None:
        with self._lock:
            self._lanes.pop(partition, None)

    # The agent's side.

    def assign(self, partitions: Iterable[int]) -> None:
        with self._lock:
            self._assigned = frozenset(partitions)
            self._lanes.clear()
        self.confirm(time.monotonic())
        self._arrived.set()

    def confirm(self, moment: float) -> None:
        self._confirmed = moment

    def cursors(self) -> dict[int, Cursor]:
        with self._lock:
            return {partition: lane.cursor for partition, lane in self._lanes.items()}

    def is_full(self) -> bool:
        with self._lock:
            return sum(lane.size for lane in self._lanes.values()) > MOST_BYTES

    def put(self, delivery: Delivery) -> None:
        size = sum(map(_size, delivery.messages))
        with self._lock:
            lane = self._lanes.get(delivery.partition)
            if lane and lane.cursor.run == delivery.run:
                lane.waiting.extend(delivery.messages)
                lane.size += size
                self._busy_since = self._busy_since or time.monotonic()
        self._arrived.set()


def _unbroken(lane: _Lane, offset: int) -> list[Message]:
    """Takes the messages that follow on from `offset` one by one, and drops those before it."""
    messages = []
    while lane.waiting and lane.waiting[0].offset <= offset:
        message = lane.waiting.popleft()
        lane.size -= _size(message)
        if message.offset == offset:
            messages.append(message)
            offset += 1
    return messages


def _size(message: Message) -> int:
    return len(message.value) + 200  # with the objects that hold it
