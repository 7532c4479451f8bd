"""A child process for Torch's work, so that the service never imports it and outlives its failures."""

import importlib.util
import json
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import IO

import msgspec
import psutil
from msgspec import Struct

from reviewcore.errors import ReviewstreamError
from reviewcore.settings import Settings
from reviewcore.settings.environment import plain
from reviewcore.state.head import Head
from reviewcore.system.processes import Child

_SHARED_SETTINGS = {"data_dir", "storage", "name", "s3", "learning", "text", "towers"}  # they go by a pipe
_LENGTH_BYTES = 8


class JobFailed(ReviewstreamError):
    pass


class Request(Struct):
    """To train a kind, or else to encode for the towers of a head."""

    settings: str
    train: str | None = None
    encode: Head | None = None


class Reply(Struct):
    messages: list[bytes] = []  # for the analysed log
    error: str | None = None


def has_torch() -> bool:
    return importlib.util.find_spec("torch") is not None


def write_frame(pipe: IO[bytes], message: Struct) -> None:
    packed = msgspec.msgpack.encode(message)
    pipe.write(len(packed).to_bytes(_LENGTH_BYTES, "little") + packed)
    pipe.flush()


def read_frame(pipe: IO[bytes]) -> bytes:
    """Empty once the other side is gone."""
    return pipe.read(int.from_bytes(pipe.read(_LENGTH_BYTES), "little"))


class TorchProcess:
    """Does one request at a time. It is started when needed, and ends when its parent does."""

    def __init__(self, settings: Settings) -> None:
        self._settings = json.dumps(settings.model_dump(include=_SHARED_SETTINGS), default=plain)
        self._most_bytes = settings.learning.training_megabytes * 2**20
        # The budget bounds the steps of descent. Beyond this, the job is stuck.
        self._most_seconds = 2 * settings.learning.training_seconds + 120
        self._waiter = ThreadPoolExecutor(1)
        self._process: Child | None = None
        self._reply: Future[bytes] | None = None
        self._began = 0.0

    @property
    def busy(self) -> bool:
        return self._reply is not None

    def ask(self, train: str | None = None, encode: Head | None = None) -> None:
        if self._process is None:
            self._process = Child("trainers.jobs.torch_main")
        self._began = time.monotonic()
        self._reply = self._waiter.submit(_exchange, self._process, Request(self._settings, train, encode))

    def poll(self) -> list[bytes] | None:
        """The reply's messages, or None while it is at work. A failure ends the process."""
        if self._reply is None or self._process is None:
            return None
        try:
            if not self._reply.done():
                self._check_budget(self._process.pid)
                return None
            reply, self._reply = _decoded(self._reply), None
        except JobFailed:
            self.end()
            raise
        return reply.messages

    def end(self) -> None:
        if self._process is not None:
            self._process.end()
        self._process = self._reply = None

    def _check_budget(self, pid: int) -> None:
        if time.monotonic() - self._began > self._most_seconds:
            raise JobFailed("it ran far past learning.training_seconds")
        with suppress(psutil.Error):
            if psutil.Process(pid).memory_info().rss > self._most_bytes:
                raise JobFailed("it took more than learning.training_megabytes")


def _exchange(process: Child, request: Request) -> bytes:
    assert process.stdin
    assert process.stdout
    write_frame(process.stdin, request)
    return read_frame(process.stdout)


def _decoded(frame: Future[bytes]) -> Reply:
    try:
        reply = msgspec.msgpack.decode(frame.result(), type=Reply)
    except (OSError, msgspec.DecodeError):
        raise JobFailed("its process died") from None
    if reply.error:
        raise JobFailed(reply.error)
    return reply
