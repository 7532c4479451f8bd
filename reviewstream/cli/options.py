"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Command = Callable[..., None]

_FLAGS = {
    "data_dir": click.option(
        "--data-dir",
        type=click.Path(file_okay=False, path_type=Path),
        help="Folder of the archive, the models and the embedded state.  [default: reviewstream-data]",
    ),
    "host": click.option("--host", help="Address to listen on.  [default: 127.0.0.1]"),
    "port": click.option("--port", type=int, help="Port of the HTTP API.  [default: 8000]"),
    "kafka": click.option("--kafka", metavar="HOST:PORT", help="Kafka brokers."),
    "redis": click.option("--redis", metavar="URL", help="Redis, as redis://host:port/0."),
    "storage": click.option(
        "--storage", metavar="URL", help="Keep the archive and the models in s3://BUCKET/PREFIX."
    ),
    "name": click.option("--name", help="Name of the deployment.  [default: reviewstream]"),
}
_CONFIG = click.option(
    "--config",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="REVIEWSTREAM_CONFIG",
    help="A TOML file of settings.",
)


def with_settings(*flags: str) -> Callable[[Command], Command]:
    """Adds --config and the named flags, and hands the command one `settings` argument in their place."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(config: Path | None, **arguments: Any) -> None:
            from reviewcore.settings import Settings

            given = {flag: arguments.pop(flag) for flag in flags}
            command(settings=Settings.load(config, **given), **arguments)

        decorated: Command = _CONFIG(run)
        for flag in reversed(flags):
            decorated = _FLAGS[flag](decorated)
        return decorated

    return decorate
