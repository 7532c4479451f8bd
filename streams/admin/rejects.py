"""Sending rejected events again, as they were or as an admin has corrected them."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import msgspec

from reviewcore.archive import Archive
from reviewcore.contract import wire
from reviewcore.contract.events import Event
from reviewcore.errors import BadInput
from reviewcore.formats.notices import Notice
from reviewcore.log import Log
from reviewcore.log.sending import send_events

PAGE = 500


@dataclass
class Outcome:
    sent: int = 0
    problems: list[tuple[int, str]] = field(default_factory=list)  # by the reject's number


def kept_notices(archive: Archive, numbers: Iterable[int] | None) -> Iterator[Notice]:
    """Those with these numbers, or else all of them."""
    if numbers is None:
        after, last = 0, max(archive.kept_rejects.newest(1), default=0)
        while after < last and (page := archive.kept_rejects.after(after, PAGE)):
            yield from (Notice.of(*kept) for kept in page.items())
            after = max(page)
        return
    for number in numbers:
        if number not in (found := archive.kept_rejects.after(number - 1, 1)):
            raise BadInput(f"no kept reject has the number {number}")
        yield Notice.of(number, found[number])


def read_notices(text: bytes) -> list[Notice]:
    try:
        return msgspec.json.Decoder(Notice).decode_lines(text.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise BadInput(
            f"the corrections must be lines as `rejects list` prints them, in UTF-8: {error}"
        ) from None


def resend(log: Log, notices: Iterable[Notice]) -> Outcome:
    """Sends those that are valid now. The others would only be rejected again."""
    outcome = Outcome()
    events: list[Event] = []
    for notice in notices:
        if not notice.content:
            outcome.problems.append((notice.number, "its content was erased, or was empty"))
            continue
        for event in wire.decode(notice.content, time.time()):
            if isinstance(event, wire.Refused):
                outcome.problems.append((notice.number, str(event.error)))
                continue
            if event.time is None:  # so that it replaces no later review, and a second sending is a repeat
                event.time = notice.logged
            events.append(event)
            outcome.sent += 1
        if len(events) >= PAGE:
            send_events(log, events)
            events = []
    send_events(log, events)
    return outcome
