"""The whole service as threads of one process, with its log and state in the data folder."""

import sys
import threading
from collections.abc import Callable
from functools import partial
from socket import socket

from reviewcore.archive import Archive
from reviewcore.backends import LOG_FILE, STORE_FILE
from reviewcore.log.sqlite import SqliteLog
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store.sqlite import SqliteStore
from reviewstream.runtime.crew import Crew
from reviewstream.runtime.first_start import compile_once
from reviewstream.runtime.roles import WORKERS, Roles
from serving.server import serve
from streams.admin.checks import backends
from streams.workers.retention import enforce_retention

# How long a busy thread keeps the GIL from one that has a request to answer. Python's default is 5 ms.
SWITCH_SECONDS = 0.0005


def run_embedded(settings: Settings, listener: socket, crew: Crew, ready: Callable[[str], None]) -> SqliteLog:
    """Starts the server first: it answers from the store and takes events while the workers load."""
    sys.setswitchinterval(SWITCH_SECONDS)
    with backends(settings) as (_, stored):  # refuses the folder of a service on Kafka
        Head.read(stored)  # and a later release's state
    compile_once()
    log, store = SqliteLog(settings.data_dir / LOG_FILE), SqliteStore(settings.data_dir / STORE_FILE)
    serving = threading.Event()

    def announce(url: str) -> None:
        ready(url)
        serving.set()

    crew.start("server", partial(serve, settings, log, store, crew.stop, announce, listener=listener))
    crew.wait_for(serving)
    roles = Roles(settings, log, store, crew)
    for role in WORKERS:
        roles.start(role)
    crew.keep("retention", partial(enforce_retention, log, store, Archive(settings.data_dir), crew.stop))
    return log
