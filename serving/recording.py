"""Hands the served lists over to the archive, apart from the requests. What cannot be is counted."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import structlog

from reviewcore.archive.served import ServedLists
from reviewcore.errors import ReviewstreamError
from serving.breaker import Breaker
from serving.http.tally import Tally
from trainers.scoring.recommender import Recommender
from trainers.steering.recording import Recording

HAND_OVER_SECONDS = 0.25
LOOK_SECONDS = 2.0  # at the trending items, and at how much waits for the writer
# Beyond either, no writer is taking the lists, and they must not fill the disk.
MOST_WAITING_FILES = 20_000
MOST_WAITING_BYTES = 1024**3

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
        self._look_at, self._is_full, self._problem = 0.0, False, ""
        self.handed_over = 0.0  # when it last did

    async def keep_recording(self) -> None:
        while True:
            await asyncio.sleep(HAND_OVER_SECONDS)
            await self.hand_over()

    async def hand_over(self) -> None:
        async with self._turn:
            if not self.recording:
                return
            if looks := time.monotonic() >= self._look_at:
                self._look_at = time.monotonic() + LOOK_SECONDS
                with suppress(ReviewstreamError):
                    self._trending = await self._on_store.here(self._recommender.trending)
            taken = self.recording.take()
            await asyncio.get_running_loop().run_in_executor(self._thread, self._write, *taken, looks)

    def close(self) -> None:
        if self.recording:
            self._thread.submit(self._write, *self.recording.take(), False)
        self._thread.shutdown(wait=True)

    def _write(self, lines: bytearray, count: int, dropped: int, looks: bool) -> None:
        problem = ""
        try:
            if looks:
                self._is_full = self._too_much_waits()
            if self._is_full:
                problem = "too many wait for the writer"
            elif count:
                now = time.time()
                self._incoming.write(lines, count, self._trending)
                self.handed_over = now
        except OSError as error:
            problem = f"cannot write to {self._incoming.folder}: {error.strerror}"
        if problem and problem != self._problem:
            _log.warning("served lists go unrecorded", role="server", cause=problem)
        self._problem = problem
        self._tally.add_dropped(dropped + (count if problem else 0))

    def _too_much_waits(self) -> bool:
        waiting, size = self._incoming.waiting(), 0
        with suppress(FileNotFoundError):  # the writer has taken one
            size = sum(path.stat().st_size for path in waiting)
        return len(waiting) >= MOST_WAITING_FILES or size >= MOST_WAITING_BYTES
