"""Views, carts, purchases and identified visitors."""

import numpy as np
import pytest

from reviewcore.contract.events import Cart, DeleteUser, Identify, Purchase, Review, Seen, View
from reviewcore.formats.facts import id_key
from reviewcore.formats.outbox import unpack
from reviewcore.state.keys import home_of
from tests.support.shop import DAY, START, Shop
from trainers.pipeline.request import Filters
from trainers.pipeline.rows import Action
from trainers.retrievers.trending import Trending

LATER = START + DAY


def browsing(visitors=300, start=START, step=60, name="v"):
    """Each visitor looks at four items of one kind."""
    random = np.random.default_rng(0)
    return [
        View(f"{name}{n}", f"{('amp', 'tea')[n % 2]}{item}", start + step * n + order)
        for n in range(visitors)
        for order, item in enumerate(random.choice(20, 4, replace=False).tolist())
    ]


@pytest.fixture
def browsed(shop):
    shop.send(browsing())
    return shop


def kinds(items):
    return {item[:3] for item in items}


@pytest.mark.parametrize("event", [View, Cart, Purchase])
def test_one_event_changes_a_new_visitors_next_list(browsed, event):
    assert kinds(browsed.top("me", 20)) == {"amp", "tea"}
    browsed.send([event("me", "amp0", LATER)])
    page = browsed.ask.recommend("me", 10)
    items = [listed.item for listed in page.items]
    assert (page.known_user, kinds(items), "amp0" in items) == (True, {"amp"}, False)


def orders(repeats):
    """Users come back each week, for their own few items or for any others."""
    random = np.random.default_rng(1)
    own = {f"u{n}": random.choice(150, 4 if repeats else 24, replace=False) for n in range(150)}
    return [
        Purchase(user, f"i{item}", START + 7 * DAY * week + 600 * n + order)
        for week in range(6)
        for n, (user, items) in enumerate(own.items())
        for order, item in enumerate(random.permutation(items) if repeats else items[4 * week : 4 * week + 4])
    ]


@pytest.mark.parametrize(("repeats", "offered_again"), [(True, 4), (False, 0)])
def test_buy_again_is_offered_only_where_buyers_come_back(shop, repeats, offered_again):
    shop.send([*orders(repeats), View("anyone", "i0", START + 42 * DAY)])
    bought = {event.item for event in orders(repeats) if event.user == "u3"}
    assert len(bought & set(shop.top("u3"))) == offered_again
    assert not bought & set(shop.top("u3", 100, filters=Filters(owned="exclude")))
    assert set(shop.top("u3", 100, filters=Filters(owned="only"))) == bought


def test_a_purchase_is_owned_at_once(shop):
    shop.send([Purchase("me", "a", START), Purchase("me", "b", START + 1)])
    assert sorted(shop.top("me", filters=Filters(owned="only"))) == ["a", "b"]


def test_seen_and_a_review_with_no_later_purchase_keep_an_item_out(shop):
    shop.send([Purchase("me", item, START) for item in "abcd"])
    shop.send([Seen("me", "a", START + 1), *(Review("me", item, 5.0, time=START + 1) for item in "bc")])
    shop.send([Purchase("me", item, START + 2) for item in "ac"] + [View("other", "e", LATER)])
    assert sorted(shop.top("me")) == ["c", "d", "e"]


def test_views_do_not_flush_what_was_reviewed_or_bought(browsed):
    browsed.send([Review("me", "amp0", 5.0, time=LATER), Purchase("me", "amp1", LATER)])
    browsed.send([View("me", f"junk{n}", LATER + n) for n in range(200)])
    assert browsed.top("me", filters=Filters(owned="only")) == ["amp1"]
    listed = [item for item in browsed.top("me", 100) if not item.startswith("junk")]
    assert kinds(listed[:10]) == {"amp"} and "amp0" not in listed


@pytest.mark.parametrize("items", [1, 40])
def test_a_thousand_views_of_one_visitor_count_as_a_few(browsed, items):
    browsed.send([View("bot", f"pushed{n % items}", LATER + n) for n in range(1000)])
    browsed.send([View(f"few{n}", "honest", LATER + 1000) for n in range(3)])
    leaders = browsed.learner.pipeline.only(Trending).leaders().tolist()
    assert leaders.index(id_key("honest")) < leaders.index(id_key("pushed0"))


def story():
    events = browsing(200, step=DAY / 2)
    events += [Purchase(view.user, view.item, view.time + 0.5) for view in events[::37]]
    events += [Identify(f"u{n}", view.user, view.time + 0.25) for n, view in enumerate(events[1:800:60])]
    events += [View("fan", f"amp{n % 20}", START + n * DAY / 2) for n in range(150)]
    return sorted(events, key=lambda event: event.time)


