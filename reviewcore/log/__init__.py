"""The log's interface: topics of messages in numbered partitions."""

import zlib
from collections.abc import Hashable, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol

Topic = Literal["reviews", "analysed", "rejected"]
TOPICS: tuple[Topic, ...] = ("reviews", "analysed", "rejected")
NO_EVENTS = b"[]"
NO_TIME = 0.0


class Message(NamedTuple):
    offset: int
    time: float
    value: bytes


class Span(NamedTuple):
    """The offsets that a partition holds."""

    start: int
    end: int  # one past the last


class Fingerprint(NamedTuple):
    """Identifies the last message that was read, since a log that loses its tail uses its offsets again."""

    offset: int
    checksum: int
    latest: float  # the greatest time of any message up to it


class Place(NamedTuple):
    """Where and when a message was written."""

    partition: int
    offset: int
    time: float


class Ends(dict[int, int]):
    """By partition, the offset that follows what was written. `times` has the last message's time."""

    def __init__(self, places: Sequence[Place]) -> None:
        super().__init__({place.partition: place.offset + 1 for place in places})
        self.places, self.times = places, {place.partition: place.time for place in places}


class Log(Hashable, Protocol):
    """Safe to use from several threads. A log that is down or full raises Unavailable, quickly."""

    def partitions(self, topic: Topic) -> int: ...

    def identity(self, topic: Topic) -> str:
        """Changes when the topic is made anew, and its offsets with it."""

    def generation(self, topic: Topic) -> int:
        """Changes whenever the topic may have lost its tail. It is cheap, and `locate` says if it has."""

    def locate(
        self, topic: Topic, partition: int, offset: int, last: Fingerprint | None
    ) -> tuple[int, Fingerprint | None]:
        """Where a reader that stands at `offset`, after the message `last`, must go on, and after which one.

        That is earlier if the log lost its tail, and later if unread messages have expired.
        """

    def rewritten(self, topic: Topic, read: Mapping[int, Fingerprint]) -> list[int]:
        """A quick filter for `locate`: the partitions with a newer message at an offset that was read."""

    def append(self, topic: Topic, messages: Sequence[tuple[int, bytes]]) -> Ends:
        """Writes each (partition, value) in order, and returns once they are durable."""

    def spans(self, topic: Topic) -> list[Span]:
        """By partition."""

    def read(self, topic: Topic, partition: int, offset: int, most: int) -> list[Message]:
        """What is there now, from `offset` or from the oldest message if that is later.

        Offsets at the end that hold nothing, such as a transaction's marker, read as NO_EVENTS at NO_TIME.
        """

    def close(self) -> None: ...


def source_of(identity: str, partition: int) -> str:
    """The name under which a position in the reviews topic is stored."""
    return f"{identity}:{partition}"


def fingerprint(messages: Sequence[Message], before: Fingerprint | None) -> Fingerprint | None:
    """Of a reader that had `before`, and has read these messages since."""
    last = next((message for message in reversed(messages) if message.time != NO_TIME), None)
    if last is None:
        return before
    latest = max(message.time for message in messages)
    checksum = zlib.crc32(last.value, round(1000 * last.time) % 2**32)
    return Fingerprint(last.offset, checksum, max(latest, before.latest) if before else latest)
