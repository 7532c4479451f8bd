import pytest

from reviewcore.contract.events import Review
from tests.support.catalogue import entry, where
from tests.support.shop import START, Shop

SIZES = [f"shoe{n}" for n in range(6)]
NOUNS = ["heel", "sole", "laces", "toe", "arch", "tongue", "ankle", "mesh", "insole", "eyelet", "seam"]


def words(n):
    return f"The {NOUNS[n % 11]} and the {NOUNS[(n + 3) % 11]} of this trainer, after mile{n} on gravel"


def reviews(item, users, stars=5.0, text=lambda n: ""):
    return [Review(f"u{n}", item, stars, "", text(n), START + 60 * n) for n in users]


def shoes_in(items):
    return [item for item in items if item.startswith("shoe")]


@pytest.fixture
def store(shop):
    """Each size has fewer reviews than any other item, and the family has more."""
    shop.send([entry(size, 0, parent="shoe", size=n) for n, size in enumerate(SIZES)])
    events = [Review(f"u{n}", f"other{n % 30}", 5, time=START) for n in range(150)]
    events += [Review(f"v{n}", SIZES[n % 5], 5, time=START) for n in range(15)]
    shop.send(sorted(events, key=lambda event: int(event.user[1:]) / (150 if event.user[0] == "u" else 15)))
    return shop


def test_a_list_shows_one_variant_with_the_score_of_all(store):
    assert shoes_in(store.top(None, 3)) == shoes_in(store.top(None, 100)) != []
    assert len(shoes_in(store.top(None, 100))) == 1
    assert sorted(shoes_in(store.top(None, 100, filters=where(all_variants=True)))) == SIZES
    assert shoes_in(store.top(None, 3, filters=where(all_variants=True))) == []
    assert len(store.ask.rank(None, SIZES).items) == len(SIZES)


def test_no_later_page_shows_the_family_again(store):
    shown, cursor = [], None
    while (page := store.ask.recommend(None, 7, cursor=cursor)).items:
        shown, cursor = shown + [each.item for each in page.items], page.cursor
        if cursor is None:
            break
    assert (len(shown), len(set(shown)), len(shoes_in(shown))) == (31, 31, 1)


def test_a_variant_that_passes_takes_the_familys_place(store):
    assert shoes_in(store.top(None, 3, filters=where(*(f"size!={n}" for n in range(5))))) == ["shoe5"]
    store.send([entry(size, available=False) for size in SIZES[:5]])
    assert shoes_in(store.top(None, 3)) == ["shoe5"]
    store.send([entry("shoe5", available=False)])
    assert shoes_in(store.top(None, 100)) == []


def test_one_variant_stands_for_all_when_it_is_had_viewed_or_excluded(store):
    assert shoes_in(store.top("v0", 100)) == shoes_in(store.top(None, 100, viewed=["shoe1"])) == []
    assert shoes_in(store.top(None, 100, filters=where(exclude=("shoe5",)))) == []
    assert shoes_in(each.item for each in store.ask.similar("shoe1", 100).items) == []
    store.send([entry("shoe0", parent="")])
    assert len(shoes_in(store.top("v0", 100))) == 1


def test_a_family_pools_its_reviews_and_its_parents(store):
    store.send([entry(item, parent="boot") for item in ("boot8", "boot9")] + [entry("alone")])
    store.send(reviews("boot8", range(6), 1) + reviews("boot", range(6, 12), 2))
    new, reviewed, alone = store.ask.predict([("me", "boot9"), ("me", "boot8"), ("me", "alone")])
    assert new.expected == reviewed.expected < alone.expected - 1
    assert sum(new.probabilities) == pytest.approx(1)
    profile = store.ask.family_profile("boot9")
    assert (profile.reviews, profile.mean_rating) == (12, 1.5)
    assert store.ask.family_profile("alone") is None
    assert "boot9" not in store.top("me", 100, filters=where(min_stars=4, all_variants=True))


def test_reviews_that_are_repeated_on_each_variant_count_once(shop):
    shop.send([entry(size, parent="shoe") for size in SIZES])
    shop.send([event for size in SIZES for event in reviews(size, range(20), text=words)])
    assert shop.ask.family_profile("shoe0").reviews == 20


@pytest.mark.parametrize("order", ["by time", "by item"])
def test_items_with_nearly_the_same_reviews_are_a_family(tmp_path, order):
    events = [e for n, size in enumerate(SIZES) for e in reviews(size, range(n, 60), text=words)]
    events += reviews("sock", range(100, 130), text=words)
    if order == "by time":
        events.sort(key=lambda event: event.time)
    shop, piecewise = Shop(tmp_path / "whole"), Shop(tmp_path / "pieces", cache_rows=4)
    shop.send(events)
    assert len(shop.top(None)) == 2
    for start in range(0, len(events), 7):
        piecewise.send(events[start : start + 7])
    assert piecewise.state == shop.state


def test_short_praise_and_a_few_pasted_reviews_make_no_family(shop):
    shop.send([e for item in "ab" for e in reviews(item, range(20), text=lambda n: "Great, thanks")])
    shop.send([e for item in "cd" for e in reviews(item, range(2), text=words)])
    assert len(shop.top(None)) == 3
    shop.send(reviews("c", range(20, 50), text=words) + reviews("d", range(50, 80), text=words))
    assert len(shop.top(None)) == 4
