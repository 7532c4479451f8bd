"""Feeds a running service a generated shop: a year of history at once, then live reviews and shoppers."""

import itertools
import random
import threading
import time
from collections.abc import Iterator
from contextlib import suppress

from reviewcore.contract.events import Event, Item, Purchase, Review, View
from reviewcore.contract.steering import HOLDOUT, NewExperiment, Variant
from reviewcore.errors import Unavailable
from reviewcore.log import Log
from reviewcore.log.erasure import send_directive
from reviewcore.log.sending import send_events
from reviewstream.client import Client
from streams.generator import generate
from streams.generator.troubles import failing_product, fake_praise
from trainers.steering.orders import Start
from trainers.steering.stored import SUBJECT

HISTORY_REVIEWS = 12_000
LIVE_REVIEWS = 108_000
USERS, ITEMS = 4000, 400
HISTORY_DAYS = 365
# History ends this long ago, so that none of it counts as live traffic.
HISTORY_AGE_SECONDS = 3 * 86_400
TICK_SECONDS = 0.25
REVIEWS_A_TICK, SHOPPERS_A_TICK = 5, 10
# For a list's first item. They fall with the position.
CLICK_IF_LIKED, CLICK_OTHERWISE, BUY_AFTER_CLICK = 0.25, 0.03, 0.15
EXPERIMENT = NewExperiment("generated-holdout", {"default": Variant(0.8), HOLDOUT: Variant(0.2)})


class Shoppers:
    """Each likes the kind of product that they last reviewed."""

    def __init__(self, items: list[Item], reviews: list[Review]) -> None:
        self._chance = random.Random(0)
        self.prices = {item.item: self._chance.randrange(10, 200) for item in items}
        self._kinds = {item.item: item.categories for item in items}
        self._tastes = {review.user: self._kinds[review.item] for review in reviews}

    def visit(self, client: Client) -> Iterator[Event]:
        users = self._chance.sample(list(self._tastes), SHOPPERS_A_TICK)
        for page in client.recommend_many(users, placement=self._chance.choice(("home", "cart"))):
            for position, listed in enumerate(page.items, 1):
                is_liked = self._kinds.get(listed.item) == self._tastes[page.user]
                if self._chance.random() < (CLICK_IF_LIKED if is_liked else CLICK_OTHERWISE) / position:
                    yield View(page.user, listed.item, request=page.request)
                    if self._chance.random() < BUY_AFTER_CLICK:
                        yield Purchase(page.user, listed.item, value=self.prices.get(listed.item))


def feed_generated(log: Log, url: str, key: str | None, stop: threading.Event) -> None:
    """History and live reviews are one generated stream, so tastes carry over."""
    count, history_end = HISTORY_REVIEWS + LIVE_REVIEWS, time.time() - HISTORY_AGE_SECONDS
    days = HISTORY_DAYS * count / HISTORY_REVIEWS
    end = history_end + (days - HISTORY_DAYS) * 86_400
    events = itertools.chain.from_iterable(generate(count, users=USERS, items=ITEMS, end=end, days=days))
    items = [event for event in itertools.islice(events, ITEMS) if isinstance(event, Item)]
    reviews = (event for event in itertools.chain(events, _more_events()) if isinstance(event, Review))
    history = list(itertools.islice(reviews, HISTORY_REVIEWS))

    shoppers, (failing, its_reviews) = Shoppers(items, history), failing_product(history_end)
    for item in items:
        item.attributes = {"brand": (item.title or "").split()[0], "price": shoppers.prices[item.item]}
    send_events(log, [*items, failing, *sorted(history + its_reviews, key=lambda review: review.time or 0)])
    send_events(log, fake_praise(ITEMS - 1, time.time()))
    send_directive(log, SUBJECT, Start(EXPERIMENT))

    with Client(url, key) as client:
        while not stop.wait(TICK_SECONDS):
            live = list(itertools.islice(reviews, REVIEWS_A_TICK))
            for review in live:
                review.time = time.time()
            send_events(log, live)
            with suppress(Unavailable):  # as the server starts or stops
                send_events(log, list(shoppers.visit(client)))


def _more_events() -> Iterator[Event]:
    for seed in itertools.count(1):
        for batch in generate(HISTORY_REVIEWS + LIVE_REVIEWS, seed, users=USERS, items=ITEMS):
            yield from batch
