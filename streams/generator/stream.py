"""The generated stream: a catalogue, then reviews in time order."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from reviewcore.contract.events import Event, Item, Review
from reviewcore.errors import BadInput
from streams.generator import phrases
from streams.generator.wording import Wording
from streams.generator.world import NICHES, Floats, Integers, World, category_of, mixed, product_of

DEFAULT_END = 1_735_689_600.0  # 2025-01-01, so that a seed always gives the same events
_BATCH = 4000
_SERIES = phrases.SERIES.split("|")
_DRAWS_BY_TASTE = 8  # after so many that give a pair again, any pair is drawn
_BITS_A_REVIEW = 32  # in the Bloom filter of pairs, so that about 3% of new pairs look taken


class Shift(NamedTuple):
    """A planted change: after this share of the reviews, opinions move by about so many stars."""

    after: float
    stars: float


def generate(
    count: int,
    seed: int = 0,
    *,
    users: int | None = None,
    items: int | None = None,
    end: float = DEFAULT_END,
    days: float = 365,
    shift: Shift | None = None,
) -> Iterator[list[Event]]:
    """Batches of one event for each item, then of `count` reviews over the `days` up to `end`.

    No (user, item) pair comes twice. With as many users as reviews, each user writes exactly one.

    >>> [len(batch) for batch in generate(5000, items=100)]
    [100, 4000, 1000]
    """
    users = max(count // 10, 20) if users is None else users
    items = max(count // 100, 2 * NICHES) if items is None else items
    span = days * 86_400
    if min(users, items) < 1 or (users < count and count > users * items // 2):
        raise BadInput(f"{users:,} users and {items:,} items are too few for {count:,} distinct reviews")
    if not 0 < span <= end:
        raise BadInput("the generated days must lie between 1970 and the end")
    return _batches(count, seed, users, items, end, span, shift)


def _batches(
    count: int, seed: int, users: int, items: int, end: float, span: float, shift: Shift | None
) -> Iterator[list[Event]]:
    for first in range(0, items, _BATCH):
        yield [_item(number, end - span) for number in range(first, min(first + _BATCH, items))]
    random = np.random.default_rng(seed)
    world, wording, pairs = World(random, users, items), Wording(), _Pairs(random, count, users, items)
    for first in range(0, count, _BATCH):
        numbers = np.arange(first, min(first + _BATCH, count))
        progress = (numbers + 1 - 0.5 * random.random(len(numbers)) * (numbers < count - 1)) / count
        who, what = (
            (numbers, world.choices(numbers, progress)) if users >= count else pairs.draw(world, progress)
        )
        opinions, focus = world.opinions(who, what, progress), world.focus(who)
        if shift:
            opinions[numbers >= shift.after * count] += shift.stars
        stars = world.stars(opinions, focus)
        titles, texts = wording.write(random, what, opinions, stars, focus)
        user_ids = [f"generated-user-{number}" for number in who.tolist()]
        times = end - np.round(span * (1 - progress), 3)
        ratings = stars.astype(float).tolist()
        yield list(map(Review, user_ids, map(item_id, what.tolist()), ratings, titles, texts, times.tolist()))


def item_id(number: int) -> str:
    return f"generated-item-{number}"


def _item(number: int, time: float) -> Item:
    title = f"{_SERIES[number % len(_SERIES)]} {product_of(number)} {number // NICHES + 1} (generated)"
    return Item(item_id(number), title, [category_of(number).name, product_of(number)], None, time)


class _Pairs:
    """Draws (user, item) pairs that are new. A Bloom filter with one hash remembers them."""

    def __init__(self, random: np.random.Generator, count: int, users: int, items: int) -> None:
        self._random, self._users, self._items = random, users, items
        self._bits = min(_BITS_A_REVIEW * count, users * items)
        self._taken = np.zeros(self._bits // 8 + 1, np.uint8)

    def draw(self, world: World, progress: Floats) -> tuple[Integers, Integers]:
        who, what = np.zeros((2, len(progress)), np.int64)
        waiting, draws = np.arange(len(progress)), 0
        while len(waiting):
            if draws < _DRAWS_BY_TASTE:
                who[waiting] = world.reviewers(progress[waiting])
                what[waiting] = world.choices(who[waiting], progress[waiting])
            else:  # a small shop runs out of likely pairs
                who[waiting] = self._random.integers(self._users, size=len(waiting))
                what[waiting] = self._random.integers(self._items, size=len(waiting))
            waiting = np.delete(waiting, self._claim(who[waiting] * self._items + what[waiting]))
            draws += 1
        return who, what

    def _claim(self, pairs: Integers) -> Integers:
        """Marks the pairs as taken, and gives the places of those that were free."""
        if self._bits < self._users * self._items:
            pairs = (mixed(pairs.astype(np.uint64)) % np.uint64(self._bits)).astype(np.int64)
        bits, places = np.unique(pairs, return_index=True)
        masks = (1 << bits % 8).astype(np.uint8)
        free = self._taken[bits // 8] & masks == 0
        np.bitwise_or.at(self._taken, bits // 8, masks)
        return np.asarray(places[free], np.int64)
