import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewcore.contract.events import DeleteReview, DeleteUser, Item, Purchase, Review, Seen, View
from reviewcore.errors import BadInput
from tests.support.shop import DAY, START, Shop
from trainers.pipeline.request import Filters

WORDS = {"amp": "tube valve speaker cabinet wattage", "tea": "oolong leaves kettle steep aroma"}


def review(user, item, stars=5.0, time=START, text=""):
    return Review(user, item, stars, "", text, time)


@pytest.fixture
def two_crowds(shop):
    """Each user takes four items of one kind."""
    random, events = np.random.default_rng(0), []
    for n in range(300):
        kind = ("amp", "tea")[n % 2]
        events += [
            review(f"u{n}", f"{kind}{i}", time=START + n * 600) for i in random.choice(20, 4, replace=False)
        ]
    shop.send(events)
    return shop


def amps(items):
    return sum(item.startswith("amp") for item in items)


@pytest.mark.parametrize("event", [review("me", "amp0"), Seen("me", "amp0", START)])
def test_a_liked_or_bought_item_pulls_in_its_kind(two_crowds, event):
    two_crowds.send([event])
    page = two_crowds.ask.recommend("me", 10)
    assert page.known_user
    assert {(listed.item[:3], listed.source) for listed in page.items} == {("amp", "co-occurrence")}


def test_one_star_pulls_in_nothing_even_as_an_edit(two_crowds):
    two_crowds.send([review("me", "amp0"), review("me", "amp0", 1.0, START + 1)])
    assert two_crowds.top("me") == [item for item in two_crowds.top(None, 11) if item != "amp0"][:10]


def test_a_visitor_gets_trending_items_or_those_like_what_they_viewed(two_crowds):
    page = two_crowds.ask.recommend("stranger", 10)
    assert (page.known_user, {listed.source for listed in page.items}) == (False, {"trending"})
    viewed = two_crowds.top(None, viewed=["tea3"])
    assert (amps(viewed), "tea3" in viewed) == (0, False)
    assert two_crowds.top(None) == [listed.item for listed in page.items]


def test_purchases_count_as_co_occurrence(shop):
    shop.send([Seen(f"u{n}", item, START) for n in range(40) for item in (f"a{n % 8}", f"b{n % 8}")])
    assert shop.ask.similar("a3", 1).items[0].item == "b3"


def test_taken_items_never_come_back_however_long_the_history(shop):
    shop.send([review(f"u{n % 50}", f"i{n}") for n in range(3010)])
    shop.send([(Seen("me", f"i{n}", START) if n % 2 else review("me", f"i{n}")) for n in range(10, 3010)])
    assert sorted(shop.top("me", 20)) == [f"i{n}" for n in range(10)]
    shop.send([DeleteReview("me", "i10", START)])
    assert "i10" in shop.top("me", 20)


def test_trending_follows_the_streams_time(shop):
    shop.send([review(f"a{n}", "old") for n in range(60)])
    shop.send([review(f"b{n}", "new", time=START + 2000 * DAY) for n in range(25)])
    assert shop.top(None, 2) == ["new", "old"]


@pytest.mark.parametrize(
    "news", [review("first", "new", text=WORDS["amp"]), Item("new", WORDS["amp"], time=START)]
)
def test_a_new_item_is_found_by_its_words(shop, news):
    shop.send([review(f"u{n}", f"tea{n % 400}", text=WORDS["tea"]) for n in range(2000)])
    shop.send([review("me", "amp0", text=WORDS["amp"]), news])
    assert shop.ask.similar("amp0", 1).items[0].item == "new"
    assert "new" in shop.top("me", 20)


