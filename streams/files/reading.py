"""Reads a whole file, so that any refusal comes before the first event is given."""

import itertools
import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import IO

from tqdm import tqdm

from reviewcore.contract.events import BadEvent, Event
from reviewcore.errors import BadInput
from streams.files import blocks
from streams.files.cells import LeftOut
from streams.files.converter import Converter
from streams.files.expansion import Limits
from streams.files.formats import open_table
from streams.files.opening import on_disk, unwrapped
from streams.files.options import NeedsOptions, ReadOptions
from streams.files.plan import plan_for
from streams.files.rejects import Rejects
from streams.files.rows import Block, Row, Table
from streams.files.sample import Sample
from streams.files.summary import Summary, described
from streams.files.timeline import Timeline

SAMPLE_ROWS, _SAMPLE_CHARS = 1000, 4_000_000
_ROWS_AT_ONCE = 200
_TRIAL_BATCHES, _MOST_TRIALS = 10, 6
_MOST_REASONS = 20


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
    stem = path.name.partition(".")[0]
    try:
        with on_disk(path) as source, closing(Rejects(options.rejects)) as rejects:
            if options.rejects and options.rejects.exists() and options.rejects.samefile(source):
                raise BadInput("--rejects names the input itself")
            try:
                return _read(source, stem, options, rejects)
            except NeedsOptions as refusal:
                refusal.remedy = _whole_remedy(source, stem, options, refusal)
                raise
    except BadInput as error:
        error.args = (f"{'standard input' if str(path) == '-' else path}: {error}",)
        raise


def _whole_remedy(path: Path, stem: str, options: ReadOptions, refusal: NeedsOptions) -> dict[str, object]:
    """One option may bring the next refusal, so they are tried on the first rows. Empty if none works."""
    tried = options
    with suppress(BadInput):
        for _ in range(_MOST_TRIALS):
            tried = tried.changed(refusal.remedy)
            try:
                with closing(Rejects(Path(os.devnull))) as nowhere:
                    _read(path, stem, tried, nowhere, _TRIAL_BATCHES)
            except NeedsOptions as next_refusal:
                refusal = next_refusal
            else:
                names = (field.name for field in fields(options))
                return {
                    name: getattr(tried, name)
                    for name in names
                    if getattr(tried, name) != getattr(options, name)
                }
    return {}


def _read(
    path: Path, stem: str, options: ReadOptions, rejects: Rejects, most_batches: int | None = None
) -> Reading:
    def reread() -> Iterator[Row]:
        with _opened(path, options) as (again, _):
            yield from again.rows

    timeline, status = Timeline(), path.stat()
    saved_at = min(status.st_mtime, time.time())  # a pipe's copy has just been written
    with (
        _opened(path, options) as (table, file),
        tqdm(
            desc="reading",
            total=status.st_size,
            unit="B",
            unit_scale=True,
            delay=1,
            disable=None,
            leave=False,
        ) as bar,
    ):
        first = list(_first_rows(table.rows))
        sample = Sample(cells for _, cells, _ in first if not isinstance(cells, str))
        plan = plan_for(sample, table.layout, table.format.startswith("JSON"), options, stem)
        converter = Converter(plan, sample, options, reread)
        rows = _Rows(converter, rejects)
        try:
            for events in itertools.islice(rows.batches(first, table), most_batches):
                timeline.extend(events)
                bar.update((status.st_size if file.closed else file.tell()) - bar.n)
            converter.check()
        except NeedsOptions as refusal:
            refusal.args = (f"{refusal}. It chose {described(converter.chosen())}",)
            raise
    counts, left_out = timeline.versions.counts(), rows.left_out
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in left_out.most_common())
    summary = Summary(
        layout=f"{plan.name} in {table.format}",
        columns=converter.chosen(),
        read=counts.new + counts.repeated + counts.edited + rejects.count + left_out.total(),
        new=counts.new,
        repeated=counts.repeated,
        edited=counts.edited,
        rejected=rejects.count,
        left_out=left_out.total(),
        left_out_because=reasons,
        problems=rejects.problems,
        rejects=str(rejects.path) if rejects.count else None,
        notes=table.notes + converter.notes() + timeline.notes(),
    )
    if not counts.new:
        chosen = f". It chose {described(summary.columns)}" if summary.columns else ""
        raise BadInput(f"there is no usable row. {summary}{chosen}")
    return Reading(counts.distinct, summary, timeline, saved_at)


class _Rows:
    """Turns rows into events, and accounts for those that give none."""

    def __init__(self, converter: Converter, rejects: Rejects) -> None:
        self._converter, self._rejects = converter, rejects
        self.left_out: Counter[str] = Counter()

    def batches(self, first: list[Row], table: Table) -> Iterator[list[Event]]:
        converter, count = self._converter, _ROWS_AT_ONCE
        yield self._events(first)
        while True:
            next_block = table.next_block if blocks.is_plain(converter) else None
            if next_block and (block := next_block(blocks.wanted_columns(converter), converter.seen)):
                events = self._events_of_block(block)
                # After many plain rows, a fault is likely to be a lone one.
                count = 0 if len(events) > _ROWS_AT_ONCE else _ROWS_AT_ONCE
                yield events
            elif (row := next(table.rows, None)) is not None:
                yield self._events(itertools.chain([row], itertools.islice(table.rows, count)))
                count = _ROWS_AT_ONCE
            else:
                return

    def _events(self, rows: Iterable[Row]) -> list[Event]:
        events = []
        for line, cells, original in rows:
            if isinstance(cells, str):
                self._rejects.add(line, cells, original)
                continue
            try:
                events.append(self._converter.event(cells))
            except BadEvent as error:
                self._rejects.add(line, str(error), original)
            except LeftOut as reason:
                is_listed = str(reason) in self.left_out or len(self.left_out) < _MOST_REASONS
                self.left_out[str(reason) if is_listed else "for other reasons"] += 1
        return events

    def _events_of_block(self, block: Block) -> list[Event]:
        plain, start = blocks.Converted(self._converter, block), 0
        events: list[Event] = []
        for place in sorted(plain.odd):
            events += plain.events[start:place]
            events += self._events(block.rows_at(place))
            start = place + 1
        return events + plain.events[start:]


def _first_rows(rows: Iterator[Row]) -> Iterator[Row]:
    size = 0
    for row in itertools.islice(rows, SAMPLE_ROWS):
        yield row
        *_, original = row
        if (size := size + len(str(original))) > _SAMPLE_CHARS:
            return


@contextmanager
def _opened(path: Path, options: ReadOptions) -> Iterator[tuple[Table, IO[bytes]]]:
    limits = Limits(path.stat().st_size)
    with path.open("rb") as file, unwrapped(file, limits) as content:
        yield open_table(content, options, limits), file
