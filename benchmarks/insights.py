"""Each insight over HTTP beside one DuckDB query over the archive, and predictions while they run.

    python -m benchmarks.insights

The reviews are generated. Their texts and analyses repeat, which spares analysing a million, and the archive
is written directly, so the predictions are those of an empty state. Nothing that is timed is cached.
"""

import multiprocessing
import statistics
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from multiprocessing.connection import Connection
from pathlib import Path
from tempfile import TemporaryDirectory

import click
import duckdb
import numpy as np
import psutil

from benchmarks.speed.bench import seconds_of, show
from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.contract.events import Item, Review
from reviewcore.formats.facts import ANALYSIS, FACT, PROFILE, id_key, take
from reviewcore.formats.outbox import Outgoing, Profiles
from reviewcore.registry import Registry
from reviewcore.settings.text import TextSettings
from reviewcore.state.head import Checkpoint
from reviewstream import Client
from streams.generator import generate
from tests.support.api import server_alone

TEXTS, BATCH, END, DAYS, CATEGORIES = 20_000, 50_000, 1_735_689_600.0, 365, 20
ITEM, CATEGORY = "item-100", "category-0"


def write_archive(folder: Path, reviews: int) -> list[str]:
    """Gives the aspects' names. Items are chosen by Zipf's law."""
    written = [event for batch in generate(TEXTS) for event in batch if isinstance(event, Review)]
    model = TextModel.learned(TextSettings(), [written[:4000]])
    model.publish(Registry(folder), {})
    analysed, archive, random = facts_of(written, model), Archive(folder), np.random.default_rng(0)
    sequence = 0

    def append(events: list, facts: np.ndarray) -> None:
        nonlocal sequence
        facts["sequence"], blank = sequence + 1 + np.arange(len(facts)), bytes(len(facts) * PROFILE.itemsize)
        sequence += len(facts)
        parts = events, facts.tobytes(), blank, blank, Profiles(), Profiles(), []
        archive.append([Outgoing(Checkpoint(sequence), *parts)])

    names = [f"item-{n}" for n in range(max(reviews // 50, 200))]
    items = [Item(name, name, [f"category-{n % CATEGORIES}"], time=0.0) for n, name in enumerate(names)]
    append(items, facts_of(items, model))
    keys, shares = np.array([id_key(name) for name in names]), 1 / np.arange(10, len(names) + 10)
    for first in range(0, reviews, BATCH):
        numbers = np.arange(first, min(first + BATCH, reviews))
        texts, chosen = (
            random.integers(TEXTS, size=len(numbers)),
            random.choice(len(names), len(numbers), p=shares / shares.sum()),
        )
        facts = take(analysed, texts)
        facts["user"], facts["item"] = numbers + 1, keys[chosen]
        facts["time"] = END - DAYS * 86_400 * (1 - numbers / reviews)
        drawn = zip(
            numbers.tolist(),
            chosen.tolist(),
            [written[n] for n in texts],
            facts["time"].tolist(),
            strict=True,
        )
        append(
            [Review(f"u{n}", names[item], r.rating, r.title, r.text, at) for n, item, r, at in drawn], facts
        )
    return [aspect.name for aspect in model.aspects]


def queries(folder: Path, slots: int) -> dict[str, str]:
    """For the first aspect, but where a call covers all. They are spared erasures, bursts and quotes."""

    def byte(field: str, at: int) -> str:
        place = FACT.fields["analysis"][1] + ANALYSIS.fields[field][1] + at + 1
        return f"facts[{place}:{place}]::BIT::UTINYINT::INT"

    def opinion(slot: int) -> str:
        low, high = byte("aspect_sentiment", 2 * slot), byte("aspect_sentiment", 2 * slot + 1)
        return f"{{m: {byte('mentions', slot)}, s: {low} + 256 * (xor({high}, 128) - 128), slot: {slot}}}"

    events = f"read_parquet('{Archive(folder).events_folder}/*.parquet')"
    members = f"item IN (SELECT item FROM {events} WHERE kind = 2 AND '{CATEGORY}' IN categories)"

    def mentions(where: str, slots: int = 1, also: str = "", least: int = 1) -> str:
        opinions = ", ".join(map(opinion, range(slots)))
        return f"""(SELECT * FROM (
            SELECT item, time, {also} unnest(opinions, recursive := true) FROM (
                SELECT item, time, kind, {also} [{opinions}] opinions FROM {events}
                WHERE kind IN (1, 4, 7) AND {where}
                QUALIFY row_number() OVER (PARTITION BY "user", item ORDER BY sequence DESC) = 1
            ) WHERE kind != 4) WHERE m >= {least})"""

    tally = "count(*) n, sum(m), sum(s) / sum(m) / 100 mean, count_if(s > 20 * m), count_if(s < -20 * m)"
    month = "date_trunc('month', make_timestamp((time * 1e6)::BIGINT))"
    own, recent = f"item = '{ITEM}'", f"time >= {END - 30 * 86_400}"
    newest = "WHERE s < -20 * m ORDER BY time DESC LIMIT 20"
    return {
        "issues": f"""SELECT item, slot, count_if({recent} AND s < -20 * m) / count_if({recent})
            - count_if(NOT {recent} AND s < -20 * m) / count_if(NOT {recent}) rise
            FROM {mentions("true", slots, least=0)} GROUP BY ALL ORDER BY rise DESC LIMIT 20""",
        **{
            f"trend of {scope}": f"SELECT {month}, {tally} FROM {mentions(where)} GROUP BY ALL ORDER BY 1"
            for scope, where in {"an item": own, "a category": members, "the shop": "true"}.items()
        },
        "standings": f"""SELECT item, {tally} FROM {mentions("true")}
            GROUP BY ALL HAVING n >= 3 ORDER BY mean * n / (n + 5) LIMIT 10""",
        "comparison": f"SELECT slot, {own}, {tally} FROM {mentions(members, slots)} GROUP BY ALL",
        "reviews of an item": f"SELECT text FROM {mentions(own, also='title, text,')} {newest}",
        "reviews of the shop": f"SELECT text FROM {mentions('true', also='title, text,')} {newest}",
    }


def calls(client: Client, aspect: str) -> dict[str, Callable[[], object]]:
    return {
        "issues": client.issues,
        "trend of an item": partial(client.trend, aspect, item=ITEM),
        "trend of a category": partial(client.trend, aspect, category=CATEGORY),
        "trend of the shop": partial(client.trend, aspect),
        "standings": partial(client.standings, aspect),
        "comparison": partial(client.compare, ITEM),
        "reviews of an item": partial(client.reviews, ITEM, aspect=aspect, sentiment="negative"),
        "reviews of the shop": partial(client.reviews, aspect=aspect, sentiment="negative"),
    }


def check_alike(name: str, answer, rows: list[tuple]) -> None:
    if name.startswith("trend"):
        ours = [(point.reviews, point.mentions, point.complaints) for point in answer.points if point.reviews]
        assert ours == [(row[1], row[2], row[5]) for row in rows], name
    elif name.startswith("reviews"):
        assert [review.text for review in answer.reviews] == [text for (text,) in rows], name
    elif name == "comparison":
        assert sorted(each.item.mentions for each in answer.aspects) == sorted(r[3] for r in rows if r[1]), (
            name
        )


def _serve(folder: Path, pipe: Connection) -> None:
    with server_alone(folder) as http:
        pipe.send(str(http.base_url))
        pipe.recv()


@contextmanager
def server(folder: Path) -> Iterator[tuple[Client, psutil.Process]]:
    context = multiprocessing.get_context("spawn")
    pipe, far_end = context.Pipe()
    with far_end:
        process = context.Process(target=_serve, args=(folder, far_end))
        process.start()
    try:
        with Client(pipe.recv()) as client:
            yield client, psutil.Process(process.pid)
    finally:
        pipe.send(None)
        process.join()


def prediction_times(client: Client, meanwhile: Callable[[], object]) -> list[float]:
    """In milliseconds, with a pause of one between them."""
    other, times = threading.Thread(target=meanwhile), []
    other.start()
    while other.is_alive():
        times.append(1000 * seconds_of(partial(client.predict, "u1", ITEM)))
        time.sleep(0.001)
    return times


@click.command()
@click.option("--reviews", default=1_000_000, show_default=True)
def main(reviews: int) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        aspects = write_archive(folder, reviews)
        with server(folder) as (client, process):
            show("first answer of a new server", seconds_of(client.issues), "s")
            show("the server's memory", process.memory_info().rss / 1e6, "MB")
            asked, database = calls(client, aspects[0]), duckdb.connect()
            for label, sql in queries(folder, len(aspects)).items():
                check_alike(label, asked[label](), database.execute(sql).fetchall())
                ours = statistics.median(seconds_of(asked[label]) for _ in range(5))
                theirs = min(seconds_of(lambda sql=sql: database.execute(sql).fetchall()) for _ in range(2))
                show(label, 1000 * ours, "ms", 1000 * theirs)

            idle = prediction_times(client, partial(time.sleep, 4))
            busy = prediction_times(client, lambda: [call() for call in 10 * [*asked.values()]])
            for label, share in {"median": 50, "p99": 99, "slowest": 100}.items():
                ours, alone = (float(np.percentile(times, share)) for times in (busy, idle))
                show(f"a prediction beside constant calls, and alone: {label}", ours, "ms", alone)


if __name__ == "__main__":
    main()
