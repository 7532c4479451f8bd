"""How messages reach a worker. The worker keeps the offsets, and the consumer gives what follows them."""

from typing import Protocol

from reviewcore.log import Message, Topic
from reviewcore.log.sqlite import SqliteLog

READ_MESSAGES = 4000


class Consumer(Protocol):
    joined: bool  # its group has accepted it at least once

    def check(self) -> None:
        """Raises Unavailable while the worker cannot be a member of its consumer group."""

    def assigned(self) -> frozenset[int]:
        """The partitions that are this worker's."""

    def assigned_since(self, moment: float) -> bool:
        """Whether the assignment has been confirmed after this time.monotonic()."""

    def poll(self, partition: int, offset: int) -> list[Message]:
        """What has arrived from `offset` on, with nothing left out in between. It may be nothing yet."""

    def wait(self, seconds: float) -> None:
        """Returns early when something arrives."""

    def reset(self, partition: int) -> None:
        """Forgets what was fetched: the next `poll` may name any offset, even of a topic made anew."""


class EmbeddedConsumer:
    joined = True

    def __init__(self, log: SqliteLog, topic: Topic) -> None:
        self._log = log
        self._topic = topic

    def check(self) -> None:
        """There is no group."""

    def assigned(self) -> frozenset[int]:
        return frozenset({0})

    def assigned_since(self, moment: float) -> bool:
        return True

    def poll(self, partition: int, offset: int) -> list[Message]:
        return self._log.read(self._topic, partition, offset, READ_MESSAGES)

    def wait(self, seconds: float) -> None:
        self._log.wait(self._topic, seconds)

    def reset(self, partition: int) -> None:
        """Nothing is fetched ahead."""
