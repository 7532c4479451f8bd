"""Rules, placements and variants, through a learner and a recommender."""

import itertools
import time
from collections import Counter

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewcore.contract.conditions import parse_where
from reviewcore.contract.events import Directive, Identify, Item, Review
from reviewcore.contract.steering import MAX_RULES, NewExperiment, Placement, Policy, Rule, Variant
from reviewcore.errors import BadInput
from tests.support.shop import START, Shop
from trainers.pipeline.request import Filters
from trainers.scoring.recommender import Recommender
from trainers.steering import orders
from trainers.steering.stored import SUBJECT, read_policy

BRANDS, ITEMS = ("Acme", "Bolt", "Core", "Dyne"), 600
USERS = [f"u{n}" for n in range(300)]
_times = itertools.count(START + 1e6)


def brand(item):
    return BRANDS[int(item[1:]) % len(BRANDS)]


class Steered(Shop):
    def order(self, *given):
        bodies = [msgspec.json.encode(order).decode() for order in given]
        self.send([Directive(SUBJECT, body, time=next(_times)) for body in bodies])

    def rule(self, name, action, *where, **fields):
        self.order(orders.SetRule(Rule(name, action, list(where), **fields)))

    def start(self, name, **variants):
        self.order(orders.Start(NewExperiment(name, variants)))

    def stock(self, item, **fields):
        self.send([Item(item, time=next(_times), **fields)])

    def clear(self):
        policy = read_policy(self.store)
        ending = [orders.End(policy.running.name)] if policy.running else []
        self.order(
            *ending,
            *(orders.DeleteRule(rule.name) for rule in policy.rules),
            *(orders.DeletePlacement(placement.name) for placement in policy.placements),
            orders.End("nothing"),
        )

    def pages(self, user, n, filters=Filters()):  # noqa: B008
        page = self.ask.recommend(user, n, filters=filters)
        yield page
        while page.cursor:
            yield (page := self.ask.recommend(user, n, filters=filters, cursor=page.cursor))


def stocked(folder):
    """Each user likes items of one of five groups. No one has chosen the items from 200 on."""
    shop, rng = Steered(folder), np.random.default_rng(0)
    attributes = [{"brand": brand(f"i{n}"), "price": n} for n in range(ITEMS)]
    shop.send([Item(f"i{n}", time=START, attributes=each) for n, each in enumerate(attributes)])
    chosen = [(user, 5 * int(k) + n % 5) for n, user in enumerate(USERS) for k in 40 * rng.random(6) ** 2]
    shop.send([Review(user, f"i{item}", 5.0, time=START + n) for n, (user, item) in enumerate(chosen)])
    return shop


@pytest.fixture(scope="module")
def _shop(tmp_path_factory):
    return stocked(tmp_path_factory.mktemp("shop"))


@pytest.fixture
def shop(_shop):
    _shop.clear()
    return _shop


def test_a_block_holds_on_every_list_and_the_page_is_still_full(shop):
    before = shop.top("u1")
    shop.rule("recall", "block", "brand=Acme")
    other_server = Recommender(shop.store, shop.settings)
    for page in (
        other_server.recommend("u1", 50),
        other_server.similar("i1", 50),
        shop.ask.recommend(None, 50),
    ):
        assert len(page.items) == 50 and "Acme" not in {brand(each.item) for each in page.items}
    assert [each.item for each in shop.ask.rank("u1", ["i4", "i5"]).items] == ["i5"]
    shop.rule("recall", "block", "price<590")
    assert sorted(shop.top("u1", 20)) == [f"i{n}" for n in range(590, 600)]
    shop.order(orders.DeleteRule("recall"))
    assert shop.top("u1") == before


def test_a_rule_follows_the_catalogue(shop):
    first = shop.top("u1")[0]
    shop.rule("recall", "block", "recalled=true")
    assert first in shop.top("u1")
    shop.stock(first, attributes={"recalled": True})
    assert first not in shop.top("u1")
    shop.stock(first, attributes={"recalled": None})
    assert first in shop.top("u1")


def test_boosts_multiply_and_a_bury_goes_behind_the_rest(shop):
    scores = {each.item: each.score for each in shop.ask.recommend("u1", 100).items}
    shop.rule("push", "boost", "brand=Bolt")
    shop.rule("push more", "boost", "brand=Bolt", factor=2)
    shop.rule("hide", "bury", "brand=Core")
    listed = shop.ask.recommend("u1", 30).items
    gains = {brand(each.item): each.score / scores[each.item] for each in listed if each.item in scores}
    assert gains == pytest.approx(
        {"Bolt": 10 * gains["Acme"], "Acme": gains["Dyne"], "Dyne": gains["Acme"]}, rel=0.01
    )
    assert [each.score for each in listed] == sorted((each.score for each in listed), reverse=True)
    shop.rule("unknown", "boost", items=["i599"], factor=1e6)
    assert shop.top("u1")[0] == "i599"


