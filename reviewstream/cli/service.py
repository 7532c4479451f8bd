"""`up`, `demo` and `run`: the commands that keep running."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from reviewstream.cli.options import with_settings

if TYPE_CHECKING:
    from reviewcore.settings import Settings
    from reviewcore.system.supervisor import Supervisor

_FLAGS = ("data_dir", "host", "port", "kafka", "redis", "storage", "name")
# The roles already run side by side, and on small batches these libraries' threads only spin.
_THREADS = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "POLARS_MAX_THREADS": "2"}


@click.command()
@with_settings(*_FLAGS)
def up(settings: "Settings") -> None:
    """Run the whole service.

    With --kafka and --redis each role is a process. Without them, all is in one, on the data folder.
    """
    with _running("up") as (supervisor, cleanup):
        _start_service(settings, supervisor, cleanup)


@click.command()
@with_settings("data_dir", "host", "port")
def demo(settings: "Settings") -> None:
    """Run the service on generated reviews, in a temporary folder unless --data-dir is given."""
    with _running("demo") as (supervisor, cleanup):
        given = click.get_current_context().params["data_dir"]
        scratch = partial(tempfile.TemporaryDirectory, prefix="reviewstream-", ignore_cleanup_errors=True)
        folder = given or Path(cleanup.enter_context(scratch()))
        # Generated reviews must never reach a real deployment that the environment happens to name.
        settings = settings.model_copy(
            update={"data_dir": folder, "kafka": None, "redis": None, "storage": None}
        )
        _start_service(settings, supervisor, cleanup, demo=True)


@click.command()
@click.argument("role", type=click.Choice(["analyser", "learner", "writer", "server", "trainer"]))
@with_settings(*_FLAGS)
@click.option(
    "--metrics-port",
    type=click.IntRange(0, 65535),
    help="Port of a worker's /metrics, /healthz and /readyz.  [default: a free one]",
)
@click.option("--child", is_flag=True, hidden=True, help="It is started by `up`.")
@click.option("--fd", type=int, multiple=True, hidden=True, help="Its listening socket, then its pipe.")
def run(settings: "Settings", role: str, metrics_port: int | None, child: bool, fd: tuple[int, ...]) -> None:
    """Run one role, on Kafka and Redis.

    Analysers and servers scale out. A second learner or writer stands by.
    """
    with _running(role) as (supervisor, _):
        from reviewstream.runtime import alone

        if child:
            alone.run_child(settings, role, fd, supervisor)
        elif role == "server":
            from serving.server import bind

            listener = bind(settings)
            alone.run_server(alone.connect(settings, supervisor), listener, partial(_announce, "the server"))
        else:
            if metrics_port is not None:
                pipeline = settings.pipeline.model_copy(update={"metrics_port": metrics_port})
                settings = settings.model_copy(update={"pipeline": pipeline})
            alone.run_worker(settings, role, supervisor, partial(_announce, f"the {role}"))


@contextmanager
def _running(role: str) -> Iterator[tuple["Supervisor", ExitStack]]:
    """The block starts threads. They run until a signal or a failure, and then the stack is unwound."""
    for name, value in _THREADS.items():
        os.environ.setdefault(name, value)
    from reviewcore.monitoring.logging import configure_logging
    from reviewcore.system.processes import exit_now
    from reviewcore.system.supervisor import Supervisor

    configure_logging(role)
    with ExitStack() as cleanup, Supervisor() as supervisor:
        supervisor.stop_on_signals()
        yield supervisor, cleanup
        supervisor.wait_for_stop()
    exit_now()


def _start_service(
    settings: "Settings", supervisor: "Supervisor", cleanup: ExitStack, demo: bool = False
) -> None:
    from reviewcore.backends import holding_data_dir
    from reviewstream.runtime.multiprocess import run_children
    from serving.server import bind, url_of

    embedded = settings.embedded
    ready = partial(_announce, "The demo's dashboard, on generated reviews," if demo else "reviewstream")
    listener = bind(settings)
    cleanup.enter_context(holding_data_dir(settings))
    if not embedded:
        run_children(settings, listener, supervisor, ready)
        return
    from reviewstream.runtime.embedded import run_embedded

    url = url_of(listener)
    log = run_embedded(settings, listener, supervisor, ready)
    if demo:
        from reviewcore.settings.server import split_keys
        from reviewstream.runtime.demo import feed_generated

        keys = settings.server.read_key or settings.server.write_key or settings.server.admin_key
        key = next(iter(split_keys(keys)), None)
        supervisor.keep_running("demo", partial(feed_generated, log, url, key, supervisor.stop))


def _announce(what: str, url: str) -> None:
    click.echo(f"{what} is ready at {url}")


COMMANDS = [up, demo, run]
