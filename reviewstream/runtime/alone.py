"""One role in a process of its own, on Kafka and Redis."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Callable
from functools import partial

from reviewcore.backends import open_log, open_store
from reviewcore.errors import BadInput
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewstream.runtime.crew import Crew
from reviewstream.runtime.roles import Roles

Ready = Callable[[str], None]
# On one machine, a request goes before a batch of reviews. At 19, a busy machine would starve the workers.
WORKER_NICENESS = 14


def run_server(settings: Settings, listener: socket.socket, crew: Crew, ready: Ready) -> None:
    from serving.server import serve

    roles = _connect(settings, crew)
    crew.start("server", partial(serve, settings, roles.log, roles.store, crew.stop, ready, listener))


def run_worker(settings: Settings, role: str, crew: Crew, ready: Ready) -> None:
    from reviewstream.runtime.probes import Probes

    probes = Probes(settings)
    probes.serve(_connect(settings, crew).start(role).latest)
    ready(probes.url)


def run_child(settings: Settings, role: str, listener: int, crew: Crew) -> None:
    """A child of `up`. A line on its standard output says that it is ready; the servers export its health."""
    if role != "server":
        os.nice(WORKER_NICENESS)  # before any thread starts, as each has its own
    threading.Thread(target=_die_with_parent, daemon=True).start()
    ready = partial(print, flush=True)
    if role == "server":
        run_server(settings, socket.socket(fileno=listener), crew, ready)
    else:
        _connect(settings, crew).start(role)
        ready(role)


def _connect(settings: Settings, crew: Crew) -> Roles:
    if settings.embedded:
        raise BadInput("a role run alone needs --kafka and --redis; `reviewstream up` runs without them")
    store = open_store(settings)
    Head.read(store)  # Redis answers, and its state is not a later release's
    return Roles(settings, open_log(settings), store, crew)


def _die_with_parent() -> None:
    """The parent holds the other end of standard input, which closes however the parent ends."""
    os.read(sys.stdin.fileno(), 1)
    if os.getpgrp() == os.getpid():  # the group is this child and what it started
        os.killpg(os.getpid(), signal.SIGKILL)
    os._exit(1)