def test_filters_still_fill_a_list_from_a_small_unpopular_category(shop):
    shop.send([Item(f"rare{n}", None, ["Banjos"], n % 10 == 0, START) for n in range(300)])
    shop.send([Item(f"i{n}", None, ["Guitars"], None, START) for n in range(6000)])
    shop.send([review(f"u{n}", f"i{n % 500}") for n in range(2000)])
    filters = Filters(categories=("banjos",), exclude=("rare0",))
    assert sorted(shop.top("u1", 50, filters=filters)) == sorted(f"rare{n}" for n in range(10, 300, 10))
    assert len(shop.top("u1", 100, filters=Filters(("Banjos",), include_unavailable=True))) == 100
    shop.send([Item("rare10", None, ["Guitars"], None, START + 1)])
    assert "rare10" not in shop.top("u1", 50, filters=filters)


def test_least_stars(shop):
    shop.send([review(f"u{n}", f"i{n % 40}", 5.0 if n % 40 < 5 else 2.0) for n in range(1200)])
    page = shop.ask.recommend("me", 10, filters=Filters(min_stars=4))
    assert sorted(listed.item for listed in page.items) == [f"i{n}" for n in range(5)]
    assert all(listed.expected >= 4 for listed in page.items)


def test_pages_neither_repeat_nor_skip_while_reviews_arrive(two_crowds):
    shown, cursor = [], None
    while (page := two_crowds.ask.recommend("u0", 7, cursor=cursor)).items:
        shown += [listed.item for listed in page.items]
        two_crowds.send([review(f"late{len(shown)}-{n}", f"tea{len(shown) % 20}") for n in range(50)])
        if (cursor := page.cursor) is None:
            break
    assert len(shown) == len(set(shown)) == 36
    with pytest.raises(BadInput, match="cursor"):
        two_crowds.ask.recommend("u0", 7, cursor="?")


def test_a_callers_own_candidates_are_all_ranked(two_crowds):
    two_crowds.send([review("me", "amp0")])
    items = [
        listed.item for listed in two_crowds.ask.rank("me", ["tea1", "unheard of", "amp1", "amp0"]).items
    ]
    assert sorted(items) == ["amp0", "amp1", "tea1", "unheard of"]
    assert items.index("amp1") < min(items.index("tea1"), items.index("unheard of"))
    assert two_crowds.ask.rank("me", []).items == []


def test_an_empty_shop_answers(shop):
    assert shop.top("me") == []
    assert shop.ask.similar("a", 5).known_item is False
    (answer,) = shop.ask.predict([("me", "a")])
    assert (answer.known_user, answer.known_item, answer.stars) == (False, False, 4)
    assert shop.ask.predict([]) == []


def test_the_work_for_a_list_does_not_grow_with_the_catalogue(tmp_path):
    def rows_read(items):
        shop = Shop(tmp_path / str(items))
        shop.send([review(f"u{n % (items // 5)}", f"i{n}", time=START + n) for n in range(items)])
        assert len(shop.top("u1")) == 10
        return sum(table.size for table in shop.ask._state.tables.values())

    assert rows_read(20_000) < 1.5 * rows_read(2000)


def test_an_item_that_everyone_hates_is_not_recommended(two_crowds):
    two_crowds.send([review(f"angry{n}", "fire", 1.0, START + 3 * DAY) for n in range(100)])
    assert not any("fire" in two_crowds.top(user, 30) for user in (None, "u0", "u1"))


def test_the_latest_item_is_not_punished_for_runs_that_teach_nothing(shop):
    shares = 0.6 ** np.arange(12)
    items = np.random.default_rng(0).choice(12, 3000, p=shares / shares.sum())
    shop.send([review(f"u{n}", f"i{item}", time=START + n * DAY) for n, item in enumerate([*items, 0])])
    assert shop.top(None)[0] == "i0"
    assert shop.ask.recommend(None, 1).items[0].score > 0.3


def test_a_file_sorted_by_item_does_not_teach_that_the_last_item_comes_next(shop):
    counts = [*np.random.default_rng(0).integers(5, 30, 150).tolist(), 200, *[8] * 40]
    items = [f"i{item}" for item, count in enumerate(counts) for _ in range(count)]
    shop.send([review(f"u{n}", item, time=START + n) for n, item in enumerate(items)])
    assert shop.top(None, 1) == ["i150"]


