"""Answers the insights' questions in a thread of their own, so that no prediction waits for one."""

import asyncio
import sys
import time
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple, TypeVar, TypeVarTuple

import structlog

from features.insights import Insights
from features.insights.issues import issues
from features.insights.quotes import Quotes, praise_and_complaint
from features.insights.view import Bursts, View
from features.quotes.safety import hazard
from features.text.model import LatestTextModel
from reviewcore.contract.answers import Explanation
from reviewcore.contract.insights import IssuesQuery
from reviewcore.errors import ReviewstreamError, Unavailable
from serving.breaker import Breaker
from serving.http.replies import Refusal
from trainers.influence.bursts import StoredBurst
from trainers.scoring.recommender import Recommender

Result = TypeVar("Result")
Arguments = TypeVarTuple("Arguments")

MOST_WAITING = 256
QUOTED_ITEMS_KEPT = 10_000
# An explanation goes without quotes rather than wait longer, as while a new server reads a large archive.
QUOTES_SECONDS = 5.0
# The counts are refreshed at this share of one core, within these pauses.
REFRESH_SHARE, SHORTEST_PAUSE, LONGEST_PAUSE, PAUSE_GROWTH = 0.003, 2.0, 60.0, 4
# Above this many events a second it waits, so as to take nothing from a backfill.
BACKFILL_RATE = 1_000


class Counts(NamedTuple):
    issues: int
    open_bursts: int


def still_standing(view: View, bursts: list[StoredBurst]) -> list[StoredBurst]:
    """One whose reviews the shop has deleted by itself needs no verdict."""
    return [burst for burst in bursts if len(view.suspects(burst.item, burst.first, burst.last))]


def _spans(bursts: list[StoredBurst], through: int) -> Bursts:
    """A burst may have gone on after `through`, and the index may already hold those reviews."""
    spans: dict[str, list[tuple[int, int]]] = {}
    for burst in bursts:
        spans.setdefault(burst.item, [(through + 1, sys.maxsize)]).append((burst.first, burst.last))
    return spans


class InsightsThread:
    """Use it from the event loop only."""

    def __init__(
        self, insights: Insights, text: LatestTextModel, recommender: Recommender, on_store: Breaker
    ) -> None:
        self.source = insights.source
        self.counts: Counts | None = None  # None until they have been counted, or while they cannot be
        self.problem = ""  # why they cannot be
        self.quotes_seconds: float | None = QUOTES_SECONDS
        self._insights, self._text, self._recommender, self._on_store = insights, text, recommender, on_store
        self._thread = ThreadPoolExecutor(1, "insights")
        self._waiting = 0
        # By item: all that its quotes depend on, and the quotes.
        self._quoted: OrderedDict[str, tuple[object, dict[str, Quotes]]] = OrderedDict()

    async def ask(self, question: Callable[[View, *Arguments], Result], *arguments: *Arguments) -> Result:
        """The answer reflects every event that was learned before this call."""
        through, bursts = await self._on_store.here(self._shop_now)
        return await self._answer(through, bursts, lambda view: question(view, *arguments))

    async def add_quotes(self, explanation: Explanation) -> None:
        item, aspects = explanation.item, [aspect.name for aspect in explanation.aspects]
        if not aspects:
            return
        through, bursts = await self._on_store.here(self._item_now, item)
        basis = through, bursts, self._names()
        known_basis, quotes = self._quoted.get(item, (None, {}))
        quotes = quotes if known_basis == basis else {}
        if missing := [aspect for aspect in aspects if aspect not in quotes]:
            try:
                async with asyncio.timeout(self.quotes_seconds):
                    found = await self._answer(
                        through, bursts, lambda v: praise_and_complaint(v, item, missing)
                    )
            except (TimeoutError, Refusal, ReviewstreamError):
                return  # `keep_current` reports a failure that lasts
            quotes = quotes | found
        self._quoted[item] = basis, quotes
        self._quoted.move_to_end(item)
        if len(self._quoted) > QUOTED_ITEMS_KEPT:
            self._quoted.popitem(last=False)
        for aspect in explanation.aspects:
            aspect.praise, aspect.complaint = pair = quotes.get(aspect.name, (None, None))
            aspect.quotes = [quote for quote in pair if quote]

    async def keep_current(self) -> None:
        """Follows the archive between questions, and counts the issues and bursts for the metrics."""
        self._thread.submit(hazard, "", "", "")  # loads its word lists
        counted, last, pause = None, None, 0.0
        while True:
            await asyncio.sleep(pause)
            waited, pause = pause, SHORTEST_PAUSE
            with suppress(Unavailable):
                through, bursts = await self._on_store.here(self._shop_now)
                is_backfill, last = last is not None and through - last > BACKFILL_RATE * waited, through
                if not is_backfill and counted != (basis := (through, bursts, self._names())):
                    began = time.monotonic()
                    await self._count(through, bursts)
                    counted = None if self.counts is None else basis
                    # One slow count, such as the first, does not bring a long pause by itself.
                    wanted = min((time.monotonic() - began) / REFRESH_SHARE, PAUSE_GROWTH * waited)
                    pause = min(max(wanted, SHORTEST_PAUSE), LONGEST_PAUSE)

    def close(self) -> None:
        self._thread.submit(self._insights.close)
        self._thread.shutdown(wait=False)

    async def _count(self, through: int, bursts: list[StoredBurst]) -> None:
        def count(view: View) -> Counts:
            return Counts(issues(view, IssuesQuery(n=0)).total, len(still_standing(view, bursts)))

        try:
            self.counts = await self._answer(through, bursts, count)
            self.problem = ""
        except Exception as error:  # whatever it is, the loop must go on
            problem = f"insights and quotes are unavailable: {error}"
            if problem != self.problem:
                structlog.get_logger().error("insights and quotes are unavailable", exc_info=error)
            self.counts, self.problem = None, problem

    async def _answer(
        self, through: int, bursts: list[StoredBurst], question: Callable[[View], Result]
    ) -> Result:
        def answer() -> Result:
            self._insights.catch_up(through or 1)  # an empty state may be about to be rebuilt
            model = self._text.get()
            revisions = model.aspect_model.first_revisions if model.aspect_model else ()
            return question(self._insights.view(model.aspect_names, _spans(bursts, through), revisions))

        if self._waiting >= MOST_WAITING:
            raise Refusal(429, f"{MOST_WAITING} questions about insights are waiting: ask again in a moment")
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, answer)
        except OSError as error:
            raise Unavailable(
                f"cannot read the archive or write a temporary file: {error.strerror}"
            ) from None
        finally:
            self._waiting -= 1

    def _names(self) -> list[str]:
        return self._text.get().aspect_names

    def _shop_now(self) -> tuple[int, list[StoredBurst]]:
        """The sequence of the last event, and the open bursts."""
        sequence = self._recommender.sequence()
        return sequence, [burst for burst in self._recommender.bursts() if burst.state == "open"]

    def _item_now(self, item: str) -> tuple[int, list[StoredBurst]]:
        """The same, as far as one item goes."""
        return self._recommender.revised(item), [burst for burst in self._shop_now()[1] if burst.item == item]
