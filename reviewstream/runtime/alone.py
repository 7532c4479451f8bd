"""One role in a process of its own, on Kafka and Redis."""

import os
import socket
from collections.abc import Callable
from functools import partial

from reviewcore.backends import check_storage, open_log, open_store
from reviewcore.errors import BadInput
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.system.processes import exit_with_parent
from reviewcore.system.supervisor import Supervisor
from reviewstream.runtime.roles import Roles

Ready = Callable[[str], None]
# On one machine, a request goes before a batch of reviews. At 19, a busy machine would starve the workers.
WORKER_NICENESS = 14


def run_server(roles: Roles, listener: socket.socket, ready: Ready, loading: int | None = None) -> None:
    from serving.server import serve

    stop = roles.supervisor.stop
    work = partial(serve, roles.settings, roles.log, roles.store, stop, ready, listener, loading)
    roles.supervisor.start("server", work)


def run_worker(settings: Settings, role: str, supervisor: Supervisor, ready: Ready) -> None:
    from reviewstream.runtime.probes import Probes

    probes = Probes(settings)
    probes.serve(connect(settings, supervisor).start(role).latest)
    ready(probes.url)


def run_child(settings: Settings, role: str, descriptors: tuple[int, ...], supervisor: Supervisor) -> None:
    """A child of `up`. A line on its standard output says that it is ready; the servers export its health."""
    if role != "server":
        os.nice(WORKER_NICENESS)  # before any thread starts, as each has its own
    exit_with_parent()
    ready = partial(print, flush=True)
    # The parent has checked both, so a child that is started again can wait out an outage like the others.
    roles = Roles(settings, open_log(settings, connect=False), open_store(settings), supervisor)
    if role == "server":
        listener, loading = descriptors
        run_server(roles, socket.socket(fileno=listener), ready, loading)
    else:
        roles.wait_until_ready(roles.start(role))
        ready(role)


def connect(settings: Settings, supervisor: Supervisor) -> Roles:
    if settings.embedded:
        raise BadInput("a role run alone needs --kafka and --redis; `reviewstream up` runs without them")
    store = open_store(settings)
    Head.read(store)  # Redis answers, and its state is not a later release's
    check_storage(settings)
    return Roles(settings, open_log(settings), store, supervisor)
