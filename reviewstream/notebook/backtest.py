"""`reviewstream replay`, as a function."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from reviewcore.errors import BadInput
from reviewcore.settings import Settings
from reviewstream.notebook.sources import reading_of
from reviewstream.runtime.first_start import compile_once
from trainers.pipeline.request import MAX_N


def replay(
    source: Any,
    out: str | os.PathLike[str] | None = None,
    *,
    items: Any = None,
    top: int = 0,
    towers: bool = False,
    settings: Mapping[str, Any] = {},
    **reading: Any,
) -> dict[str, Any]:
    """Predicts each review and then learns it, and gives what report.json holds.

    `source` and the catalogue `items` are each a path, a frame or events, and `reading` holds the options of
    `Recommender.learn`. The report and the predictions are also written to the folder `out`, if it is given.
    """
    if not 0 <= top <= MAX_N:
        raise BadInput(f"top must be from 0 to {MAX_N}")
    loaded, reviews = Settings.load(**settings), reading_of(source, reading)
    catalogue = None if items is None else reading_of(items, {})
    compile_once()
    from streams.replay import run
    from trainers.jobs.torch_process import has_torch

    if towers and not has_torch():
        raise BadInput("the towers need Torch: install the `towers` extra")
    name = Path(source).name if isinstance(source, str | os.PathLike) else "reviews"
    with tempfile.TemporaryDirectory(prefix="reviewstream-") as scratch:
        return run.replay(name, reviews, catalogue, Path(out or scratch), loaded, top, towers)
