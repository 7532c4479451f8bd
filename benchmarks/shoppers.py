"""One whole experiment through Kafka, on generated shoppers: python -m benchmarks.shoppers.

Each shopper likes one niche, and is likelier to click an item that is in it and high on the list.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import msgspec
import numpy as np

from benchmarks.speed.bench import Bench, fill
from deploy.services import Kafka, Redis
from reviewcore.contract.answers import UserPage
from reviewcore.contract.events import Event, Item, Purchase, Review, View
from reviewcore.contract.outcomes import ExperimentResult
from reviewstream.client import Client
from tests.support.service import Deployment, Process

NICHES, ITEMS_A_NICHE, SHOPPERS, SHOPPERS_A_LOOK, REVIEWS_EACH = 10, 40, 6000, 750, 3
CLICK_IN_NICHE, CLICK_ELSEWHERE, BUY_AFTER_CLICK, PRICE = 0.08, 0.02, 0.2, 20.0
HOLDOUT = {"default": {"share": 0.8}, "trending": {"share": 0.2}}


def history(rng: np.random.Generator) -> list[Event]:
    """Shopper s and item i are in the niches s % NICHES and i % NICHES."""
    events: list[Event] = [Item(str(item), f"Item {item}") for item in range(NICHES * ITEMS_A_NICHE)]
    for shopper in rng.permutation(np.repeat(np.arange(SHOPPERS), REVIEWS_EACH)).tolist():
        item = NICHES * int(ITEMS_A_NICHE * rng.random() ** 2) + shopper % NICHES
        events.append(Review(str(shopper), str(item), 5.0))
    return events


def visit(page: UserPage, rng: np.random.Generator) -> Iterator[Event]:
    """The view carries the list's id and the purchase does not, as is usual."""
    for position, listed in enumerate(page.items, 1):
        is_liked = (int(listed.item) - int(page.user)) % NICHES == 0
        if rng.random() < (CLICK_IN_NICHE if is_liked else CLICK_ELSEWHERE) / position:
            yield View(page.user, listed.item, request=page.request)
            if rng.random() < BUY_AFTER_CLICK:
                yield Purchase(page.user, listed.item, value=PRICE)


def experiment(shop: Deployment, service: Process, sent: list[Event]) -> Iterator[ExperimentResult]:
    """The result at each look, until there is a winner. What the shoppers did is added to `sent`."""
    rng = np.random.default_rng(0)
    fill(shop, service, [history(rng)])
    with Client(service.url) as client:
        client.start_experiment("worth", HOLDOUT)
        for shoppers in rng.permutation(SHOPPERS).reshape(-1, SHOPPERS_A_LOOK).tolist():
            pages = client.recommend_many(shoppers, placement="home")
            events = [event for page in pages for event in visit(page, rng)]
            fill(shop, service, [events])
            sent += events
            yield (result := client.experiment("worth"))
            if result.winner:
                return


def main() -> None:
    with (
        tempfile.TemporaryDirectory(prefix="reviewstream-") as folder,
        Kafka(Path(folder, "kafka")) as kafka,
        Redis(Path(folder, "redis")) as redis,
        Bench(Path(folder), kafka, redis, 1.0).shop(learning={"pinned": True}) as shop,
    ):
        service = shop.up()
        for result in experiment(shop, service, []):
            print(result.verdict, flush=True)
        print(msgspec.json.format(msgspec.json.encode(result)).decode())
        print(service.get("/v1/outcomes")["hit_rate"])


if __name__ == "__main__":
    main()
