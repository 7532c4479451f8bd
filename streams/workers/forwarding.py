"""What an analyser sends for a run of messages, and which of those the learner may take."""

import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec

from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.contract import wire
from reviewcore.contract.events import Event
from reviewcore.formats.analysed import KEPT_BYTES, Analysed, Position, Reject
from reviewcore.formats.facts import FACT
from reviewcore.log import Message

EARLIEST_STAMP = 1e9  # in 2001, before Kafka
CLOCK_SKEW_SECONDS = 60.0  # how far the broker's clock may lead ours

_encoder = msgspec.msgpack.Encoder()


class _Element(NamedTuple):
    offset: int
    number: int  # in its message's array
    logged: float
    content: Event | Reject


def forward(
    source: str, start: Position, messages: Sequence[Message], text: TextModel, most: int = 10_000
) -> list[Analysed]:
    """Covers the messages from `start` on, in parts that fit Kafka and hold at most `most` events."""
    parts = []
    held: list[_Element] = []
    size = 0
    for element in _elements(source, start, messages):
        cost = len(_encoder.encode(element.content)) + FACT.itemsize
        if held and (size + cost > wire.MESSAGE_BYTES or len(held) == most):
            resume = (element.offset, element.number)
            parts.append(_analysed(source, start, resume, held, text))
            start, held, size = resume, [], 0
        held.append(element)
        size += cost
    parts.append(_analysed(source, start, (messages[-1].offset + 1, 0), held, text))
    return parts


def without_gaps(messages: Iterable[Analysed], learned: Mapping[str, Position]) -> Iterator[Analysed]:
    """Leaves out what follows a gap. Its analyser sees the learner fall behind, and sends it all again."""
    reached = dict(learned)
    for message in messages:
        position = reached.get(message.source, (0, 0))
        if message.start <= position:
            reached[message.source] = max(position, message.resume)
            yield message


def _elements(source: str, start: Position, messages: Iterable[Message]) -> Iterator[_Element]:
    now = time.time()
    for offset, stamp, value in messages:
        # On a topic that keeps its producers' timestamps, one may be absent or absurd.
        logged = stamp if EARLIEST_STAMP <= stamp <= now + CLOCK_SKEW_SECONDS else now
        first = start[1] if offset == start[0] else 0
        for index, decoded in enumerate(wire.decode(value, now)[first:], first):
            if isinstance(decoded, wire.Refused):
                error, original, user = decoded
                reject = Reject(
                    error.field, str(error), source, offset, index, logged, original[:KEPT_BYTES], user
                )
                yield _Element(offset, index, logged, reject)
            else:
                if decoded.time is None:
                    decoded.time = logged
                yield _Element(offset, index, logged, decoded)


def _analysed(
    source: str, start: Position, resume: Position, elements: Sequence[_Element], text: TextModel
) -> Analysed:
    events = [element.content for element in elements if not isinstance(element.content, Reject)]
    rejects = [element.content for element in elements if isinstance(element.content, Reject)]
    packed = b""
    if events:
        facts = facts_of(events, text)
        places = [element[:3] for element in elements if not isinstance(element.content, Reject)]
        facts["offset"], facts["index"], facts["logged"] = zip(*places, strict=True)
        packed = facts.tobytes()
    return Analysed(events, packed, rejects, source, resume, start=start)
