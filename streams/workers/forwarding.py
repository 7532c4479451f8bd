"""What an analyser sends for a run of messages, and which of those the learner may take."""

import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec

from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.contract import wire
from reviewcore.contract.events import Event
from reviewcore.formats.analysed import KEPT_BYTES, Analysed, Position, Reject
from reviewcore.formats.facts import FACT
from reviewcore.log import Fingerprint, Message, fingerprint
from reviewcore.state.head import Checkpoint

EARLIEST_STAMP = 1e9  # in 2001, before Kafka
CLOCK_SKEW_SECONDS = 60.0  # how far the broker's clock may lead ours

_encoder = msgspec.msgpack.Encoder()


class _Element(NamedTuple):
    offset: int
    number: int  # in its message's array
    logged: float
    content: Event | Reject


def forward(
    source: str,
    start: Position,
    messages: Sequence[Message],
    text: TextModel,
    most: int = 10_000,
    follows: Fingerprint | None = None,
) -> Iterator[Analysed]:
    """Covers the messages from `start` on, in parts that fit Kafka and hold at most `most` events."""
    covered = 0
    for resume, elements in _in_parts(source, start, messages, most):
        stop = bisect_left(messages, resume, key=lambda message: (message.offset, 0))
        part = _analysed(source, start, resume, elements, text)
        part.follows, part.last = follows, fingerprint(messages[covered:stop], follows)
        start, follows, covered = resume, part.last, stop
        yield part


def continuing(messages: Iterable[Analysed], checkpoint: Checkpoint) -> Iterator[Analysed]:
    """Those that go on exactly where their source stands. An analyser sends anything else again.

    The fingerprints chain the messages, so that offsets which Kafka has used twice are not confused.
    """
    reached: dict[str, tuple[Position, Fingerprint | None]] = {}
    for message in messages:
        position, last = reached.get(message.source) or checkpoint.position_in(message.source)
        if not message.source:
            yield message
        elif (message.start, message.follows) == (position, last):
            reached[message.source] = message.resume, message.last
            yield message


def _in_parts(
    source: str, start: Position, messages: Sequence[Message], most: int
) -> Iterator[tuple[Position, list[_Element]]]:
    """The elements of each part, after the first position that it does not cover."""
    held: list[_Element] = []
    size = 0
    for element in _elements(source, start, messages):
        cost = len(_encoder.encode(element.content)) + FACT.itemsize
        if held and (size + cost > wire.MESSAGE_BYTES or len(held) == most):
            yield (element.offset, element.number), held
            held, size = [], 0
        held.append(element)
        size += cost
    yield (messages[-1].offset + 1, 0), held


def _elements(source: str, start: Position, messages: Iterable[Message]) -> Iterator[_Element]:
    now = time.time()
    for offset, stamp, value in messages:
        # On a topic that keeps its producers' timestamps, one may be absent or absurd.
        logged = stamp if EARLIEST_STAMP <= stamp <= now + CLOCK_SKEW_SECONDS else now
        first = start[1] if offset == start[0] else 0
        for index, decoded in enumerate(islice(wire.entries(value, now), first, None), first):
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
