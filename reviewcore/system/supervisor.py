"""Starts the threads and the child processes of one process, restarts those that fail, and ends them all."""

import math
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import FrameType, TracebackType
from typing import Self

import structlog

from reviewcore.errors import ReviewstreamError, Unavailable
from reviewcore.system.processes import Child

STOP_SECONDS = 8.0
# A thread that is compiling cannot be interrupted, and has nothing to lose.
LOADING_STOP_SECONDS = 1.0
SLOW_START_SECONDS = 15.0
POLL_SECONDS = 0.1
FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 0.25, 30.0
STABLE_SECONDS = 10.0  # a failure after this long is not part of a crash loop

_log = structlog.get_logger(__name__)


class _Interrupted(Exception):
    """The start was not finished."""


class Supervisor:
    """The end of its `with` block sets `stop` and waits for the threads. It raises the first failure."""

    def __init__(self, stop: threading.Event | None = None) -> None:
        self.stop = stop or threading.Event()
        self._threads: list[threading.Thread] = []
        self._failure: BaseException | None = None
        self._explain_at = time.monotonic() + SLOW_START_SECONDS

    def stop_on_signals(self) -> None:
        def on_signal(_number: int, _frame: FrameType | None) -> None:
            """Raises nothing, because an exception in the middle of an import can be swallowed."""
            for number in (signal.SIGINT, signal.SIGTERM):
                signal.signal(number, signal.SIG_IGN)
            self.stop.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, on_signal)

    def start(self, role: str, work: Callable[[], object]) -> None:
        """Runs it once, in a thread. If it fails, everything stops."""
        self._threads.append(threading.Thread(target=self._run, args=[work], name=role, daemon=True))
        self._threads[-1].start()

    def keep_running(self, role: str, work: Callable[[], object]) -> None:
        """Starts the work again after a failure, unless that is one which only a person can mend."""
        self.start(role, partial(self._restart, role, work))

    def keep_child(self, role: str, spawn: Callable[[], Child]) -> Callable[[], bool]:
        """Gives a test of whether the child has been ready, which it says by a line of output."""
        ready = threading.Event()
        self.keep_running(role, partial(self._watch, role, spawn, ready))
        return ready.is_set

    def wait_for(self, is_done: Callable[[], bool]) -> None:
        """Leaves the `with` block if everything is stopping."""
        while not self.stop.is_set():
            if is_done():
                return
            time.sleep(POLL_SECONDS / 10)
            if time.monotonic() > self._explain_at:
                self._explain_at = math.inf
                _log.info("still loading; a first start also compiles kernels, which takes a while")
        raise _Interrupted

    def wait_for_stop(self) -> None:
        # Not stop.wait(): the signal handler would block on the lock that this thread holds in there.
        while not self.stop.is_set():
            time.sleep(POLL_SECONDS)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if not self.stop.is_set():
            self.stop.set()
        deadline = time.monotonic() + (STOP_SECONDS if error is None else LOADING_STOP_SECONDS)
        for thread in self._threads:
            thread.join(max(0.0, deadline - time.monotonic()))
        if self._failure is not None:
            raise self._failure
        return isinstance(error, _Interrupted)

    def _run(self, work: Callable[[], object]) -> None:
        try:
            work()
        except BaseException as error:
            if not self.stop.is_set():
                self._failure = error
                self.stop.set()

    def _restart(self, role: str, work: Callable[[], object]) -> None:
        backoff = FIRST_BACKOFF_SECONDS
        while not self.stop.is_set():
            began = time.monotonic()
            try:
                work()
                return
            except Exception as error:
                if isinstance(error, ReviewstreamError) and not isinstance(error, Unavailable):
                    raise
                if time.monotonic() - began > STABLE_SECONDS:
                    backoff = FIRST_BACKOFF_SECONDS
                _log.error("failed; starting again", role=role, after_seconds=backoff, exc_info=error)
            self.stop.wait(backoff)
            backoff = min(2 * backoff, LONGEST_BACKOFF_SECONDS)

    def _watch(self, role: str, spawn: Callable[[], Child], ready: threading.Event) -> None:
        def listen() -> None:
            with suppress(ValueError):  # the pipe is closed when the child ends
                for _ in child.stdout or ():
                    ready.set()

        child = spawn()
        _log.info("started", role=role, pid=child.pid)
        threading.Thread(target=listen, daemon=True).start()
        while child.poll() is None and not self.stop.wait(POLL_SECONDS):
            pass
        child.end(STOP_SECONDS - 1)
        if self.stop.is_set():
            return
        if child.returncode > 0 and not ready.is_set():
            raise ReviewstreamError(f"the {role} could not start")
        raise Unavailable(f"its process ended with status {child.returncode}")
