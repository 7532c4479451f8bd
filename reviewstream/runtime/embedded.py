"""The whole service as threads of one process, with its log and state in the data folder."""

import os
import sys
import threading
from collections.abc import Callable
from functools import partial
from socket import socket

from reviewcore.archive import Archive
from reviewcore.backends import LOG_FILE, STORE_FILE, check_storage, open_storage
from reviewcore.log.sqlite import SqliteLog
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store.sqlite import SqliteStore
from reviewcore.system.supervisor import Supervisor
from reviewstream.runtime.first_start import compile_once
from reviewstream.runtime.roles import Roles
from serving.server import serve, url_of
from streams.admin.checks import backends
from streams.workers.retention import enforce_retention

# How long a busy thread keeps the GIL from one that has a request to answer. Python's default is 5 ms.
SWITCH_SECONDS = 0.0005


def run_embedded(
    settings: Settings, listener: socket, supervisor: Supervisor, ready: Callable[[str], None]
) -> SqliteLog:
    """Starts the server first: it answers from the store and takes events while the workers load."""
    sys.setswitchinterval(SWITCH_SECONDS)
    with backends(settings) as (_, stored):  # refuses the folder of a service on Kafka
        Head.read(stored)  # and a later release's state
    check_storage(settings)
    compile_once(supervisor.wait_for)
    log, store = SqliteLog(settings.data_dir / LOG_FILE), SqliteStore(settings.data_dir / STORE_FILE)
    serving = threading.Event()
    loading, loaded = os.pipe()  # the server is not ready until this is closed
    supervisor.start(
        "server",
        partial(serve, settings, log, store, supervisor.stop, lambda _: serving.set(), listener, loading),
    )
    supervisor.wait_for(serving.is_set)
    roles = Roles(settings, log, store, supervisor)
    _, learner, _ = map(roles.start, ("analyser", "learner", "writer"))
    roles.wait_until_ready(learner)
    os.close(loaded)
    ready(url_of(listener))
    roles.start("trainer")
    supervisor.keep_running(
        "retention", partial(enforce_retention, log, store, Archive(open_storage(settings)), supervisor.stop)
    )
    return log
