"""Runs one child process for each role, and starts a dead one again."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from socket import socket

import structlog
from pydantic import SecretStr

from reviewcore.backends import open_log, open_store
from reviewcore.errors import ReviewstreamError
from reviewcore.settings import PREFIX, Settings
from reviewcore.state.head import Head
from reviewstream.runtime.crew import LONGEST_BACKOFF_SECONDS, STOP_SECONDS, Crew
from reviewstream.runtime.first_start import compile_once
from reviewstream.runtime.roles import WORKERS
from serving.server import url_of

FIRST_BACKOFF_SECONDS = 0.25
WATCH_SECONDS = 0.1

_log = structlog.get_logger(__name__)


def supervise(settings: Settings, listener: socket, crew: Crew, ready: Callable[[str], None]) -> None:
    """Checks Redis and Kafka first, so that a failure is told once and not by every child."""
    with closing(open_store(settings)) as store:
        Head.read(store)
    open_log(settings).close()
    compile_once()
    children = [_Child(role, settings, listener) for role in ("server", *WORKERS)]
    for child in children:
        crew.start(child.role, partial(child.keep_alive, crew.stop))
    for child in children:
        crew.wait_for(child.ready)
    ready(url_of(listener))


class _Child:
    def __init__(self, role: str, settings: Settings, listener: socket) -> None:
        self.role = role
        self.ready = threading.Event()
        self._environment = environment_of(settings)
        self._listener = listener

    def keep_alive(self, stop: threading.Event) -> None:
        backoff = FIRST_BACKOFF_SECONDS
        while not stop.is_set():
            began = time.monotonic()
            status = self._run(stop)
            if stop.is_set():
                return
            if status > 0 and not self.ready.is_set():
                raise ReviewstreamError(f"the {self.role} could not start")
            if time.monotonic() - began > LONGEST_BACKOFF_SECONDS:
                backoff = FIRST_BACKOFF_SECONDS
            _log.error("died; starting again", role=self.role, status=status, after_seconds=backoff)
            stop.wait(backoff)
            backoff = min(2 * backoff, LONGEST_BACKOFF_SECONDS)

    def _run(self, stop: threading.Event) -> int:
        descriptor = self._listener.fileno()
        # -P keeps the working folder, which may hold a user's own features.py, off the import path.
        command = [sys.executable, "-P", "-m", "reviewstream", "run", self.role, f"--child={descriptor}"]
        with subprocess.Popen(
            command,
            env=self._environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=[descriptor] if self.role == "server" else [],
            process_group=0,  # Ctrl-C reaches the parent alone
        ) as process:
            _log.info("started", role=self.role, pid=process.pid)
            threading.Thread(target=self._listen, args=[process], daemon=True).start()
            while process.poll() is None and not stop.wait(WATCH_SECONDS):
                pass
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS - 1)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # and whatever it started
        return process.returncode

    def _listen(self, process: subprocess.Popen[bytes]) -> None:
        with suppress(ValueError):  # the pipe is closed when the child ends
            for _ in process.stdout or ():
                self.ready.set()


def environment_of(settings: Settings) -> dict[str, str]:
    """Settings travel in the environment, since every user of the machine can read a command line."""

    def plain(value: object) -> str:
        return value.get_secret_value() if isinstance(value, SecretStr) else str(value)

    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)}
    for name, value in settings.model_dump(exclude_none=True).items():
        text = json.dumps(value, default=plain) if isinstance(value, dict) else plain(value)
        environment[PREFIX + name.upper()] = text
    return environment
