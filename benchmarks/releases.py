"""Measures this checkout beside another, such as the last release, in one run.

    git worktree add /tmp/earlier COMMIT
    python -m benchmarks.releases /tmp/earlier accuracy
    python -m benchmarks.releases /tmp/earlier speed        # or freshness, or first-start

Both run in this Python environment, with their default settings but for the towers, which are off. They take
turns, and each speed is the median of its turns.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from statistics import median

import msgspec
import numpy as np

from benchmarks.inputs import HOTELS, INSTRUMENTS, MAGAZINE, TOYS, present
from benchmarks.peers.events import Events
from benchmarks.speed import load
from benchmarks.speed.bench import seconds_of, settle, show
from benchmarks.speed.flow import LIVE_RATE, freshness_ms
from deploy.services import Kafka, Redis
from reviewcore.contract.events import Event, Review
from reviewcore.settings import PREFIX, Settings
from streams.files import read
from streams.generator import generate
from tests.support.service import COMMAND, Process

TIME_STEP = 0.001  # seconds between events that had the same time
INGESTED, REPLAYED, REPLAYED_WITH_LISTS = 100_000, 60_000, 15_000  # of the hotel reviews
GENERATED, GENERATED_USERS, GENERATED_ITEMS = 50_000, 5000, 20_000
LOAD_TURNS, LOAD_SECONDS = 4, 1.5
_names = (f"release_{number:02d}" for number in count())


@dataclass(frozen=True)
class Release:
    checkout: Path
    folder: Path

    def environment(self, **settings: object) -> dict[str, str]:
        settings |= {"port": 0, "learning__towers": "false"}
        variables = {PREFIX + name.upper(): str(value) for name, value in settings.items()}
        inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith(PREFIX)}
        return inherited | variables | {"PYTHONPATH": str(self.checkout)}

    def run(self, *arguments: object, **settings: object) -> None:
        environment, command = self.environment(**settings), [*COMMAND, *map(str, arguments)]
        done = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{self.checkout} failed: {done.stderr}")

    def replay(self, file: Path, *options: str) -> Path:
        self.run("replay", file, "--out=out", "--no-towers", *options)
        return self.folder / "out" / "predictions.csv"

    @contextmanager
    def running(self, *arguments: str, **settings: object) -> Iterator[Process]:
        process = Process(arguments, self.folder, self.environment(**settings))
        try:
            yield process.ready()
        finally:
            process.stop()


def in_one_order(events: Iterable[Event], path: Path) -> Path:
    """Gives every event a time of its own, so that no release's order of ties can matter."""
    latest = -1.0
    with path.open("wb") as file:
        for event in events:
            latest = event.time = max(event.time, round(latest + TIME_STEP, 3))
            file.write(msgspec.json.encode(event) + b"\n")
    return path


def accuracy(releases: Sequence[Release], folder: Path, files: Iterable[Path]) -> None:
    for source in filter(present, files):
        file = in_one_order(chain.from_iterable(read(source)), folder / "events.jsonl")
        ours, theirs = (_errors(Events(release.replay(file, "--top=10"))) for release in releases)
        for measure in ours:
            change = f"{ours[measure] / theirs[measure] - 1:+.2%}"
            print(
                f"{source.name:<38}{measure:<5}{ours[measure]:.5f}   other {theirs[measure]:.5f}   {change}"
            )


def _errors(events: Events) -> dict[str, float]:
    return {
        "RMSE": events.rmse(events.numbers("expected")),
        "MAE": events.mae(events.numbers("stars")),
        "NDCG": events.our_gains(events.targets(events.warm_up)).mean(),
    }


def compare(
    name: str, unit: str, releases: Sequence[Release], rate: Callable[[Release], float], turns: int = 2
) -> None:
    """The order is reversed at each turn, so that a machine that slows down favours neither."""
    rates = {release: [] for release in releases}
    for turn in range(turns):
        for release in releases[:: -1 if turn % 2 else 1]:
            rates[release].append(rate(release))
    ours, theirs = map(median, rates.values())
    show(name, ours, unit, theirs)


def speed(releases: Sequence[Release], folder: Path, scale: float) -> None:
    if not present(HOTELS):
        return
    hotels = list(islice(chain.from_iterable(read(HOTELS)), int(INGESTED * scale)))
    for size, options in ((REPLAYED, ()), (REPLAYED_WITH_LISTS, ("--top=10",))):
        reviews = hotels[: int(size * scale)]
        file = in_one_order(reviews, folder / "replayed.jsonl")

        def replay_rate(
            release: Release, file: Path = file, size: int = len(reviews), options=options
        ) -> float:
            return size / seconds_of(partial(release.replay, file, *options))

        compare(" ".join(["hotels through replay", *options]), "reviews/s", releases, replay_rate)
    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:
        new_shop = partial(_new_shop, kafka, redis, folder)
        file = in_one_order(hotels, folder / "ingested.jsonl")
        compare(
            "hotels from produce --kafka until pending is 0",
            "reviews/s",
            releases,
            lambda release: len(hotels) / _ingest(release, file, new_shop()),
        )
        _answers(releases, {release: new_shop() for release in releases}, folder, scale)


