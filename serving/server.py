"""Runs the HTTP API: one process, or several behind the one port."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from tempfile import TemporaryFile

from reviewcore.errors import ReviewstreamError
from reviewcore.log import Log
from reviewcore.settings import Settings
from reviewcore.settings.environment import environment_of
from reviewcore.store import Store
from reviewcore.system.access import Gate
from reviewcore.system.processes import Child
from reviewcore.system.supervisor import Supervisor


def bind(settings: Settings) -> socket.socket:
    """Opens the port. It is quick, so that a taken port or a missing key is told before anything starts."""
    Gate(settings)
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family, backlog=2048)
    except OSError as error:
        cause = os.strerror(error.errno).lower() if error.errno and error.errno > 0 else "no such host"
        raise ReviewstreamError(
            f"cannot listen on {settings.host} port {settings.port}: {cause}; choose another --host or --port"
        ) from None


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def serve(
    settings: Settings,
    log: Log,
    store: Store,
    stop: threading.Event,
    ready: Callable[[str], None],
    listener: socket.socket | None = None,
    loading: int | None = None,
) -> None:
    """Warms up, calls `ready` with the URL, and answers until `stop` is set. Signals are the caller's.

    `loading` is a pipe. While its other end is open, `/readyz` says that the workers are loading.
    """
    with ExitStack() as opened:
        listener = opened.enter_context(listener or bind(settings))

        from serving.process import Process

        counts = opened.enter_context(TemporaryFile()).fileno()
        # Warm first, so that the siblings find the compiled kernels on disk.
        process = opened.enter_context(closing(Process(settings, log, store, counts, 0, loading)))
        descriptors = [each for each in (listener.fileno(), counts, loading) if each is not None]
        spawn = partial(
            Child, "serving.sibling", environment=environment_of(settings), descriptors=descriptors
        )
        supervisor = opened.enter_context(Supervisor(stop))
        siblings = [
            supervisor.keep_child(f"server {number}", partial(spawn, number, *descriptors))
            for number in range(1, settings.server.workers)
        ]
        supervisor.wait_for(lambda: all(is_ready() for is_ready in siblings))
        ready(url_of(listener))
        process.run(listener, stop.is_set)
