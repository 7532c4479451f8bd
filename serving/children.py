"""The server's further processes, which accept on the first one's socket."""

import multiprocessing
import signal
import socket
import sys
import threading
import time
from contextlib import closing, suppress
from multiprocessing.connection import Connection

import structlog

from reviewcore.backends import open_log, open_store
from reviewcore.errors import ReviewstreamError
from reviewcore.monitoring.logging import configure_logging
from reviewcore.settings import Settings
from serving.http.tally import SharedCounts
from serving.process import FINISH_SECONDS, Process

RESTART_SECONDS = 2.0
_logger = structlog.get_logger()


class _Child:
    """Says on its pipe that it is ready. Ends when the pipe closes, as it does if the parent is killed."""

    def __init__(
        self, settings: Settings, listener: socket.socket, counts: SharedCounts, number: int
    ) -> None:
        context = multiprocessing.get_context("spawn")  # a fork would copy locks that other threads hold
        self.pipe, far_end = context.Pipe()
        self.process = context.Process(target=_run, args=(settings, listener, counts, number, far_end))
        with far_end:
            self.process.start()
        self.started = time.monotonic()


class Children:
    def __init__(self, settings: Settings, listener: socket.socket, counts: SharedCounts) -> None:
        self._given = (settings, listener, counts)
        self._numbers = range(1, settings.server.workers)
        self._children: dict[int, _Child] = {}

    def start(self, stop: threading.Event) -> None:
        """Returns when each is ready or has died."""
        for number in self._numbers:
            self._children[number] = _Child(*self._given, number)
        for child in self._children.values():
            while not (stop.is_set() or child.pipe.poll(0.1)):
                pass

    def replace_the_dead(self) -> None:
        for number, child in self._children.items():
            if not child.process.is_alive() and time.monotonic() - child.started > RESTART_SECONDS:
                _logger.warning("a server process ended and is started again", code=child.process.exitcode)
                child.pipe.close()
                self._children[number] = _Child(*self._given, number)

    def close(self) -> None:
        for child in self._children.values():
            child.pipe.close()
        deadline = time.monotonic() + FINISH_SECONDS + 1
        for child in self._children.values():
            child.process.join(max(0, deadline - time.monotonic()))
            child.process.kill()
            child.process.join()


def _run(
    settings: Settings, listener: socket.socket, counts: SharedCounts, number: int, pipe: Connection
) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the parent too, which ends its children
    configure_logging("server")
    try:
        with (
            closing(open_log(settings)) as log,
            closing(open_store(settings)) as store,
            closing(Process(settings, log, store, counts, number)) as process,
        ):
            with suppress(OSError):
                pipe.send_bytes(b"ready")
            process.run(listener, should_stop=pipe.poll)
    except ReviewstreamError as error:
        _logger.error("a server process cannot start", exc_info=error)
        sys.exit(1)
