"""Times filtered lists beside plain ones, on a generated catalogue: python -m benchmarks.filters [ITEMS]

The recommender runs in this process on SQLite, so the ratios hold no HTTP, which would lower them.
"""

import sys
import time
from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.contract.conditions import parse_caps, parse_where
from reviewcore.contract.events import Event, Item, Review
from reviewcore.settings import Settings
from trainers.online.scratch import scratch_learner
from trainers.pipeline.request import Filters
from trainers.scoring.recommender import Recommender

START = 1.6e9
BRANDS, USERS, REVIEWS, ASKS, BATCH = 1000, 4000, 20_000, 300, 20_000
# Each gives the filters of the n-th request.
CASES: dict[str, Callable[[int], Filters]] = {
    "plain": lambda n: Filters(),
    "one brand of 1,000": lambda n: Filters(where=parse_where([f"brand=b{n}"])),
    "the same brand again": lambda n: Filters(where=parse_where(["brand=b7"])),
    "a price range of 1 in 1,000": lambda n: Filters(where=parse_where([f"price>={n}", f"price<{n + 1}"])),
    "one category of 1,000": lambda n: Filters(categories=(f"c{n}",)),
    "half of the prices": lambda n: Filters(where=parse_where([f"price<{500 + n / ASKS}"])),
    "no item": lambda n: Filters(where=parse_where([f"price<{-n}"])),
    "no item, by an aspect": lambda n: Filters(where=parse_where([f"aspect.sound>{n / ASKS}"])),
    "two of a brand": lambda n: Filters(most_per=parse_caps(["brand:2"])),
}


def generated(items: int) -> Iterator[Event]:
    random = np.random.default_rng(0)
    for n, (brand, category, price) in enumerate(random.uniform(0, BRANDS, (items, 3)).tolist()):
        attributes = {"brand": f"b{int(brand)}", "price": price}
        yield Item(f"i{n}", None, [f"c{int(category)}"], None, 0.0, None, {**attributes})
    popular = random.permutation(items)
    for n, rank in enumerate((items ** random.random(REVIEWS)).astype(int).tolist()):
        yield Review(f"u{n % USERS}", f"i{popular[rank - 1]}", 5, time=START + n * 600)


def main(items: int) -> None:
    settings, events = Settings(), generated(items)
    text = TextModel.initial(settings.text)
    with scratch_learner(settings) as learner:
        began = time.process_time()
        while batch := list(islice(events, BATCH)):
            learner.learn(batch, facts_of(batch, text))
            learner.hand_over()
            learner.commit("", 0)
        print(f"{items:,} generated items, learned in {time.process_time() - began:.0f} s")
        shop = Recommender(learner.state.store, settings, lambda: ["sound"])
        shop.warm_up()
        for user in range(ASKS):
            shop.recommend(f"u{user}", 10)
        seconds: dict[str, list[float]] = {name: [] for name in CASES}
        for n in range(ASKS):
            for name, filters in CASES.items():
                began = time.process_time()
                listed = shop.recommend(f"u{n}", 10, filters=filters(n)).items
                seconds[name].append(time.process_time() - began)
                assert len(listed) == (0 if name.startswith("no item") else 10), name
    print("| filter | median, ms | over a plain list | the first such list, ms |\n| --- | --- | --- | --- |")
    for name, each in seconds.items():
        ratio = np.median(each) / np.median(seconds["plain"])
        print(f"| {name} | {1e3 * np.median(each):.2f} | {ratio:.1f} | {1e3 * each[0]:.0f} |")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