def test_pins_take_their_positions_and_yield_to_blocks_stock_and_filters(shop):
    plain = shop.top("u1")
    shop.rule("launch", "pin", items=["i598", "i597"], position=2)
    assert shop.top("u1") == [plain[0], "i598", "i597", *plain[1:8]]
    assert shop.ask.recommend("u1", 2).items[1].source == "pinned"
    assert shop.top("u1", 3, filters=Filters(exclude=("i598",))) == [*plain[:2], "i597"]
    assert "i598" not in shop.top("u1", filters=Filters(where=parse_where(["brand=Bolt"])))
    shop.stock("i598", available=False)
    assert "i598" not in shop.top("u1", filters=Filters(include_unavailable=True))
    shop.stock("i598", available=True)
    shop.rule("recall", "block", items=["i597", "i598"])
    assert shop.top("u1") == plain


def test_a_pin_by_condition_is_the_best_match_that_the_user_lacks(shop):
    best = [item for item in shop.top("u1", 100) if brand(item) == "Dyne"][:2]
    shop.rule("partner", "pin", "brand=Dyne", count=2)
    shop.rule("dear", "pin", "price>=590")
    *pinned, dear = shop.top("u1", 3)
    assert pinned == best and int(dear[1:]) >= 590
    shop.rule("partner", "pin", items=["i0"])
    assert {shop.top(user, 2)[1] == "i0" for user in USERS[:100:5]} == {True, False}


def test_rules_choose_which_item_stands_for_a_family(tmp_path):
    shop = stocked(tmp_path)
    first = shop.top("u1")[0]
    for item in (first, "i590"):
        shop.stock(item, parent="shoe")
    shop.rule("launch", "pin", items=["i590"], position=2)
    shown = [each.item for page in itertools.islice(shop.pages("u1", 10), 3) for each in page.items]
    assert shown[1] == "i590" and first not in shown
    shop.rule("launch", "block", items=["i590"])
    shop.stock(first, available=False)
    assert not {first, "i590"} & set(shop.top("u1", 100))


_conditions = st.sampled_from(["brand=Acme", "brand!=Bolt", "price<40", "price>=150", "price>550"])
_rules = st.tuples(st.sampled_from(["boost", "bury", "pin", "block"]), _conditions, st.integers(1, 30))


@given(st.lists(_rules, max_size=10), st.integers(7, 40), st.sampled_from(USERS))
def test_paging_repeats_nothing_and_shows_nothing_blocked(_shop, rules, n, user):
    _shop.clear()
    for number, (action, condition, position) in enumerate(rules):
        _shop.rule(f"r{number}", action, condition, **({"position": position} if action == "pin" else {}))
    shown = [each.item for page in itertools.islice(_shop.pages(user, n), 5) for each in page.items]
    assert len(shown) == len(set(shown))
    _shop.clear()
    for condition in {condition for action, condition, _ in rules if action == "block"}:
        pages = _shop.pages(None, 100, Filters(where=parse_where([condition])))
        assert not {each.item for page in pages for each in page.items} & set(shown)


def test_a_rule_holds_for_its_placement_and_between_its_dates(shop, monkeypatch):
    first, home = shop.top("u1")[0], Filters(placement="home")
    shop.rule("summer", "block", items=[first], placement="home", since="2040-06-01", until="2040-09-01")
    for year, is_shown in ((2040.3, True), (2040.5, False), (2040.8, True)):
        monkeypatch.setattr(time, "time", lambda year=year: (year - 1970) * 365.25 * 86_400)
        assert (first in shop.top("u1", filters=home)) == is_shown and first in shop.top("u1")


def test_a_placement_has_default_filters_and_caps(shop):
    shop.order(orders.SetPlacement(Placement("cart", where=["price<100"], most_per=["brand:2"])))
    listed = shop.top("u1", filters=Filters(placement="cart"))
    assert Counter(map(brand, listed)) == dict.fromkeys(BRANDS, 2)
    narrower = Filters(placement="cart", where=parse_where(["price>=98"]))
    assert sorted(shop.top("u1", filters=narrower)) == ["i98", "i99"]


