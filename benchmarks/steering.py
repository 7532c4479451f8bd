"""What steering costs and what lists in bulk save, on Kafka and Redis: python -m benchmarks.steering."""

import argparse
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.speed import load
from benchmarks.speed.bench import Bench, fill, seconds_of, show, warmed
from deploy.services import Kafka, Redis
from reviewcore.contract.events import Item, Review
from reviewstream.client import Client
from streams.generator import generate
from tests.support.service import Deployment, Process

REVIEWS, USERS, ITEMS, BRANDS = 200_000, 100_000, 10_000, 300
ROUNDS, SECONDS = 3, 1.25
USERS_A_POST = 200


def stock(bench: Bench, shop: Deployment) -> tuple[Process, list[str]]:
    """Gives the users in a random order."""
    service, rng = warmed(shop), np.random.default_rng(0)
    batches = list(generate(bench.size(REVIEWS), users=bench.size(USERS), items=bench.size(ITEMS)))
    events = [event for batch in batches for event in batch]
    for item in (event for event in events if isinstance(event, Item)):
        item.attributes = {"brand": f"b{rng.integers(BRANDS)}", "price": round(rng.lognormal(3, 1), 2)}
    fill(shop, service, batches)
    return service, rng.permutation(sorted({e.user for e in events if isinstance(e, Review)})).tolist()


def steer(client: Client, name: str) -> None:
    """A hundred rules that all hold for the lists that are asked for, and an experiment."""
    for n in range(98):
        action = ("boost", "bury", "boost", "block")[n % 4]
        client.set_rule(f"r{n}", action, [f"brand=b{n}", *[f"price<={10 + n}"] * (n % 2)])
    client.set_rule("r98", "pin", ["brand=b200"], position=1)
    client.set_rule("r99", "pin", ["price<=5"], position=5)
    client.start_experiment(name, {"default": {"share": 0.9}, "trending": {"share": 0.1}})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks the generated shop, for a trial")
    scale = parser.parse_args().scale
    with (
        tempfile.TemporaryDirectory(prefix="reviewstream-") as folder,
        Kafka(Path(folder, "kafka")) as kafka,
        Redis(Path(folder, "redis")) as redis,
        (bench := Bench(Path(folder), kafka, redis, scale)).shop(learning={"pinned": True}) as shop,
    ):
        service, users = stock(bench, shop)
        plain = [load.get("/v1/recommend", user=user, record="false") for user in users]
        recorded = [load.get("/v1/recommend", user=user) for user in users]
        rates = defaultdict(list)
        load.rate(service.url, plain, 2 * SECONDS)
        with Client(service.url) as client:
            for turn in range(ROUNDS):
                rates["plain"].append(load.rate(service.url, plain, SECONDS))
                rates["recorded"].append(load.rate(service.url, recorded, SECONDS))
                steer(client, f"turn {turn}")
                rates["steered"].append(load.rate(service.url, recorded, SECONDS))
                client.end_experiment(f"turn {turn}")
                for rule in client.policy().rules:
                    client.delete_rule(rule.name)
            assert client.outcomes().dropped == 0
        single, recording, steered = map(statistics.median, rates.values())
        print(f"{len(users):,} generated users; lists of 10, over {load.CONNECTIONS} connections")
        show("lists, recorded", recording, "a second", single)
        show("lists, recorded, with 100 rules and an experiment", steered, "a second", single)

        in_turn = 1000 / load.median_ms(service.url, plain)
        parts = range(0, len(users) - USERS_A_POST, USERS_A_POST)
        posts = [
            load.post("/v1/recommend", {"users": users[n : n + USERS_A_POST], "record": False}) for n in parts
        ]
        posted = USERS_A_POST * 1000 / load.median_ms(service.url, posts)
        out = Path(folder, "lists.parquet")
        seconds = seconds_of(lambda: shop.command("lists", out))
        written = pl.read_parquet(out)["user"].n_unique() / seconds
        for name, rate in {
            "POST /v1/recommend": posted,
            "reviewstream lists, with its start": written,
        }.items():
            show(f"{name}, beside calls in turn", rate, "a second", in_turn)
            show(f"{name}, beside concurrent calls", rate, "a second", single)


if __name__ == "__main__":
    main()
