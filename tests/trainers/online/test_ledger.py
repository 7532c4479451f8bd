"""Edits, repeats, late arrivals and deletions."""

import random
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewcore.contract.events import DeleteReview, DeleteUser, Item, Review, Seen
from reviewcore.formats.facts import id_key
from reviewcore.state.state import Rows
from tests.support.shop import START, Shop

TEXTS = ["", "The sound is great. The price is terrible.", "Poor build quality, it broke in a week."]
USERS, ITEMS = st.sampled_from("uvw"), st.sampled_from("abc")
TIMES = st.integers(0, 5).map(lambda day: START + 86_400.0 * day)
EVENTS = st.lists(
    st.builds(
        Review, USERS, ITEMS, st.sampled_from([1.0, 3.5, 5.0]), st.just(""), st.sampled_from(TEXTS), TIMES
    )
    | st.builds(Review, USERS, ITEMS, st.none(), st.just(""), st.sampled_from(TEXTS[1:]), TIMES)
    | st.builds(DeleteReview, USERS, ITEMS, TIMES)
    | st.builds(Seen, USERS, ITEMS, TIMES),
    min_size=1,
    max_size=30,
)


def standing(events):
    """The contract, said plainly."""
    latest = {}
    for event in events:
        old = latest.get((event.user, event.item))
        if not isinstance(event, Seen) and (old is None or event.time >= old.time):
            latest[event.user, event.item] = event
    return [event for event in latest.values() if isinstance(event, Review)]


def sums(shop):
    core = shop.learner.state
    found = []
    for table, names in ((core.users, "uvw"), (core.items, "abc")):
        (slots,) = core.load(Rows(table, np.array([id_key(name) for name in names])))
        rows = table.rows[slots]
        found += [
            rows["ProfileSums"].tobytes(),
            rows["Ratings"]["histogram"].tolist(),
            rows["interactions"].tolist(),
        ]
    return found, shop.head.reviews, shop.head.users, shop.head.items


@given(events=EVENTS)
def test_sums_are_those_of_the_reviews_that_stand(text_with_aspects, events):
    with tempfile.TemporaryDirectory() as folder:
        edited, clean = (Shop(Path(folder, name), text_with_aspects) for name in "ab")
        edited.send(events)
        clean.send(standing(events) + [event for event in events if isinstance(event, Seen)])
        assert sums(edited) == sums(clean)


@given(events=EVENTS)
def test_sending_again_leaves_the_same_reviews_standing(text_with_aspects, events):
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder), text_with_aspects)
        shop.send(events)
        before = sums(shop)
        assert not shop.send(events)["scored"].any()
        assert sums(shop) == before


@given(events=EVENTS, seed=st.integers(0, 9))
def test_without_ties_sending_again_in_any_order_changes_nothing(text_with_aspects, events, seed):
    events = list({(event.user, event.item, event.time): event for event in events}.values())
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder), text_with_aspects)
        shop.send(events)
        before = shop.state
        shop.send(random.Random(seed).sample(events, len(events)))
        assert shop.state == before


@pytest.mark.parametrize("words", [[2.0, 4.0, 2.0], [None, 2.0], [4.0, None, 4.0, 2.0]])
def test_the_last_word_wins_a_tie(tmp_path, words):
    edited, clean = (Shop(tmp_path / name) for name in "ab")
    edited.send([Review("u", "a", w, time=START) if w else DeleteReview("u", "a", START) for w in words])
    clean.send([Review("u", "a", 2.0, time=START)])
    assert sums(edited) == sums(clean)


def test_no_event_counts_as_later_than_its_arrival(shop):
    def arrive(event, logged):
        facts = shop.facts([event])
        facts["logged"] = logged
        shop.learner.learn([event], facts)
        shop.learner.commit("", 0)

    tomorrow = START + 23 * 3600
    arrive(Review("u", "a", 5.0, time=tomorrow), START)
    arrive(Item("b", "Early", time=tomorrow), START)
    assert shop.head.clock == START
    arrive(DeleteReview("u", "a", START + 1), START + 1)
    arrive(Item("b", "Late", time=START + 1), START + 1)
    assert shop.head.reviews == 0
    assert [listed.title for listed in shop.ask.recommend(None, 5).items] == ["Late"]


def test_only_the_first_rated_review_of_a_pair_is_scored(shop):
    reviews = [Review("u", "a", stars, "", "Fine.", START + n) for n, stars in enumerate([None, 4.0, 2.0])]
    assert shop.send(reviews)["scored"].tolist() == [0, 1, 0]


def test_a_review_without_stars_counts_for_less(tmp_path):
    def expected(name, rating):
        shop = Shop(tmp_path / name)
        shop.send([Review(f"u{n}", "other", 4.0, "", "", START) for n in range(200)])
        before = shop.ask.predict([("x", "a")])[0].expected
        shop.send(
            [Review(f"v{n}", "a", rating, "", "Terrible, awful, the worst junk.", START) for n in range(5)]
        )
        return shop.ask.predict([("x", "a")])[0].expected - before

    assert expected("rated", 1.0) < expected("inferred", None) < 0


def test_item_events_merge_field_by_field_and_by_time(shop):
    shop.send([Item("a", "Amp", ["Amps"], None, START + 2), Item("a", None, None, False, START + 3)])
    assert shop.top(None) == []
    shop.send([Item("a", "Older title", None, True, START + 1)])
    assert shop.top(None) == []
    shop.send([Item("a", None, None, True, START + 4)])
    assert [(item.item, item.title) for item in shop.ask.recommend(None, 5).items] == [("a", "Amp")]


def test_erasure_takes_everything_back_and_refuses_what_follows(tmp_path, text_with_aspects):
    others = [Review("v", "a", 5.0, "", TEXTS[1], START), Seen("w", "b", START)]
    own = [Review("u", "a", stars, "", TEXTS[2], START) for stars in (1.0, 2.0)] + [Seen("u", "c", START)]
    erased, without = (Shop(tmp_path / name, text_with_aspects) for name in "ab")
    erased.send(others + own[:2])
    erased.send([own[2], DeleteUser("u", START), Review("u", "b", 3.0, "", "", START + 9)])
    without.send(others)
    assert sums(erased) == sums(without)
    assert erased.ask.is_erased("u")
    home = b"u" + id_key("u").to_bytes(8, "little", signed=True)
    assert list(erased.store.read_key(home)) == [b"r"]
    assert not any(b"broke in a week" in value for value in erased.state.values())


def test_words_sent_before_their_stars_do_not_predict_them(tmp_path):
    def chances(name, text):
        shop = Shop(tmp_path / name)
        shop.send([Review(f"u{n}", "a", 3.0 + n % 3, "", "", START) for n in range(50)])
        averages = shop.learner.state.model["ShopAverages"]
        before = averages["sentiment"].copy()
        shop.send([Review("me", "a", None, "", text, START)])
        averages["sentiment"] = before  # the shop's own average, which is never taken back
        return shop.send([Review("me", "a", 4.0, "", text, START + 1)])["probabilities"][0]

    assert chances("bad", "Terrible, awful junk.") == pytest.approx(chances("good", "Wonderful!"), abs=1e-6)


def test_a_review_of_no_stars_and_no_words_teaches_no_stars(shop):
    shop.send([Review("u", "a", 4.0, "", "", START)])
    shop.send([Review("me", f"i{n}", None, "", "!!!", START) for n in range(20)])
    assert shop.learner.state.model["GlobalMean"]["count"] == 1