def test_debug_names_sources_features_and_rules_and_changes_nothing(shop):
    shop.rule("push", "boost", "brand=Bolt")
    shop.rule("launch", "pin", items=["i598"])
    page = shop.ask.recommend("u1", 20, filters=Filters(debug=True))
    assert [each.item for each in page.items] == shop.top("u1", 20)
    pinned, *others = page.items
    assert (pinned.debug.sources, pinned.debug.rules) == (["pinned", "rule"], ["launch"])
    assert all(each.debug.rules == ["push"] * (brand(each.item) == "Bolt") for each in others)
    assert all(each.debug.sources[0] == each.source and each.debug.features for each in others)
    assert any({"co-occurrence", "trending"} <= set(each.debug.sources) for each in others)
    assert b"debug" not in msgspec.json.encode(shop.ask.recommend("u1", 1))


def test_users_keep_their_variants_and_get_what_those_say(tmp_path):
    shop = stocked(tmp_path)
    shop.rule("recall", "block", "brand=Acme")
    before = {user: shop.top(user) for user in USERS}
    other = Variant(
        0.3, {"co-occurrence": {"candidates": 0}}, [Rule("launch", "pin", items=["i596"])], ["recall"]
    )
    shop.start("worth", default=Variant(0.5), trending=Variant(0.2), other=other)
    pages = {user: shop.ask.recommend(user, 10) for user in USERS}
    server = Recommender(shop.store, shop.settings)
    assert all(server.recommend(user, 1).variant == page.variant for user, page in pages.items())
    shares = Counter(page.variant for page in pages.values())
    assert shares == pytest.approx({"default": 150, "trending": 60, "other": 90}, abs=25)
    assert shop.ask.recommend(None, 1).variant is None

    trending = [item for item in shop.ask.trending() if brand(item) != "Acme"]
    for user, page in pages.items():
        items, sources = [each.item for each in page.items], {each.source for each in page.items}
        if page.variant == "default":
            assert items == before[user]
        elif page.variant == "trending":
            assert sources == {"trending"} and set(items) <= set(trending[:20])
        else:
            assert items[0] == "i596" and "co-occurrence" not in sources

    visitors = {f"cookie{n}": shop.ask.recommend(f"cookie{n}", 1).variant for n in range(20)}
    shop.send([Identify(f"new {visitor}", visitor, next(_times)) for visitor in visitors])
    for visitor, variant in visitors.items():
        assert (
            server.recommend(f"new {visitor}", 1).variant == server.recommend(visitor, 1).variant == variant
        )

    shop.order(orders.End("worth", "other"))
    page = shop.ask.recommend(next(user for user in USERS if pages[user].variant == "default"), 10)
    assert page.variant is None and page.items[0].item == "i596"
    assert "co-occurrence" not in {each.source for each in page.items}


def _start(**variants):
    return orders.Start(NewExperiment("e", variants))


@pytest.mark.parametrize(
    ("order", "cause"),
    [
        (orders.SetRule(Rule("r", "block")), "needs `where` or `items`"),
        (orders.SetRule(Rule("r", "block", ["price"])), "bad where"),
        (orders.SetRule(Rule("r", "pin", ["a=b"], factor=2)), "only boost and bury"),
        (orders.SetRule(Rule("r", "boost", ["a=b"], position=2)), "only a pin"),
        (orders.SetRule(Rule("r", "block", ["a=b"], until="soon")), "ISO 8601"),
        (orders.SetRule(Rule("r", "block", ["a=b"], since="2030-01-02", until="2030-01-01")), "never hold"),
        (orders.DeleteRule("r"), "no rule is named 'r'"),
        (orders.SetPlacement(Placement("p", most_per=["brand"])), "bad most_per"),
        (_start(a=Variant(0.5), b=Variant(0.4)), "add up to 1"),
        (_start(a=Variant(0.5), b=Variant(0.5, without=["r"])), "no rule"),
        (
            _start(a=Variant(0.5), b=Variant(0.5, rules=[Rule("r", "pin", ["a=b"])] * (MAX_RULES + 1))),
            "at most",
        ),
    ],
)
def test_a_bad_order_is_refused_with_its_cause(order, cause):
    with pytest.raises(BadInput, match=cause):
        orders.obeyed(Policy(), order, 1.0)


def test_one_experiment_runs_at_a_time_and_a_repeated_call_is_harmless():
    start = _start(a=Variant(0.5), trending=Variant(0.5))
    running = orders.obeyed(Policy(), start, 1.0)
    assert orders.obeyed(running, start, 2.0) == running
    with pytest.raises(BadInput, match="is running"):
        orders.obeyed(running, _start(a=Variant(0.5), b=Variant(0.5)), 2.0)
    adopted = orders.obeyed(running, orders.End("e", "trending"), 3.0)
    assert adopted.trending_only and orders.obeyed(adopted, orders.End("e", "trending"), 4.0) == adopted
