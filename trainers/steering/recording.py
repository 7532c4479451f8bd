"""Gathers served lists in memory, at a few microseconds each, until someone takes them to the archive."""

import time

import msgspec

from reviewcore.archive.served import RequestIds, ServedList
from reviewcore.contract.answers import Page
from reviewcore.contract.steering import RECOMMEND
from trainers.pipeline.request import Request

MOST_BYTES = 32 * 1024 * 1024


class Recording:
    def __init__(self, is_on: bool) -> None:
        """Lists get their ids even if it is off."""
        self._is_on, self._ids = is_on, RequestIds()
        self._lines, self._count, self._dropped = bytearray(), 0, 0
        self._encode_into = msgspec.json.Encoder().encode_into

    def __bool__(self) -> bool:
        return bool(self._count or self._dropped)

    def add(self, page: Page, request: Request, call: str, user: str | None, unit: int | None) -> None:
        """Gives the page its id, too."""
        now, filters, plan = time.time(), request.filters, request.plan
        page.request = self._ids.next(now)
        if filters.debug or not (self._is_on and filters.record):
            return
        if len(self._lines) > MOST_BYTES:
            self._dropped += 1
            return
        items, sources = [each.item for each in page.items], [each.source for each in page.items]
        is_first = call == RECOMMEND and not request.shown
        served = ServedList(
            page.request, now, filters.placement or call, items, sources, len(request.shown), is_first, user
        )
        if plan.variant:
            served.experiment, served.variant, served.unit = plan.experiment, plan.variant, unit
        self._encode_into(served, self._lines, -1)
        self._lines += b"\n"
        self._count += 1

    def take(self) -> tuple[bytearray, int, int]:
        """JSON lines, their number, and the number of lists for which there was no room."""
        taken = self._lines, self._count, self._dropped
        self._lines, self._count, self._dropped = bytearray(), 0, 0
        return taken
