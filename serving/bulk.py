"""Gives long requests the event loop in short turns, and only a share of it while others want it too."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from serving.http.tally import Tally

Part = TypeVar("Part")
Result = TypeVar("Result")

SHARE = 0.2
# Others count as active for this long after one of them was answered.
ACTIVE_SECONDS = 0.05
# The loop's timers have no finer step.
SHORTEST_PAUSE_SECONDS = 0.001
# A turn that took longer has waited for the store, and not held the loop.
LONGEST_PAUSE_SECONDS = 0.02


class BulkQueue:
    """All long requests together get one SHARE, and take their turns in rotation."""

    def __init__(self, tally: Tally) -> None:
        self._tally = tally
        self._turn = asyncio.Lock()
        self._others_active_at = -math.inf

    async def map(self, work: Callable[[Part], Awaitable[Result]], parts: Sequence[Part]) -> list[Result]:
        """A request of one part is not long, and does not queue."""
        if len(parts) == 1:
            return [await work(parts[0])]
        results = []
        for part in parts:
            async with self._turn:
                started, answered = time.perf_counter(), self._tally.answered
                results.append(await work(part))
                await asyncio.sleep(self._pause_after(started))
                if self._tally.answered != answered:
                    self._others_active_at = time.perf_counter()
        return results

    def _pause_after(self, started: float) -> float:
        now = time.perf_counter()
        if now - self._others_active_at > ACTIVE_SECONDS:
            return 0
        pause = (now - started) * (1 - SHARE) / SHARE
        return min(max(pause, SHORTEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS)
