"""The way of posted events: checked, made durable in the log, and watched until they show."""

import asyncio
import itertools
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import msgspec

from reviewcore.contract import wire
from reviewcore.contract.api import MAX_EVENTS, BadField, Failure, NotLearned
from reviewcore.contract.envelopes import without_frame
from reviewcore.contract.events import Event
from reviewcore.errors import BadInput, Unavailable
from reviewcore.log import Ends, Log, source_of
from reviewcore.log.sending import send_and_place
from reviewcore.monitoring import progress
from reviewcore.settings.server import ServerSettings
from reviewcore.state import passed_over
from reviewcore.store import Store
from serving.batcher import Batcher
from serving.breaker import Breaker
from serving.http.endpoint import decode_body
from serving.http.replies import Refusal

# A body up to this size is too short to hold more than MAX_EVENTS, and takes too little time for a thread.
SMALL_BODY_BYTES = MAX_EVENTS
FIRST_LOOK_SECONDS = 0.002
SLOWEST_LOOK_SECONDS = 0.05


@dataclass(frozen=True)
class Sent:
    identity: str  # of the reviews topic
    ends: Ends
    contents: list[list[Event]]  # of each message, which other requests may share


class Intake:
    def __init__(
        self,
        settings: ServerSettings,
        log: Log,
        store: Store,
        on_log: Breaker,
        on_store: Breaker,
        on_both: Breaker,
    ) -> None:
        self._settings, self._log, self._store = settings, log, store
        self._on_log, self._on_store, self._on_both = on_log, on_store, on_both
        self.send = Batcher(self._send_together).submit

    async def wait_until_visible(self, sent: Sent) -> bool:
        visible = partial(progress.is_visible, self._store, sent.identity, sent.ends)
        return await wait_until(visible, self._on_store, self._settings.wait_seconds)

    async def outcome(self, sent: Sent, events: list[Event]) -> list[NotLearned] | None:
        """Waits until a request's events are visible. None if what became of them is not known in time."""
        if not await self.wait_until_visible(sent):
            return None
        messages = [
            passed_over.PassedOver(source_of(sent.identity, partition), offset, logged)
            for partition, offset, logged in sent.ends.places
        ]
        with suppress(Unavailable):  # the events are durable all the same
            if await self._on_store.here(passed_over.look_up, self._store, messages):
                reasons = {
                    id(event): passed_over.REASONS[passed_over.Cause(cause)]
                    for message, content in zip(messages, sent.contents, strict=True)
                    for event, cause in zip(content, message.causes, strict=False)
                    if cause
                }
                return [
                    NotLearned(n, reasons[id(each)]) for n, each in enumerate(events) if id(each) in reasons
                ]
        return None

    async def _send_together(self, requests: list[list[Event]]) -> list[Sent]:
        """Requests that came during the last write share the next one, and so its wait for the disk."""
        # Without the store the backlog is unknown, but the log can still keep what is sent.
        with suppress(Unavailable):
            backlog = await self._on_both.aside(progress.backlog, self._log, self._store)
            if backlog >= self._settings.most_backlog:
                raise Refusal(429, f"{backlog:,} messages wait to be learned: send this again in a moment")
        return [await self._on_log.aside(self._write, requests)] * len(requests)

    def _write(self, requests: list[list[Event]]) -> Sent:
        identity = self._log.identity("reviews")
        return Sent(identity, *send_and_place(self._log, itertools.chain.from_iterable(requests)))


async def wait_until(holds: Callable[[], bool], on_store: Breaker, seconds: float) -> bool:
    """Whether the store came to show it in time. Never fails: what is waited for is durable already."""
    deadline, pause = time.monotonic() + seconds, FIRST_LOOK_SECONDS
    with suppress(Unavailable, asyncio.CancelledError):  # cancelled only when the server stops
        while time.monotonic() < deadline:
            await asyncio.sleep(pause)
            if await on_store.here(holds):
                return True
            pause = min(pause * 1.1, SLOWEST_LOOK_SECONDS)
    return False


async def read_events(body: bytes) -> list[Event]:
    """All of the body's events, or a refusal that names each bad one."""
    return _checked(body) if len(body) <= SMALL_BODY_BYTES else await asyncio.to_thread(_counted, body)


def _counted(body: bytes) -> list[Event]:
    """Counts first, because a report on millions of elements, or on broken JSON, would take long."""
    body = without_frame(body)
    if body.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"["):
        count = len(decode_body(wire.surrogates_masked(body), list[msgspec.Raw]))
        if count > MAX_EVENTS:
            raise BadInput(f"no event was taken: a request holds at most {MAX_EVENTS:,}, not {count:,}")
    return _checked(body)


def _checked(body: bytes) -> list[Event]:
    events, bad = [], []
    for index, entry in enumerate(wire.decode(body, time.time())):
        if isinstance(entry, wire.Refused):
            bad.append(BadField(index, entry.error.field, entry.error.problem))
        else:
            events.append(entry)
    if bad:
        raise Refusal(422, Failure.of_events(bad))
    return events
