"""The threads of one process, which start one by one and end together."""

import math
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from types import FrameType, TracebackType
from typing import Self

import structlog
import tenacity

from reviewcore.errors import ReviewstreamError, Unavailable

STOP_SECONDS = 8.0
# A thread that is compiling cannot be interrupted, and has nothing to lose.
LOADING_STOP_SECONDS = 1.0
SLOW_START_SECONDS = 15.0
LOOK_SECONDS = 0.1
LONGEST_BACKOFF_SECONDS = 30.0

_log = structlog.get_logger(__name__)


class _CutShort(Exception):
    """The start was not finished."""


class Crew:
    """Within its `with` block, Ctrl-C and SIGTERM set `stop`. The end of the block waits for the threads."""

    def __init__(self) -> None:
        self.stop = threading.Event()
        self._threads: list[threading.Thread] = []
        self._failure: BaseException | None = None
        self._explain_at = time.monotonic() + SLOW_START_SECONDS

    def start(self, role: str, work: Callable[[], object]) -> None:
        """If the work fails, the process ends with its error."""
        thread = threading.Thread(target=self._run, args=[work], name=role, daemon=True)
        thread.start()
        self._threads.append(thread)

    def keep(self, role: str, work: Callable[[], object]) -> None:
        """Starts the work again after a failure, unless that is one which only a person can mend."""

        def report(attempt: tenacity.RetryCallState) -> None:
            error = attempt.outcome.exception() if attempt.outcome else None
            _log.error("failed; starting again", role=role, exc_info=error)

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception(_may_pass),
            wait=tenacity.wait_exponential(0.5, LONGEST_BACKOFF_SECONDS),
            sleep=self._pause,
            before_sleep=report,
        )
        self.start(role, lambda: retrying(lambda: self.stop.is_set() or work()))

    def wait_for(self, loaded: threading.Event) -> None:
        """Leaves the `with` block if the threads are stopping."""
        while not self.stop.is_set():
            if loaded.wait(LOOK_SECONDS):
                return
            if time.monotonic() > self._explain_at:
                self._explain_at = math.inf
                _log.info("still loading; a first start also compiles kernels, which takes a while")
        raise _CutShort

    def wait_for_stop(self) -> None:
        # Not stop.wait(): the signal handler would block on the lock that this thread holds in there.
        while not self.stop.is_set():
            time.sleep(LOOK_SECONDS)

    def __enter__(self) -> Self:
        _on_signals(self._on_signal)
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        _on_signals(signal.SIG_IGN)
        self.stop.set()
        deadline = time.monotonic() + (STOP_SECONDS if error is None else LOADING_STOP_SECONDS)
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        if self._failure is not None:
            raise self._failure
        return isinstance(error, _CutShort)

    def _on_signal(self, _number: int, _frame: FrameType | None) -> None:
        """Raises nothing, because an exception in the middle of an import can be swallowed."""
        _on_signals(signal.SIG_IGN)
        self.stop.set()

    def _run(self, work: Callable[[], object]) -> None:
        try:
            work()
        except BaseException as error:
            if not self.stop.is_set():
                self._failure = error
                self.stop.set()

    def _pause(self, seconds: float) -> None:
        self.stop.wait(seconds)


def exit_now() -> None:
    """Ends without the interpreter's own shutdown, which waits for the libraries' threads and is slow."""
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)


def _may_pass(error: BaseException) -> bool:
    return isinstance(error, Unavailable) or not isinstance(error, ReviewstreamError)


def _on_signals(handler: Callable[[int, FrameType | None], object] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
