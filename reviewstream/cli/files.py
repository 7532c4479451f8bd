"""Commands that make, check and send files of reviews."""

import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, cast

import click

from reviewstream.cli.options import with_settings
from reviewstream.cli.reading import with_reading

if TYPE_CHECKING:
    from reviewcore.contract.events import Event
    from reviewcore.settings import Settings
    from streams.files import ReadOptions, Summary

Batches = Iterable[list["Event"]]
_FILE = click.Path(path_type=Path, allow_dash=True)
_SENDS_A_SECOND = 20


@click.command()
@click.argument("file", type=_FILE)
@click.option("--url", help="Send to this service, as http://host:port.")
@click.option("--api-key", envvar="REVIEWSTREAM_API_KEY", show_envvar=True, help="Its key, if it has one.")
@click.option(
    "--rate", type=click.FloatRange(min=0, min_open=True), help="At most this many events a second."
)
@with_settings("kafka", "name")
@with_reading
def produce(
    file: Path,
    url: str | None,
    api_key: str | None,
    rate: float | None,
    settings: "Settings",
    reading: "ReadOptions",
) -> None:
    """Send the reviews, catalogue or events in FILE, in time order. Sending them again changes nothing."""
    from tqdm import tqdm

    from reviewstream.client import Client, KafkaSender
    from streams.files import read

    if not url and not settings.kafka:
        raise click.UsageError("Give either --url or --kafka.")
    with Client(url, api_key) if url else KafkaSender(settings) as sender:
        events = read(file, reading)
        _show_problems(events.summary)
        with tqdm(desc="sending", total=events.total, unit=" events", disable=None, leave=False) as bar:
            for batch in paced(events.for_service(), rate) if rate else events.for_service():
                sender.send(batch)
                bar.update(len(batch))
    click.echo(f"Sent {events.total:,} events. {events.summary}")


def paced(batches: Batches, rate: float) -> Iterator[list["Event"]]:
    """Gives small batches on a schedule. A stall is not made up for with a burst."""
    size = max(int(rate / _SENDS_A_SECOND), 1)
    due = time.monotonic()
    for batch in batches:
        for start in range(0, len(batch), size):
            part = batch[start : start + size]
            now = time.monotonic()
            time.sleep(max(due - now, 0))
            due = max(due, now - 1 / _SENDS_A_SECOND) + len(part) / rate
            yield part


@click.command()
@click.argument("file", type=_FILE)
@click.option("--events", "as_events", is_flag=True, help="Print the events as JSON lines, in replay order.")
@with_reading
def inspect(file: Path, as_events: bool, reading: "ReadOptions") -> None:
    """Show how FILE is read, and send nothing. With --events, the account goes to standard error."""
    from streams.files import read
    from streams.files.summary import described

    events = read(file, reading)
    summary = events.summary
    _show_problems(summary)
    click.echo(f"Layout: {summary.layout}\nColumns: {described(summary.columns)}\n{summary}", err=as_events)
    if as_events:
        sys.stdout.buffer.writelines(_json_lines(events))


@click.command()
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path, allow_dash=True))
@click.option("--reviews", type=click.IntRange(min=0), default=100_000, show_default=True, help="How many.")
@click.option(
    "--users", type=click.IntRange(min=1), help="At most so many.  [default: a tenth of the reviews]"
)
@click.option("--items", type=click.IntRange(min=1), help="In the catalogue.  [default: a hundredth]")
@click.option("--seed", type=click.IntRange(min=0), default=0, show_default=True)
@click.option("--days", type=float, default=365, show_default=True, help="The time that the reviews span.")
@click.option("--end", type=click.DateTime(), default="2025-01-01", show_default=True, help="In UTC.")
@click.option(
    "--shift",
    type=(click.FloatRange(0, 1), click.FloatRange(-4, 4)),
    metavar="SHARE STARS",
    help="Plant a change: after this share of the reviews, opinions move by so many stars.",
)
def generate(out: Path, reviews: int, end: datetime, shift: tuple[float, float] | None, **shape: Any) -> None:
    """Write a generated catalogue and reviews to OUT as JSON lines, with gzip if it ends in .gz."""
    from isal import igzip
    from tqdm import tqdm

    from reviewcore.contract.events import Review
    from reviewcore.system.files import written_whole
    from streams import generator

    if out.suffix in (".csv", ".tsv", ".parquet", ".xlsx", ".zip"):
        raise click.UsageError("OUT will hold JSON lines: end its name in .jsonl or .jsonl.gz.")
    planted = generator.Shift(*shift) if shift else None
    batches = generator.generate(reviews, end=end.replace(tzinfo=UTC).timestamp(), shift=planted, **shape)
    with ExitStack() as stack:
        # A pipe or a device cannot be replaced by a draft.
        in_place = str(out) == "-" or (out.exists() and not out.is_file())
        file = stack.enter_context(
            click.open_file(out if in_place else stack.enter_context(written_whole(out)), "wb")
        )
        if out.suffix == ".gz":
            file = stack.enter_context(cast(IO[bytes], igzip.IGzipFile("", "wb", fileobj=file, mtime=0)))
        bar = stack.enter_context(tqdm(desc="generating", total=reviews, disable=None, leave=False))
        for batch in batches:
            file.writelines(_json_lines([batch]))
            bar.update(len(batch) if isinstance(batch[0], Review) else 0)
    click.echo(f"Wrote {reviews:,} generated reviews and their catalogue to {out}", err=True)


def _json_lines(batches: Batches) -> Iterator[bytes]:
    import msgspec

    return map(msgspec.json.Encoder().encode_lines, batches)


def _show_problems(summary: "Summary") -> None:
    for problem in summary.problems:
        click.echo(f"Rejected {problem}", err=True)


COMMANDS = [produce, inspect, generate]
