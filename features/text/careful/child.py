"""The inside of a NetworksProcess: it answers the requests that come on standard input, a socket."""

import os
import sys
import threading
from multiprocessing.connection import Connection

import msgspec
import psutil

from features.text.careful.process import Method, Reply
from reviewcore.errors import Unavailable
from reviewcore.settings.text import TextSettings
from reviewcore.system.processes import lower_priority


def _serve(settings: TextSettings, connection: Connection) -> None:
    request = connection.recv_bytes()
    try:
        from features.text.careful.networks import Networks

        networks = Networks(settings)
        while True:
            method, texts = msgspec.msgpack.decode(request, type=tuple[Method, list[str]])
            values = getattr(networks, method)(texts)
            connection.send_bytes(msgspec.msgpack.encode(Reply(values.tobytes(), values.shape)))
            request = connection.recv_bytes()
    except (Unavailable, ImportError, RuntimeError) as error:
        connection.send_bytes(msgspec.msgpack.encode(Reply(error=str(error))))
    except (EOFError, ConnectionError):
        pass


def _end_with(parent: psutil.Process) -> None:
    """Even in the middle of a download."""
    parent.wait()
    os._exit(0)


if __name__ == "__main__":
    lower_priority(int(sys.argv[2]))
    threading.Thread(target=_end_with, args=[psutil.Process(os.getppid())], daemon=True).start()
    _serve(TextSettings.model_validate_json(sys.argv[1]), Connection(sys.stdin.fileno()))
