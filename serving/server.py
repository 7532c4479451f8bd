"""Runs the HTTP API: one process, or several behind the one port."""

import os
import socket
import threading
from collections.abc import Callable
from contextlib import ExitStack, closing

from reviewcore.errors import ReviewstreamError
from reviewcore.log import Log
from reviewcore.settings import Settings
from reviewcore.store import Store
from reviewcore.system.access import Gate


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
) -> None:
    """Warms up, calls `ready` with the URL, and answers until `stop` is set. Signals are the caller's."""
    with ExitStack() as opened:
        listener = opened.enter_context(listener or bind(settings))

        from serving.children import Children
        from serving.process import Process, shared_counts

        counts = shared_counts(settings)
        # Warm first, so that the children find the compiled kernels on disk.
        process = opened.enter_context(closing(Process(settings, log, store, counts, number=0)))
        children = opened.enter_context(closing(Children(settings, listener, counts)))
        children.start(stop)

        def should_stop() -> bool:
            if not stop.is_set():
                children.replace_the_dead()
            return stop.is_set()

        if not stop.is_set():
            ready(url_of(listener))
            process.run(listener, should_stop)
