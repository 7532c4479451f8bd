import operator
from collections import Counter

import numpy as np
import pytest

from reviewcore.contract.conditions import check_aspects, parse_caps, parse_where
from reviewcore.contract.events import Review
from reviewcore.errors import BadInput
from reviewcore.formats.facts import id_key
from tests.support.catalogue import entry, where
from tests.support.shop import START, Shop
from trainers.pipeline.request import Filters
from trainers.profiles.catalogue import MOST_STORED_ATTRIBUTES, cards_of
from trainers.scoring.recommender import Recommender

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def found(shop, *expressions, **others):
    return set(shop.top(None, 100, filters=where(*expressions, **others)))


@pytest.mark.parametrize(
    ("expression", "problem"),
    [
        ("price", "must be a name, one of"),
        ("<=50", "must be a name"),
        ("brand=", "must be a name"),
        ("price=<50", "must be a name"),
        ("price==50", "must be a name"),
        ("price<cheap", "needs a number after <"),
        ("price>=nan", "needs a number"),
        ("aspect.battery=1", "must compare an aspect's sentiment"),
        ("aspect.batery>0", "not one of the shop's aspects: those are battery"),
        pytest.param("a=" + "x" * 2000, "at most 16 expressions of 1,024", id="long"),
    ],
)
def test_a_bad_condition_is_refused_with_its_cause(expression, problem):
    with pytest.raises(BadInput, match=problem):
        check_aspects(parse_where([expression]), ["Battery", ""])


@pytest.mark.parametrize("expression", ["brand", "brand:0", ":2", "brand:two", "brand:-1"])
def test_a_bad_cap_is_refused(expression):
    with pytest.raises(BadInput, match="as in brand:2"):
        parse_caps([expression])


def test_each_type_of_value_is_compared_as_a_shopper_would(shop):
    shop.send(
        [
            entry("a", categories=["Amps"], price=19.9, Brand="Acme", colours=["red", "Blue"], used=True),
            entry("b", price="19.90", brand="Zed = Best", size=38, sku="007"),
            entry("c", price=-0.0, size=["38", "XL"], used=False, sku=7),
            Review("u", "uncatalogued", 5, time=START),
        ]
    )
    for expressions, items in {
        ("price=19.9",): "a b",
        ("price<19.9",): "c",
        ("price>=0", "price<=0"): "c",
        (" BRAND = acme ",): "a",
        ("brand=Zed = Best",): "b",
        ("brand!=Acme",): "b c uncatalogued",
        ("colours=blue", "colours=red"): "a",
        ("colours!=red", "size>37"): "b c",
        ("used=true",): "a",
        ("sku=007",): "b",
        ("brand>0",): "",
        ("category=amps",): "a",
        ("nothing=1",): "",
    }.items():
        assert found(shop, *expressions) == set(items.split()), expressions


def test_attributes_merge_by_name_whatever_the_order_of_arrival(shop):
    shop.send([entry("a", START, price=10, brand="Acme")])
    assert found(shop, "price=10") == {"a"}
    shop.send([entry("a", START + 2, price=None, colour="red"), entry("a", START + 1, price=20, size=1)])
    (card,) = cards_of(shop.learner.state, [id_key("a")])
    assert card.attributes == {"brand": "Acme", "colour": "red", "size": 1}
    assert found(shop, "price>0") == set()
    shop.send([entry("a", START + 3 + n, **{f"name{n}": n}) for n in range(300)])
    (card,) = cards_of(shop.learner.state, [id_key("a")])
    assert len(card.attribute_times) == MOST_STORED_ATTRIBUTES
    assert found(shop, "name299=299") == {"a"}


def test_lists_hold_exactly_what_matches_while_the_catalogue_changes(tmp_path):
    random, truth, stock, events = np.random.default_rng(0), {}, {}, []
    shop = Shop(tmp_path / "batches", cache_rows=500)
    for turn in range(12):
        batch = []
        for number in random.integers(0, 3000, 2000 if turn % 6 == 0 else 40).tolist():
            price = None if random.random() < 0.1 else int(random.integers(-500, 500))
            truth[f"i{number}"], stock[f"i{number}"] = price, bool(random.random() < 0.9)
            batch.append(entry(f"i{number}", START + turn, available=stock[f"i{number}"], price=price))
        shop.send(batch)
        events += batch
        for sign, bound in (("<", -485), ("<=", -490), (">", 485), (">=", 490)):
            passing = {item for item, price in truth.items() if price and ORDERS[sign](price, bound)}
            assert found(shop, f"price{sign}{bound}", include_unavailable=True) == passing
            assert found(shop, f"price{sign}{bound}") == set(filter(stock.get, passing))
    at_once = Shop(tmp_path / "at-once")
    at_once.send(events)
    assert at_once.state == shop.state


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """The rare items are the oldest, behind 12,000 of one brand."""
    shop = Shop(tmp_path_factory.mktemp("large"))
    shop.send([entry(f"rare{n}", categories=["Rare"], brand=f"b{n % 6}", price=n) for n in range(30)])
    shop.send([entry(f"big{n}", categories=["All"], brand="Big", price=100) for n in range(12_000)])
    shop.send([Review(f"u{n % 90}", f"big{n % 301}", 5, time=START + n) for n in range(900)])
    return shop


def test_a_rare_filter_fills_its_pages_from_the_whole_catalogue(large):
    rare = sorted(f"rare{n}" for n in range(30))
    for filters in (where("price<30"), where("brand!=big"), Filters(categories=("rare", "none"))):
        first = large.ask.recommend("u1", 20, filters=filters)
        second = large.ask.recommend("u1", 20, filters=filters, cursor=first.cursor)
        assert sorted(each.item for each in first.items + second.items) == rare
        assert len(large.ask.similar("big1", 10, filters=filters).items) == 10


def test_a_capped_page_is_filled_past_a_brand_that_has_nearly_everything(large):
    items = large.top("u1", 20, filters=where(most_per=["brand:2"]))
    brands = Counter("Big" if item.startswith("big") else int(item[4:]) % 6 for item in items)
    assert brands == dict.fromkeys(["Big", *range(6)], 2)
    assert items[:2] == large.top("u1", 2)
    assert len(large.top("u1", 20, filters=where(most_per=["brand:2", "category:3"]))) == 5


def test_an_aspect_picks_by_what_reviewers_say(shop):
    shop.send([entry(f"i{n}") for n in range(6000)])
    sentiments = {"i0": 30, "i1": 31, "i2": -40, "i3": 90}
    reviews = [Review("u", item, 1, time=START) for item in sentiments]
    facts = shop.facts(reviews)
    facts["analysis"]["mentions"][:, 1] = 1
    facts["analysis"]["aspect_sentiment"][:, 1] = list(sentiments.values())
    shop.learner.learn(reviews, facts)
    shop.send([Review(f"u{n}", f"i{n}", 5, time=START) for n in range(10, 400)])
    shop.ask = Recommender(shop.store, shop.settings, lambda: ["price", "Battery life"])
    assert found(shop, "aspect.battery life>=0.3") == {"i0", "i1", "i3"}
    assert found(shop, "aspect.battery life>0.3", "aspect.battery life<0.32") == {"i1"}
    assert found(shop, "aspect.battery life<0") == {"i2"}
    assert found(shop, "aspect.price>=-1") == found(shop, "aspect.gone>=-1") == set()


def test_ranked_items_say_whether_they_are_available(shop):
    shop.send([entry("out", available=False), entry("in")])
    ranked = shop.ask.rank(None, ["out", "in", "unknown"]).items
    assert {each.item: each.available for each in ranked} == {"out": False, "in": True, "unknown": True}
