"""Reads a whole file, so that any refusal comes before the first event is given."""

import itertools
import time
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from tqdm import tqdm

from reviewcore.contract.events import BadEvent, Event
from reviewcore.errors import BadInput
from streams.files.converter import Converter
from streams.files.formats import open_table
from streams.files.opening import on_disk, unwrapped
from streams.files.options import ReadOptions
from streams.files.rejects import Rejects
from streams.files.rows import Row, Table
from streams.files.summary import Summary
from streams.files.timeline import Timeline

_SAMPLE_ROWS = 200
_PROGRESS_ROWS = 10_000


@dataclass(frozen=True)
class Reading:
    """Batches of events in replay order. It can be gone through more than once."""

    total: int
    summary: Summary
    _timeline: Timeline
    _saved_at: float

    def __iter__(self) -> Iterator[list[Event]]:
        return self._timeline.sorter.batches()

    def for_service(self) -> Iterator[list[Event]]:
        """The same batches, for a service that may hold events later than any time that was made up here."""
        return self._timeline.for_service(self._saved_at)


def read(path: Path, options: ReadOptions = ReadOptions()) -> Reading:  # noqa: B008 (it is frozen)
    """Reads reviews, a catalogue or events. The path "-" is standard input."""
    try:
        with on_disk(path) as source, closing(Rejects(options.rejects)) as rejects:
            if options.rejects and options.rejects.exists() and options.rejects.samefile(source):
                raise BadInput("--rejects names the input itself")
            return _read(source, options, rejects)
    except BadInput as error:
        raise BadInput(f"{'standard input' if str(path) == '-' else path}: {error}") from None


def _read(path: Path, options: ReadOptions, rejects: Rejects) -> Reading:
    def reread() -> Iterator[Row]:
        with _opened(path, options) as (again, _):
            yield from again.rows

    timeline = Timeline()
    saved_at = min(path.stat().st_mtime, time.time())  # a pipe's copy has just been written
    with _opened(path, options) as (table, file), closing(_with_progress(table, file, path)) as rows:
        first = list(itertools.islice(rows, _SAMPLE_ROWS))
        sample = [cells for _, cells, _ in first if not isinstance(cells, str)]
        converter = Converter(sample, table.layout, options, reread)
        for line, cells, original in itertools.chain(first, rows):
            if isinstance(cells, str):
                rejects.add(line, cells, original)
                continue
            try:
                timeline.add(converter.event(cells))
            except BadEvent as error:
                rejects.add(line, str(error), original)
    notes = table.notes + converter.finish() + timeline.notes()
    counts = timeline.versions.counts()
    summary = Summary(
        layout=f"{converter.layout.name} in {table.format}",
        columns=converter.columns,
        read=counts.new + counts.repeated + counts.edited + rejects.count,
        new=counts.new,
        repeated=counts.repeated,
        edited=counts.edited,
        rejected=rejects.count,
        problems=rejects.problems,
        rejects=str(rejects.path) if rejects.count else None,
        notes=notes,
    )
    if not counts.new:
        raise BadInput(f"there is no usable row. {summary}")
    return Reading(counts.distinct, summary, timeline, saved_at)


@contextmanager
def _opened(path: Path, options: ReadOptions) -> Iterator[tuple[Table, IO[bytes]]]:
    with path.open("rb") as file, unwrapped(file) as content:
        yield open_table(content, options), file


def _with_progress(table: Table, file: IO[bytes], path: Path) -> Generator[Row, None, None]:
    size = path.stat().st_size
    with tqdm(
        desc="reading", total=size, unit="B", unit_scale=True, delay=1, disable=None, leave=False
    ) as bar:
        for row in table.rows:
            bar.update((size if file.closed else file.tell()) - bar.n)
            yield row
            yield from itertools.islice(table.rows, _PROGRESS_ROWS)
