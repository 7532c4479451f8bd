from collections import Counter, defaultdict
from itertools import pairwise
from statistics import mean

import msgspec
import pytest

from reviewcore.contract.events import Item, Review, to_event
from reviewcore.errors import BadInput
from streams.generator import Shift, generate


def events(*arguments, **options):
    return [event for batch in generate(*arguments, **options) for event in batch]


def reviews_of(*arguments, **options):
    return [event for event in events(*arguments, **options) if isinstance(event, Review)]


@pytest.fixture(scope="module")
def shop():
    made = events(20_000, users=1000, items=480)
    return {event.item: event for event in made if isinstance(event, Item)}, made[480:]


def test_a_seed_fixes_the_events():
    assert events(200, 1) == events(200, 1) != events(200, 2)


def test_events_are_valid_labelled_and_in_time_order():
    made = events(5000, end=1_700_000_000, days=10)
    assert all(to_event(msgspec.to_builtins(event), now=1_700_000_000) == event for event in made)
    assert all(earlier.time <= later.time for earlier, later in pairwise(made))
    assert (made[0].time, made[-1].time) == (1_700_000_000 - 864_000, 1_700_000_000)
    assert all("generated" in event.item for event in made)
    assert all("generated" in (event.title if isinstance(event, Item) else event.user) for event in made)


@pytest.mark.parametrize(("count", "users", "items"), [(9000, None, None), (50, 10, 10), (9000, 9000, 1)])
def test_no_pair_comes_twice(count, users, items):
    assert len({(r.user, r.item) for r in reviews_of(count, users=users, items=items)}) == count


def test_an_impossible_shop_is_refused():
    with pytest.raises(BadInput, match="too few"):
        generate(100, users=5, items=5)


def test_popularity_is_skewed_and_changes(shop):
    _, reviews = shop
    counts = Counter(review.item for review in reviews)
    assert sum(count for _, count in counts.most_common(48)) > 0.25 * len(reviews)
    bursts = Counter((review.item, number // 2000) for number, review in enumerate(reviews))
    assert sum(count > 10 and count > 0.4 * counts[item] for (item, _), count in bursts.items()) > 10


def test_users_have_tastes(shop):
    catalogue, reviews = shop
    taken = defaultdict(list)
    for review in reviews:
        taken[review.user].append(catalogue[review.item].categories[0])
    assert mean(a == b for categories in taken.values() for a, b in pairwise(categories)) > 2 / 6


def test_an_items_qualities_show_in_stars_and_words(shop):
    _, reviews = shop
    popular = [item for item, _ in Counter(review.item for review in reviews).most_common(20)]
    stars = sorted(mean(review.rating for review in reviews if review.item == item) for item in popular)
    assert stars[-1] - stars[0] > 1
    late, early = (
        [r.rating for r in reviews if words in r.text] for words in ("arrived late", "arrived early")
    )
    assert mean(early) - mean(late) > 1
    assert len({review.text for review in reviews}) > 0.9 * len(reviews)


def test_a_planted_shift_moves_only_the_later_stars():
    steady, shifted = reviews_of(2000), reviews_of(2000, shift=Shift(after=0.5, stars=-1))
    assert [r.rating for r in steady[:1000]] == [r.rating for r in shifted[:1000]]
    assert 0.6 < mean(a.rating - b.rating for a, b in zip(steady[1000:], shifted[1000:], strict=True)) <= 1
