"""Events as JSON messages: one event or an array of them, the same on Kafka and HTTP."""

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

from reviewcore.contract.events import BadEvent, Event, Item, to_event, to_id

# Kafka's default limit is 1 MB, and an analysed message is larger than its source.
MESSAGE_BYTES = 512 * 1024
MAX_NESTING = 32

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
    """Gives one entry for each element of the message, so that a bad one costs only itself."""
    return [_decode_element(bytes(element), now) for element in _split(message)]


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
    parts = in_messages(map(_encoder.encode, events), lambda part: len(part) + 1, most_events)
    return (b"[%b]" % b",".join(group) for group in parts)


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
    message = message.removeprefix(_BYTE_ORDER_MARK).strip()
    if not message.startswith(b"["):
        return [message]
    try:
        return _elements.decode(message)
    except (msgspec.DecodeError, RecursionError, UnicodeDecodeError):
        return _split_damaged(message)


def _split_damaged(array: bytes) -> Iterator[bytes]:
    """Cuts at top-level commas, which saves the neighbours of an element that is not JSON, such as NaN."""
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


def _decode_element(element: bytes, now: float) -> Event | Refused:
    fields: dict[str, Any] = {}
    try:
        fields = _fields(element)
        return to_event(fields, now)
    except BadEvent as error:
        return Refused(error, element, _user(fields))


def _fields(element: bytes) -> dict[str, Any]:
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
