"""Events as JSON messages: one event or an array of them, the same on Kafka and HTTP."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

import msgspec

from reviewcore.contract.api import MAX_EVENTS
from reviewcore.contract.envelopes import ENVELOPE_FIELDS, is_framed, unwrapped, without_frame
from reviewcore.contract.events import BadEvent, Event, Item, to_event, to_id

# Kafka's default limit is 1 MB, and an analysed message is larger than its source.
MESSAGE_BYTES = 512 * 1024
MAX_NESTING = 32
SHORTEST_EVENT_BYTES = len(b'{"type":"item","item":1}')
MOST_SPLIT_AT_ONCE = 200_000  # elements: each takes 60 bytes, however short it is

Part = TypeVar("Part")

_elements = msgspec.json.Decoder(list[msgspec.Raw])
_value = msgspec.json.Decoder()
_encoder = msgspec.json.Encoder()
_STRING_OR_BRACKET = re.compile(rb'"(?:[^"\\]++|\\.)*+"?|[\[\]{},]', re.DOTALL)
_SURROGATE_ESCAPE = re.compile(rb"\\u[dD][89a-fA-F][0-9a-fA-F]{2}")
_BYTE_ORDER_MARK = b"\xef\xbb\xbf"


class Refused(NamedTuple):
    """An element of a message that is not a valid event."""

    error: BadEvent
    original: bytes
    user: str | None  # where it could be read, so that erasure finds what is kept of it


def decode(message: bytes, now: float) -> list[Event | Refused]:
    return list(entries(message, now))


def entries(message: bytes, now: float) -> Iterator[Event | Refused]:
    """Gives one entry for each element of the message, so that a bad one costs only itself.

    Only past MAX_EVENTS refusals are scraps, which are too short to be an event, refused together.
    """
    refused = scraps = 0
    for element in _split(message):
        if refused >= MAX_EVENTS and len(element) < SHORTEST_EVENT_BYTES:
            scraps += 1
            continue
        for entry in _decode_element(bytes(element), now):
            refused += type(entry) is Refused
            yield entry
    if scraps:
        yield Refused(BadEvent("event", f"is too short to be one, in {scraps:,} more elements"), b"", None)


def count(message: bytes) -> int:
    """The elements of a message, whatever they hold."""
    return sum(1 for _ in _split(message))


def with_half_pairs(text: bytes) -> object:
    """Reads JSON that msgspec refused, if only for an escape such as \\ud83d without its other half.

    Raises what else is wrong with it, as msgspec does. `to_event` mends or refuses the halves.
    """
    _value.decode(surrogates_masked(text))
    return json.loads(text.decode())


def surrogates_masked(text: bytes) -> bytes:
    """The same JSON in shape and length. Whole pairs are masked too, so it is only for checking."""
    return _SURROGATE_ESCAPE.sub(rb"\\ufffd", text)


def key_of(event: Event) -> str:
    """The id whose partition carries the event."""
    return event.item if isinstance(event, Item) else event.user or ""


def encode(events: Iterable[Event], most_events: int = 10_000) -> Iterator[bytes]:
    """Packs events, in order, into arrays that stay within MESSAGE_BYTES unless one event is larger."""
    return (array for array, _ in encode_counting(events, most_events))


def encode_counting(events: Iterable[Event], most_events: int = 10_000) -> Iterator[tuple[bytes, int]]:
    """Each array, with its length."""
    parts = in_messages(map(_encoder.encode, events), lambda part: len(part) + 1, most_events)
    return ((b"[%b]" % b",".join(group), len(group)) for group in parts)


def in_messages(
    parts: Iterable[Part], size_of: Callable[[Part], int], most: float = math.inf
) -> Iterator[list[Part]]:
    """Cuts a run into groups of under MESSAGE_BYTES. A part that is larger goes alone."""
    group: list[Part] = []
    size = 0
    for part in parts:
        cost = size_of(part)
        if group and (size + cost >= MESSAGE_BYTES or len(group) == most):
            yield group
            group, size = [], 0
        group.append(part)
        size += cost
    if group:
        yield group


def _split(message: bytes) -> Iterable[bytes | msgspec.Raw]:
    message = without_frame(message).removeprefix(_BYTE_ORDER_MARK).strip()
    if not message.startswith(b"["):
        return [message]
    if len(message) <= MOST_SPLIT_AT_ONCE or message.count(b",") <= MOST_SPLIT_AT_ONCE:
        with suppress(msgspec.DecodeError, RecursionError, UnicodeDecodeError):
            return _elements.decode(message)
    return _split_at_commas(message)


def _split_at_commas(array: bytes) -> Iterator[bytes]:
    """Slower, but lazy, and it saves the neighbours of an element that is not JSON, such as NaN."""
    start = 1
    for mark, depth in _marks(array):
        if depth == 1 and mark[0] == b",":
            yield array[start : mark.start()]
            start = mark.end()
        elif depth == 0:
            yield array[start : mark.start()]
            if rest := array[mark.end() :]:
                yield rest
            return
    yield array[start:]


def _marks(text: bytes) -> Iterator[tuple[re.Match[bytes], int]]:
    """Each string, bracket and comma, with the depth of nesting after it."""
    depth = 0
    for mark in _STRING_OR_BRACKET.finditer(text):
        first = text[mark.start()]
        depth += (first in b"[{") - (first in b"]}")
        yield mark, depth


def _decode_element(element: bytes, now: float) -> Sequence[Event | Refused]:
    """An envelope may hold no event, or two."""
    fields: dict[str, Any] = {}
    try:
        fields = _fields(element)
        if ENVELOPE_FIELDS.isdisjoint(fields):
            return (to_event(fields, now),)
        events = []
        for fields in unwrapped(fields, _fields):  # noqa: B020 - a refusal names the innermost user
            events.append(to_event(fields, now))
        return events
    except BadEvent as error:
        # A fresh error, without the traceback that would keep every frame of this call alive.
        return (Refused(BadEvent(error.field, error.problem), element, _user(fields)),)


def _fields(element: bytes) -> dict[str, Any]:
    if is_framed(element):
        raise BadEvent("event", "has Schema Registry's frame around Avro or Protobuf: only JSON is taken")
    may_be_deep = element.count(b"[") + element.count(b"{") > MAX_NESTING
    if may_be_deep and any(depth > MAX_NESTING for _, depth in _marks(element)):
        raise BadEvent("event", f"is nested deeper than {MAX_NESTING} levels")
    try:
        try:
            fields = _value.decode(element)
        except msgspec.DecodeError:
            fields = with_half_pairs(element)
    except UnicodeDecodeError:
        raise BadEvent("event", "is not UTF-8") from None
    except msgspec.DecodeError as error:
        raise BadEvent("event", f"is not valid JSON ({error})") from None
    if type(fields) is not dict:
        raise BadEvent("event", "must be a JSON object")
    return fields


def _user(fields: dict[str, Any]) -> str | None:
    try:
        return to_id(fields, "user")
    except BadEvent:
        return None
