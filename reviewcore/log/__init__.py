"""The log's interface: topics of messages in numbered partitions."""

from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple, Protocol

Topic = Literal["reviews", "analysed", "rejected"]
TOPICS: tuple[Topic, ...] = ("reviews", "analysed", "rejected")


class Message(NamedTuple):
    offset: int
    time: float
    value: bytes


class Span(NamedTuple):
    """The offsets that a partition holds."""

    start: int
    end: int  # one past the last


class Log(Hashable, Protocol):
    """Safe to use from several threads. A log that is down or full raises Unavailable, quickly."""

    def partitions(self, topic: Topic) -> int: ...

    def identity(self, topic: Topic) -> str:
        """Changes when the topic is made anew, and its offsets with it."""

    def append(self, topic: Topic, messages: Sequence[tuple[int, bytes]]) -> dict[int, int]:
        """Writes each (partition, value) in order. Once they are durable, gives each partition's end."""

    def spans(self, topic: Topic) -> list[Span]:
        """By partition."""

    def read(self, topic: Topic, partition: int, offset: int, most: int) -> list[Message]:
        """What is there now, from `offset` or from the oldest message if that is later.

        Offsets at the end that hold nothing, such as a transaction's marker, read as one empty array.
        """

    def close(self) -> None: ...


def source_of(identity: str, partition: int) -> str:
    """The name under which a position in the reviews topic is stored."""
    return f"{identity}:{partition}"
