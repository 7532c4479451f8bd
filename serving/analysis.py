"""Answers `/v1/analyze` with the best reader that is at hand."""

import asyncio
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import structlog

from features.text.careful.process import NetworksProcess, is_enabled
from features.text.careful.reader import CarefulReader
from features.text.model import LatestTextModel
from reviewcore.contract.answers import TextAnalysis
from reviewcore.errors import Unavailable
from reviewcore.settings.text import TextSettings

WAIT_SECONDS = 45.0  # enough to load the models, and within the client's own limit
MOST_WAITING = 16
IDLE_SECONDS = 600.0
RETRY_SECONDS = 300.0
NICENESS = 5  # predictions come first

_log = structlog.get_logger(__name__)


class Analysis:
    """The careful reader takes one text at a time. If it is busy or absent, the compiled one answers.

    Its process starts at the first call, and ends when none has come for a while.
    """

    def __init__(self, text: LatestTextModel, settings: TextSettings) -> None:
        self._text, self._is_enabled = text, is_enabled(settings)
        self._models, self._thread = NetworksProcess(settings, NICENESS), ThreadPoolExecutor(1)
        self._waiting, self._retry_at = 0, 0.0
        self._idle: asyncio.TimerHandle | None = None

    async def describe(self, document: str) -> TextAnalysis:
        if self._is_enabled and self._waiting < MOST_WAITING:
            loop = asyncio.get_running_loop()
            if self._idle:
                self._idle.cancel()
            self._idle = loop.call_later(IDLE_SECONDS, self._thread.submit, self._models.unload)
            self._waiting += 1
            try:
                with suppress(TimeoutError):
                    reading = loop.run_in_executor(self._thread, self._carefully, document)
                    if answer := await asyncio.wait_for(reading, WAIT_SECONDS):
                        return answer
            finally:
                self._waiting -= 1
        return await asyncio.to_thread(lambda: self._text.get().describe(document))

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)
        self._models.close()

    def _carefully(self, document: str) -> TextAnalysis | None:
        if time.monotonic() < self._retry_at:
            return None
        try:
            return CarefulReader(self._text.get(), self._models).describe_all([document])[0]
        except Unavailable as error:
            _log.error("the careful reader is unavailable; the compiled one answers", cause=str(error))
            self._retry_at = time.monotonic() + RETRY_SECONDS
            return None
