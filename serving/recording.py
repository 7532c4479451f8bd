"""Hands the served lists over to the archive, apart from the requests. What cannot be is counted."""

import asyncio
import time
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import structlog

from reviewcore.archive.served import ServedLists
from reviewcore.errors import ReviewstreamError, Unavailable
from serving.breaker import Breaker
from serving.http.tally import Tally
from trainers.scoring.recommender import Recommender
from trainers.steering.recording import Recording

HAND_OVER_SECONDS = 0.25
LOOK_SECONDS = 2.0  # at the trending items, and at how much waits for the writer
# Beyond either, no writer is taking the lists, and they must not fill the disk.
MOST_WAITING_FILES = 20_000
MOST_WAITING_BYTES = 1024**3
MOST_HELD_BYTES = 64 * 1024**2  # in memory, while an object store is down

_log = structlog.get_logger(__name__)


class Recorder:
    def __init__(
        self,
        recording: Recording,
        served: ServedLists,
        recommender: Recommender,
        on_store: Breaker,
        tally: Tally,
    ) -> None:
        self._incoming, self._recommender, self._on_store = served.incoming, recommender, on_store
        self._tally, self.recording = tally, recording
        self._thread = ThreadPoolExecutor(1, "recorder")
        self._turn = asyncio.Lock()
        self._trending: list[str] = []
        self._held: deque[tuple[str, bytes, int]] = deque()  # each file's name, content and number of lists
        self._look_at, self._is_full, self._problem = 0.0, False, ""
        self.handed_over = 0.0  # when it last did

    async def keep_recording(self) -> None:
        while True:
            await asyncio.sleep(HAND_OVER_SECONDS)
            await self.hand_over()

    async def hand_over(self) -> None:
        async with self._turn:
            if not (self.recording or self._held):
                return
            if looks := time.monotonic() >= self._look_at:
                self._look_at = time.monotonic() + LOOK_SECONDS
                with suppress(ReviewstreamError):
                    self._trending = await self._on_store.here(self._recommender.trending)
            taken = self.recording.take()
            await asyncio.get_running_loop().run_in_executor(self._thread, self._write, *taken, looks)

    def close(self) -> None:
        if self.recording or self._held:
            self._thread.submit(self._write, *self.recording.take(), False)
        self._thread.shutdown(wait=True)

    def _write(self, lines: bytearray, count: int, dropped: int, looks: bool) -> None:
        if count:
            self._held.append((*self._incoming.pack(lines, count, self._trending), count))
        problem, room = "", 0
        try:
            if looks:
                self._is_full = self._too_much_waits()
            if self._is_full:
                problem = "too many wait for the writer"
            while self._held and not problem:
                now, (name, content, _) = time.time(), self._held[0]
                self._incoming.put(name, content)
                self._held.popleft()
                self.handed_over = now
        except OSError as error:
            problem = f"cannot write to {self._incoming.folder}: {error.strerror}"
        except Unavailable as error:
            problem, room = str(error), MOST_HELD_BYTES
        if problem and problem != self._problem:
            _log.warning(
                "served lists wait" if room else "served lists go unrecorded", role="server", cause=problem
            )
        self._problem = problem
        while sum(len(content) for _, content, _ in self._held) > room:
            dropped += self._held.pop()[-1]
        self._tally.add_dropped(dropped)

    def _too_much_waits(self) -> bool:
        sizes = self._incoming.waiting().values()
        return len(sizes) >= MOST_WAITING_FILES or sum(sizes) >= MOST_WAITING_BYTES
