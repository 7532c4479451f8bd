"""One of the server's further processes, which accept on the first one's socket. `serve` starts them."""

import socket
import sys
from contextlib import closing

import structlog

from reviewcore.backends import open_log, open_store
from reviewcore.errors import ReviewstreamError
from reviewcore.monitoring.logging import configure_logging
from reviewcore.settings import Settings
from reviewcore.system.processes import exit_now, exit_with_parent
from reviewcore.system.supervisor import Supervisor
from serving.process import Process


def main(number: int, listener: int, counts: int, loading: int | None = None) -> None:
    """All but the first are file descriptors."""
    exit_with_parent()
    supervisor, settings = Supervisor(), Settings.load()
    supervisor.stop_on_signals()
    log, store = open_log(settings, connect=False), open_store(settings)
    with closing(Process(settings, log, store, counts, number, loading)) as process:
        print("ready", flush=True)
        process.run(socket.socket(fileno=listener), supervisor.stop.is_set)
    exit_now()


if __name__ == "__main__":
    configure_logging("server")
    try:
        main(*map(int, sys.argv[1:]))
    except ReviewstreamError as error:
        structlog.get_logger("serving").error("a server process cannot start", exc_info=error)
        sys.exit(1)
