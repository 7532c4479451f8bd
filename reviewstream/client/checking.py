"""Checks a caller's events before any of them is sent."""

import time
from collections.abc import Iterable, Mapping
from typing import Any

import msgspec

from reviewcore.contract.api import BadField, Failure
from reviewcore.contract.events import BadEvent, Event, to_event
from reviewstream.client.errors import BadEvents
from reviewstream.client.frames import is_frame, records

Sendable = Event | Mapping[str, Any]


def checked(events: Sendable | Iterable[Sendable]) -> list[Event]:
    now = time.time()
    events = records(events) if is_frame(events) else events
    good, bad = [], []
    for index, event in enumerate([events] if isinstance(events, Mapping | msgspec.Struct) else events):
        try:
            good.append(to_event(_fields(event), now))
        except BadEvent as error:
            bad.append(BadField(index, error.field, error.problem))
    if bad:
        raise BadEvents(Failure.of_events(bad))
    return good


def _fields(event: object) -> dict[str, Any]:
    """As the service would read it, so a datetime is its ISO text and NaN is a missing value."""
    try:
        try:
            fields = msgspec.json.decode(_encoder.encode(event))
        except UnicodeEncodeError:  # half an emoji, which `to_event` mends
            fields = msgspec.to_builtins(event, enc_hook=_plain)
    except (TypeError, ValueError, RecursionError) as error:
        raise BadEvent("event", f"cannot be written as JSON ({type(error).__name__})") from None
    if type(fields) is not dict:
        raise BadEvent("event", "must be a dict or an event, such as Review")
    return fields


def _plain(value: Any) -> object:
    """What rows of NumPy and pandas hold."""
    if isinstance(value, Mapping):
        return dict(value)
    for method in ("tolist", "isoformat"):
        if hasattr(value, method):
            return getattr(value, method)()
    raise TypeError


_encoder = msgspec.json.Encoder(enc_hook=_plain)
