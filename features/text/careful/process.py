"""The pretrained models in a child process, so that no role imports Torch or dies with it."""

import importlib.util
import socket
import subprocess
import sys
from collections.abc import Sequence
from multiprocessing.connection import Connection
from typing import Literal

import msgspec
import numpy as np
from msgspec import Struct

from features.text.arrays import Floats
from reviewcore.errors import Unavailable
from reviewcore.settings.text import TextSettings

CHILD = "features.text.careful.child"
Method = Literal["embed", "log_odds", "severity"]


class Reply(Struct):
    values: bytes = b""  # float32
    shape: list[int] = []
    error: str | None = None


def is_enabled(settings: TextSettings) -> bool:
    return settings.careful and all(map(importlib.util.find_spec, ("torch", "transformers")))


class NetworksProcess:
    """As `networks.Networks`, for one thread at a time. It starts when needed, and ends with its parent."""

    def __init__(self, settings: TextSettings, niceness: int = 0) -> None:
        # -P keeps the working folder, which may hold a user's own features.py, off the import path.
        self._command = [sys.executable, "-P", "-m", CHILD, settings.model_dump_json(), str(niceness)]
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._is_closed = False

    def embed(self, texts: Sequence[str]) -> Floats:
        return self._call("embed", texts)

    def log_odds(self, texts: Sequence[str]) -> Floats:
        return self._call("log_odds", texts)

    def severity(self, texts: Sequence[str]) -> Floats:
        return self._call("severity", texts)

    def close(self) -> None:
        """Any thread may call it. It fails a call that is under way, and every later one."""
        self._is_closed = True
        self.unload()

    def unload(self) -> None:
        """Gives the memory back until the next call."""
        child, self._child = self._child, None
        if child:
            child[0].kill()
            child[0].wait()

    def _call(self, method: Method, texts: Sequence[str]) -> Floats:
        if self._is_closed:
            raise Unavailable("the careful reader has stopped")
        try:
            _, connection = self._child = self._child or self._start()
            connection.send_bytes(msgspec.msgpack.encode((method, texts)))
            reply = msgspec.msgpack.decode(connection.recv_bytes(), type=Reply)
        except (OSError, EOFError):
            reply = Reply(error="the process of the pretrained models died")
        if reply.error:
            self.unload()
            raise Unavailable(reply.error)
        return np.frombuffer(reply.values, np.float32).reshape(reply.shape)

    def _start(self) -> tuple[subprocess.Popen[bytes], Connection]:
        ours, theirs = socket.socketpair()
        with theirs:
            child = subprocess.Popen(
                self._command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, process_group=0
            )
        return child, Connection(ours.detach())