def send_at(shop, events, logged):
    facts = shop.facts(events)
    facts["logged"] = logged
    steps = shop.learner.learn(events, facts)
    shop.learner.commit("", 0)
    return steps


def test_sending_again_changes_nothing_even_after_visitors_were_forgotten(shop):
    send_at(shop, story(), 2e9)
    before = shop.state
    assert not shop.ask.knows("user", "v1")
    assert (send_at(shop, story(), 2e9 + 10)["action"] == Action.IGNORE).all()
    assert shop.state == before


@pytest.mark.parametrize(("batch", "cache_rows"), [(3, 200_000), (101, 1)])
def test_state_does_not_depend_on_batches_or_the_cache(tmp_path, batch, cache_rows):
    whole, pieces, events = Shop(tmp_path / "a"), Shop(tmp_path / "b", cache_rows=cache_rows), story()
    send_at(whole, events, 2e9)
    for start in range(0, len(events), batch):
        send_at(pieces, events[start : start + batch], 2e9)
    assert pieces.state == whole.state


def test_visitors_who_only_look_are_forgotten_after_30_idle_days(browsed):
    browsed.send(
        [Purchase("v0", "amp0", LATER), Identify("u", "v1", LATER), View("v2", "tea0", START + 20 * DAY)]
    )
    browsed.send([View("late", "tea1", START + 29 * DAY)])
    assert browsed.head.users == 301
    browsed.send([View("late", "tea2", START + 32 * DAY)])
    kept = {key for key, _ in browsed.state if key.startswith(b"u")}
    assert kept == {home_of("user", id_key(user)) for user in ("v0", "v1", "u", "v2", "late")}
    assert browsed.head.users == 4


def test_identify_gives_the_user_what_the_visitor_did(browsed):
    browsed.send([View("cookie", "amp0", LATER), Purchase("cookie", "amp1", LATER + 1)])
    others = browsed.ask.recommend(None, 20)
    browsed.send([Identify("me", "cookie", LATER + 2)])
    assert (kinds(browsed.top("me")), browsed.ask.recommend(None, 20)) == ({"amp"}, others)
    browsed.send([Purchase("cookie", "tea5", LATER + 3), View("other", "tea0", LATER + DAY)])
    assert sorted(browsed.top("me", filters=Filters(owned="only"))) == ["amp1", "tea5"]
    assert browsed.top("cookie") == browsed.top("me")


def test_erasing_a_user_covers_their_visitors(browsed):
    browsed.send([Purchase("cookie", "amp0", LATER), Review("cookie", "amp0", 5.0, time=LATER)])
    browsed.send([Identify("me", "cookie", LATER), Identify("cookie", "me", LATER), DeleteUser("me", LATER)])
    assert (browsed.ask.erased(["me", "cookie"]), browsed.head.reviews, browsed.head.users) == (
        [True] * 2,
        0,
        300,
    )
    for user in ("me", "cookie"):
        assert list(browsed.store.read_key(home_of("user", id_key(user)))) == [b"r"]
    outgoing, _ = unpack(browsed.store.outbox(0, 9)[-1][1])
    assert [event.user for event in outgoing.events if isinstance(event, DeleteUser)] == ["cookie", "me"]


def test_like_this_is_told_from_bought_together(shop):
    """Shoppers compare two cameras, and buy one of them with a card."""
    for n in range(60):
        user, time, (first, second) = f"u{n}", START + 600 * n, ("cam1", "cam2")[:: (-1) ** n]
        looks = [View(user, first, time), View(user, second, time + 1)]
        shop.send([*looks, Purchase(user, second, time + 2), Purchase(user, "card", time + 3)])
    shop.send([Seen("me", "card", LATER)])

    def first(items, **options):
        return shop.ask.similar(items, 1, **options).items[0].item

    assert (first("cam1"), first("cam1", kind="together")) == ("cam2", "card")
    assert first(["cam1", "cam2"], kind="together") == "card"
    assert first("cam1", kind="together", user="me") == "cam2"


def test_what_follows_an_item_leads_what_precedes_it(shop):
    paths = np.random.default_rng(0).integers(30, size=900)
    shop.send(
        [
            View(f"v{n}", f"{step}{path}", START + 60 * n + at)
            for n, path in enumerate(paths)
            for at, step in enumerate("abc")
        ]
    )
    shop.send([View("me", "b7", LATER)])
    assert shop.top("me", 1) == ["c7"]
