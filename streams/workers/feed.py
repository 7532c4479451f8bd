"""How messages reach a worker. The worker keeps the positions, and the feed gives what follows them."""

from typing import Protocol

from reviewcore.log import Message, Topic
from reviewcore.log.sqlite import SqliteLog

READ_MESSAGES = 4000


class Feed(Protocol):
    def assigned(self) -> frozenset[int]:
        """The partitions that are this worker's."""

    def assigned_since(self, moment: float) -> bool:
        """Whether the assignment has been confirmed after this time.monotonic()."""

    def take(self, partition: int, offset: int) -> list[Message]:
        """What has arrived from `offset` on, with nothing left out in between. It may be nothing yet."""

    def wait(self, seconds: float) -> None:
        """Returns early when something arrives."""

    def restart(self, partition: int) -> None:
        """Forgets what was fetched: the next `take` may name any offset, even of a topic made anew."""


class EmbeddedFeed:
    def __init__(self, log: SqliteLog, topic: Topic) -> None:
        self._log = log
        self._topic = topic

    def assigned(self) -> frozenset[int]:
        return frozenset({0})

    def assigned_since(self, moment: float) -> bool:
        return True

    def take(self, partition: int, offset: int) -> list[Message]:
        return self._log.read(self._topic, partition, offset, READ_MESSAGES)

    def wait(self, seconds: float) -> None:
        self._log.wait(self._topic, seconds)

    def restart(self, partition: int) -> None:
        """Nothing is fetched ahead."""
