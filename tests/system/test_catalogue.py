"""The catalogue through HTTP, the client and the command line."""

import json

import pytest
from click.testing import CliRunner

from reviewstream import BadInput, Client, Item, Review
from reviewstream.cli import reviewstream
from tests.support.api import stocked_shop


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    with stocked_shop(tmp_path_factory.mktemp("catalogue")) as running, Client(running.url) as client:
        sizes = [
            Item(f"shoe{n}", parent="shoe", attributes={"brand": "Acme", "price": 40 + n}) for n in range(3)
        ]
        socks = [Item(f"sock{n}", attributes={"brand": "Zed", "price": 5}, available=n > 0) for n in range(4)]
        client.send([*sizes, *socks, Review("walker", "shoe0", 2)])
        running.settle()
        running.client = client
        yield running


def ids(page):
    return sorted(each.item for each in page.items)


def test_lists_are_filtered_capped_and_folded(shop):
    ask = shop.client
    assert ids(ask.recommend(where=["price>40", "price<42"])) == ["shoe1"]
    assert ids(ask.recommend(where="brand=acme", variants="all")) == ["shoe0", "shoe1", "shoe2"]
    assert [item[:4] for item in ids(ask.similar(shop.item, where="price>0", most_per="brand:2"))] == [
        "shoe",
        "sock",
        "sock",
    ]
    assert [each.available for each in ask.rank(None, ["sock0"]).items] == [False]
    assert ask.profile(item="shoe2").mean_rating == 2
    options = ["--url", shop.url, "--where", "brand=Acme", "--most-per", "brand:2", "--variants", "all"]
    assert len(json.loads(CliRunner().invoke(reviewstream, ["recommend", *options]).stdout)["items"]) == 2


def test_an_aspect_filter_agrees_with_the_profiles(shop):
    ask = shop.client
    name = max(ask.profile(item=shop.item).aspects, key=lambda aspect: aspect.mentions).name
    items = ids(ask.recommend(n=100, variants="all"))
    opinions = {item: a.sentiment for item in items for a in ask.profile(item=item).aspects if a.name == name}
    praised = sorted(item for item, sentiment in opinions.items() if sentiment >= 0.3)
    assert 0 < len(praised) < len(opinions)
    assert ids(ask.recommend(n=100, where=f"aspect.{name}>=0.3", variants="all")) == praised


@pytest.mark.parametrize("bad", [{"where": "price"}, {"where": "aspect.none>0"}, {"most_per": "brand"}])
def test_a_bad_expression_is_named(shop, bad):
    with pytest.raises(BadInput, match=r"bad (where|most_per): `"):
        shop.client.recommend(**bad)
