"""How quickly the server answers, beside `feast serve` on the same features."""

import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

import httpx
import numpy as np

from benchmarks.speed import load
from benchmarks.speed.bench import Bench, fill, seconds_of, show, warmed
from benchmarks.speed.flow import live_reviews
from deploy.services import free_port
from reviewcore.contract.api import MAX_PAIRS
from reviewcore.contract.events import Review
from reviewstream.client import Client
from streams.generator import generate
from tests.support.service import Deployment, Process, wait_until

REVIEWS, USERS = 300_000, 30_000
NO_TOWERS = {"towers": False}


def stocked(bench: Bench, shop: Deployment, items: int) -> tuple[Process, list[Review]]:
    """A service with a catalogue and reviews, and a shuffled sample of those."""
    service, sample = warmed(shop), []

    def noted(batch: list) -> list:
        sample.extend(event for event in batch[::5] if isinstance(event, Review))
        return batch

    fill(
        shop,
        service,
        map(noted, generate(bench.size(REVIEWS), users=bench.size(USERS), items=bench.size(items))),
    )
    np.random.default_rng(0).shuffle(sample)
    return service, sample


def recommendations(sample: list[Review]) -> list[bytes]:
    return [load.get("/v1/recommend", user=review.user, n=10) for review in sample]


def feast_rate(shop: Deployment, sample: list[Review]) -> float:
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    command = [
        Path(sys.executable).with_name("feast"),
        "-c",
        shop.settings.data_dir,
        "serve",
        "--no-access-log",
    ]
    features = ["user_profile:user_reviews", "user_profile:user_mean_rating"]
    requests = [
        load.post("/get-online-features", {"features": features, "entities": {"user": [review.user]}})
        for review in sample
    ]

    def is_up() -> bool:
        with suppress(httpx.HTTPError):
            return httpx.get(f"{url}/health", trust_env=False).is_success
        return False

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(
        [*command, "--max-requests=0", "--host=127.0.0.1", f"--port={port}"], **quiet
    ) as server:
        try:
            wait_until(is_up, "feast serve")
            return load.rate(url, requests)
        finally:
            server.terminate()


def serving(bench: Bench) -> None:
    with bench.shop(learning=NO_TOWERS) as shop:
        service, sample = stocked(bench, shop, 100_000)
        url, feast = service.url, feast_rate(shop, sample)
        pairs = [
            {"user": one.user, "item": other.item} for one, other in zip(sample, sample[::-1], strict=True)
        ]
        predictions = [load.get("/v1/predict", **pair) for pair in pairs]
        show("/v1/predict, beside feast serve", load.rate(url, predictions), "requests/s", feast)
        most = load.rate(url, recommendations(sample))
        show("/v1/recommend with 100,000 items, beside feast serve", most, "requests/s", feast)
        with live_reviews(shop.settings, users=bench.size(USERS), items=bench.size(100_000)):
            show(
                "  its p99 at half that load, while reviews arrive",
                load.p99_ms(url, recommendations(sample), most / 2),
                "ms",
            )
        _other_calls(url, sample, pairs)
        service.stop()
        two = shop.up(SERVER__WORKERS=2)
        show(
            "/v1/recommend with two server processes, beside one",
            load.rate(two.url, recommendations(sample)),
            "requests/s",
            most,
        )


def _other_calls(url: str, sample: list[Review], pairs: list[dict]) -> None:
    sample = sample[:5000]
    calls = {
        "/v1/predict": [load.get("/v1/predict", **pair) for pair in pairs[:5000]],
        "/v1/predict of 1,000 pairs": [
            load.post("/v1/predict", pairs[n : n + 1000]) for n in range(0, 5000, 1000)
        ],
        "/v1/similar": [load.get("/v1/similar", item=review.item) for review in sample],
        "/v1/explain": [load.get("/v1/explain", item=review.item, user=review.user) for review in sample],
        "/v1/profile": [load.get("/v1/profile", user=review.user) for review in sample],
        "/v1/recommend of an empty category": [
            load.get("/v1/recommend", user=r.user, category="none") for r in sample
        ],
        "/v1/recommend that no item can fill": [
            load.get("/v1/recommend", user=r.user, min_stars=5) for r in sample
        ],
    }
    for name, requests in calls.items():
        show(f"  one {name}, median", load.median_ms(url, requests), "ms")
    with Client(url) as client:
        seconds = seconds_of(lambda: [client.predict(**pair) for pair in pairs[:1000]])
    show("  one predict through the Python client, mean", seconds, "ms")


def fairness(bench: Bench) -> None:
    """What one caller's largest predictions, sent back to back, cost the others."""
    with bench.shop(learning=NO_TOWERS) as shop, ThreadPoolExecutor(1) as thread:
        service, sample = stocked(bench, shop, 10_000)
        pairs = [{"user": review.user, "item": review.item} for review in sample]
        singles = [load.get("/v1/predict", **pair) for pair in pairs]
        body, done = json.dumps(list(islice(cycle(pairs), MAX_PAIRS))), threading.Event()

        def ask() -> None:
            service.http.post("/v1/predict", content=body).raise_for_status()

        def keep_asking() -> None:
            while not done.is_set():
                ask()

        def measure() -> tuple[float, float]:
            return load.rate(service.url, singles, 3), load.median_ms(service.url, singles)

        quiet_rate, quiet_ms = measure()
        show("10,000 pairs on an idle server", 1000 * min(seconds_of(ask) for _ in range(5)), "ms")
        asking = thread.submit(keep_asking)
        rate, ms = measure()
        done.set()
        asking.result()
    show("/v1/predict while they are asked for, beside without", rate, "requests/s", quiet_rate)
    show("  one at a time, median", ms, "ms", quiet_ms)


def catalogue(bench: Bench) -> None:
    latencies = []
    for items in (10_000, 1_000_000):
        with bench.shop(learning=NO_TOWERS) as shop:
            service, sample = stocked(bench, shop, items)
            load.rate(service.url, recommendations(sample)[::-1])
            latencies.append(load.median_ms(service.url, recommendations(sample)))
    show("/v1/recommend at a million items, beside 10,000", latencies[1], "ms", latencies[0])