def _ingest(release: Release, file: Path, shop: dict[str, object]) -> float:
    """Seconds, once the start-up work of every role is over."""
    with release.running("up", **shop) as service:
        service.send({"type": "item", "item": "warm-up"})
        settle(service)
        return seconds_of(lambda: (release.run("produce", file, **shop), settle(service)))


def _answers(releases: Sequence[Release], shops: dict[Release, dict], folder: Path, scale: float) -> None:
    """Only the two servers run, so that no background job takes a core from one of them."""
    size, users, items = (int(scale * number) for number in (GENERATED, GENERATED_USERS, GENERATED_ITEMS))
    events = list(chain.from_iterable(generate(size, users=users, items=items)))
    file = in_one_order(events, folder / "generated.jsonl")
    reviews = [event for event in events if isinstance(event, Review)]
    np.random.default_rng(0).shuffle(reviews)
    pairs = zip(reviews, reversed(reviews), strict=True)
    calls = {
        "/v1/predict": [load.get("/v1/predict", user=one.user, item=other.item) for one, other in pairs],
        "/v1/recommend": [load.get("/v1/recommend", user=review.user, n=10) for review in reviews],
    }
    for release, shop in shops.items():
        _ingest(release, file, shop)
    with ExitStack() as stack:
        urls = {
            release: stack.enter_context(release.running("run", "server", **shop)).url
            for release, shop in shops.items()
        }
        for path, requests in calls.items():

            def rate(release: Release, requests: list[bytes] = requests) -> float:
                return load.rate(urls[release], requests, LOAD_SECONDS * max(scale, 0.2))

            compare(f"{path} on generated reviews", "requests/s", releases, rate, LOAD_TURNS)


def freshness(releases: Sequence[Release], folder: Path) -> None:
    with Kafka(folder / "kafka") as kafka, Redis(folder / "redis") as redis:

        def slowest(release: Release) -> float:
            shop = _new_shop(kafka, redis, folder)
            with release.running("up", **shop) as service:
                service.send({"type": "item", "item": "warm-up"})
                settle(service)
                return np.percentile(freshness_ms(service, Settings(**shop)), 99)

        compare(f"acknowledgement to changed answer at {LIVE_RATE}/s, p99", "ms", releases, slowest)


def first_start(releases: Sequence[Release], folder: Path) -> None:
    def seconds(release: Release) -> float:
        began, name = time.perf_counter(), next(_names)
        environment = release.environment(data_dir=folder / name)
        environment["NUMBA_CACHE_DIR"] = str(folder / f"{name}-kernels")
        service = Process(["up"], folder, environment)
        try:
            service.ready().send({"user": "u", "item": "i", "rating": 5, "text": "Warm tone."}, wait=True)
            return time.perf_counter() - began
        finally:
            service.stop()

    compare("a first start, until a review is visible", "s", releases, seconds, turns=1)


def _new_shop(kafka: Kafka, redis: Redis, folder: Path) -> dict[str, object]:
    name = next(_names)
    return {"kafka": kafka.address, "redis": redis.url, "name": name, "data_dir": folder / name}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkout", type=Path, help="the other checkout, whose figures are the baseline")
    parser.add_argument("part", choices=["accuracy", "speed", "freshness", "first-start"])
    parser.add_argument("files", nargs="*", type=Path, default=[INSTRUMENTS, MAGAZINE, HOTELS, TOYS])
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the inputs of speed, for a trial")
    options = parser.parse_args()
    if not (options.checkout / "reviewstream").is_dir():
        parser.error(f"{options.checkout} is not a checkout of reviewstream")
    with tempfile.TemporaryDirectory(prefix="reviewstream-") as name:
        folder = Path(name)
        releases = [Release(path.resolve(), folder) for path in (Path(__file__).parents[1], options.checkout)]
        if options.part == "accuracy":
            accuracy(releases, folder, options.files)
        elif options.part == "first-start":
            first_start(releases, folder)
        elif options.part == "freshness":
            freshness(releases, folder)
        else:
            few = in_one_order(chain.from_iterable(generate(100)), folder / "few.jsonl")
            for release in releases:
                release.replay(few, "--top=10")  # compiles its kernels, outside any measure
            speed(releases, folder, options.scale)


if __name__ == "__main__":
    main()
