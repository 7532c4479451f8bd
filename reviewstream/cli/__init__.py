"""The command line. Commands import their work inside their bodies, so that `--help` stays quick."""

import importlib
import pkgutil
import sys

import click

from reviewcore.errors import ReviewstreamError


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="reviewstream")
def reviewstream() -> None:
    """A recommender that learns from each product review, stars and words, as it arrives."""


for _found in pkgutil.iter_modules(__path__):
    for _command in getattr(importlib.import_module(f"{__name__}.{_found.name}"), "COMMANDS", ()):
        reviewstream.add_command(_command)


def main() -> None:
    try:
        reviewstream(prog_name="reviewstream")
    except (ReviewstreamError, OSError) as error:
        sys.exit(f"reviewstream: {error}")
