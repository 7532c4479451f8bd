"""Estimates the events that wait in a partition. A message may hold one event or thousands."""

from functools import lru_cache
from statistics import fmean

import msgspec
from msgspec import Raw, Struct

from reviewcore.contract import wire
from reviewcore.formats.analysed import Position
from reviewcore.log import Fingerprint, Log, Span, Topic

MOST_SAMPLES = 4

# The generation in which the learner's position in a partition was last found to be good.
_located: dict[tuple[Log, Topic, int], int] = {}


class _Contents(Struct):
    """Of an analysed message."""

    events: list[Raw] = []
    rejects: list[Raw] = []


def unread_events(
    log: Log, topic: Topic, partition: int, span: Span, position: Position, last: Fingerprint | None
) -> int:
    """It is 0 only if no message waits, and no loss that the learner has yet to record."""
    generation = log.generation(topic)
    offset, index = position
    first = max(offset, span.start)
    if first < span.end:
        # Samples lie on a grid, so that the same ones serve again while the backlog drains.
        stride = 1 << ((span.end - first - 1) // MOST_SAMPLES).bit_length()
        offsets = range(first + -first % stride, span.end, stride)
        mean = fmean(_events_at(log, topic, log.identity(topic), partition, each) for each in offsets)
        return max(1, round(mean * (span.end - first)) - index)
    if offset != span.end or _located.get((log, topic, partition)) != generation:
        if log.locate(topic, partition, offset, last) != (offset, last):
            return 1
        _located[log, topic, partition] = generation
    return 0


@lru_cache(maxsize=4096)
def _events_at(log: Log, topic: Topic, _identity: str, partition: int, offset: int) -> int:
    messages = log.read(topic, partition, offset, 1)
    if not messages:  # it is in an open transaction
        return 1
    if topic == "reviews":
        return wire.count(messages[0].value)
    try:
        contents = msgspec.msgpack.decode(messages[0].value, type=_Contents)
    except msgspec.DecodeError:
        return 0
    return len(contents.events) + len(contents.rejects)