@pytest.mark.parametrize(
    "undoing",
    [[DeleteReview("d", "b", START + 9)], [review("d", "b", 1.0, START + 9)], [DeleteUser("d", START + 9)]],
)
def test_links_leave_with_the_review_that_made_them(shop, undoing):
    def sources():
        return {listed.source for item in "ab" for listed in shop.ask.similar(item, 5).items}

    shop.send([review("d", "a"), review("d", "b"), review("x", "a"), review("y", "b")])
    assert sources() == {"co-occurrence"}
    shop.send(undoing)
    assert sources() == {"trending"}
    assert shop.ask.explain("b", "x", [], None, None).because == []


def test_erasure_unlinks_a_history_of_any_length(shop):
    shop.send([review("d", f"i{n}", 3.0 + n % 3, START + n) for n in range(200)])
    assert any(field == b"l" for _, field in shop.state)
    shop.send([DeleteUser("d", START)])
    assert not any(field == b"l" for _, field in shop.state)


def test_unreviewed_catalogue_entries_do_not_use_up_the_budget(shop):
    shop.send([review(f"u{n}", f"i{n % 600}", 5.0 if n % 600 < 30 else 3.0) for n in range(6000)])
    shop.send([review(f"v{n}", f"i{30 + n % 570}", 4.0, START + DAY) for n in range(9000)])
    shop.send([Item(f"new{n}", time=START) for n in range(6000)])
    good = shop.ask.predict([("me", f"i{n}") for n in range(30)])
    filters = Filters(min_stars=min(answer.expected for answer in good))
    assert {answer.item for answer in good} <= set(shop.top("me", 100, filters=filters))


def test_a_backfill_of_old_reviews_does_not_trend(two_crowds):
    before = two_crowds.top(None)
    two_crowds.send([review(f"old{n}", f"relic{n % 20}", time=START - 3650 * DAY + n) for n in range(2000)])
    assert sorted(two_crowds.top(None)) == sorted(before)


def test_a_category_lists_its_items_however_often_others_came_and_went(shop):
    shop.send([Item(f"i{n}", None, ["sale"], None, START) for n in range(150)])
    shop.send([Item("restless", None, [("sale", "new")[n % 2]], None, START + n) for n in range(10_000)])
    shop.send(
        [Item(f"brief{n % 5000}", None, [("sale", "new")[n // 5000]], None, START) for n in range(10_000)]
    )
    assert [item[0] for item in shop.top(None, 100, filters=Filters(("sale",)))] == ["i"] * 100


@given(st.lists(st.tuples(st.integers(0, 90), st.lists(st.sampled_from("xyz"), unique=True)), max_size=300))
def test_each_category_holds_exactly_its_items(moves):
    with tempfile.TemporaryDirectory() as folder:
        shop = Shop(Path(folder), cache_rows=20)
        moves = [(n, ["x"]) for n in range(70)] + moves
        for start in range(0, len(moves), 50):
            shop.send([Item(f"i{n}", None, names, None, START) for n, names in moves[start : start + 50]])
        for name in "xyz":
            expected = [f"i{n}" for n, names in dict(moves).items() if name in names]
            assert sorted(shop.top(None, 100, filters=Filters((name,)))) == sorted(expected)


def test_an_item_comes_back_when_an_old_review_of_it_is_deleted_or_it_is_bought(shop):
    items = [f"i{n}" for n in range(60)]
    shop.send([Review("fan", item, 5.0, time=START + n) for n, item in enumerate(items)])
    shop.send([Review("other", item, 5.0, time=START + 100) for item in items[:2]])
    assert shop.top("fan") == shop.top("fan") == []
    shop.send([DeleteReview("fan", "i0", START + 200)])
    assert shop.top("fan") == ["i0"]
    shop.send([Purchase("fan", "i1", START + 300), View("fan", "i59", START + 400)])
    assert sorted(shop.top("fan")) == ["i0", "i1"]
