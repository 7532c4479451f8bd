"""The whole service on Kafka and Redis, with a child process for each role."""

import os
from collections.abc import Callable
from contextlib import closing
from functools import partial
from socket import socket

from reviewcore.backends import check_storage, open_log, open_store
from reviewcore.settings import Settings
from reviewcore.settings.environment import environment_of
from reviewcore.state.head import Head
from reviewcore.system.processes import Child
from reviewcore.system.supervisor import Supervisor
from reviewstream.runtime.first_start import compile_once
from reviewstream.runtime.roles import WORKERS
from serving.server import url_of


def run_children(
    settings: Settings, listener: socket, supervisor: Supervisor, ready: Callable[[str], None]
) -> None:
    """Checks the back ends first, so that a failure is told once and not by every child."""
    with closing(open_store(settings)) as store:
        Head.read(store)
    open_log(settings).close()
    check_storage(settings)
    compile_once(supervisor.wait_for)
    loading, loaded = os.pipe()  # the server is not ready until this is closed
    run = partial(Child, "reviewstream", "run", environment=environment_of(settings))

    def server() -> Child:
        descriptors = listener.fileno(), loading
        return run("server", "--child", *(f"--fd={each}" for each in descriptors), descriptors=descriptors)

    children = [supervisor.keep_child("server", server)]
    children += [supervisor.keep_child(role, partial(run, role, "--child")) for role in WORKERS]
    supervisor.wait_for(lambda: all(is_ready() for is_ready in children))
    os.close(loaded)
    ready(url_of(listener))
