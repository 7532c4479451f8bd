"""The command line. Commands import their work inside their bodies, so that `--help` stays quick."""

import gc
import importlib
import pkgutil
import sys

import click

from reviewcore.errors import ReviewstreamError

# At Python's 700, the collector walks through the libraries and each batch of events again and again.
_OBJECTS_BETWEEN_COLLECTIONS = 50_000


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="reviewstream")
def reviewstream() -> None:
    """A recommender that learns from each product review, stars and words, as it arrives."""


for _found in pkgutil.iter_modules(__path__):
    for _command in getattr(importlib.import_module(f"{__name__}.{_found.name}"), "COMMANDS", ()):
        reviewstream.add_command(_command)


def main() -> None:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    try:
        reviewstream(prog_name="reviewstream")
    except (ReviewstreamError, OSError) as error:
        sys.exit(f"reviewstream: {error}")
