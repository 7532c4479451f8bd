"""Feeds a running service with generated reviews: a year of history at once, then a live trickle."""

import itertools
import threading
import time

from reviewcore.contract.events import Review
from reviewcore.log import Log
from reviewcore.log.sending import send_events
from streams.generator import generate

HISTORY_REVIEWS = 12_000
LIVE_REVIEWS = 108_000
USERS, ITEMS = 4000, 400
HISTORY_DAYS = 365
# History ends this long ago, so that none of it counts as live traffic.
HISTORY_AGE_SECONDS = 3 * 86_400
TICK_SECONDS = 0.25
REVIEWS_A_TICK = 5


def feed_generated(log: Log, stop: threading.Event) -> None:
    """History and live reviews are one generated stream, so tastes carry over."""
    count = HISTORY_REVIEWS + LIVE_REVIEWS
    days = HISTORY_DAYS * count / HISTORY_REVIEWS
    end = time.time() - HISTORY_AGE_SECONDS + (days - HISTORY_DAYS) * 86_400
    batches = generate(count, users=USERS, items=ITEMS, end=end, days=days)
    events = (event for batch in batches for event in batch)
    send_events(log, list(itertools.islice(events, ITEMS + HISTORY_REVIEWS)))
    for seed in itertools.count(1):
        while reviews := list(itertools.islice(events, REVIEWS_A_TICK)):
            if stop.wait(TICK_SECONDS):
                return
            for review in reviews:
                review.time = time.time()
            send_events(log, reviews)
        batches = generate(count, seed, users=USERS, items=ITEMS)
        events = (event for batch in batches for event in batch if isinstance(event, Review))
