"""Steering, outcomes and lists in bulk, through the real service, its client and its commands."""

import csv
import json

import polars as pl
import pytest

from reviewcore.errors import BadInput
from reviewstream import Client
from reviewstream.client import NotFound
from streams.generator import generate
from tests.support.api import bearer, scrape, server_alone
from tests.support.service import Deployment, wait_until

ODD_USER, ODD_TITLE = "=1+1", '@SUM(A1), "big"'


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with Deployment(tmp_path_factory.mktemp("steered"), server={"wait_seconds": 50}) as deployment:
        service = deployment.up()
        with Client(service.url) as service.client:
            service.client.send(event for batch in generate(600, users=80, items=60) for event in batch)
            odd = {"type": "item", "item": "odd", "title": ODD_TITLE, "attributes": {"brand": "Acme"}}
            service.client.send([odd, {"user": ODD_USER, "item": "other", "rating": 5}])
            service.settle()
            service.deployment = deployment
            yield service


def command(service, *arguments):
    return json.loads(service.deployment.command(*arguments, "--url", service.url).stdout)


def test_a_rule_acts_at_once_and_a_bad_one_is_refused(service):
    client = service.client
    assert command(service, "rules", "set", "new", "pin", "--where", "brand=Acme", "--placement", "email")
    (listed,) = client.recommend("someone", 1, placement="email", debug=True).items
    assert (listed.item, listed.debug.rules) == ("odd", ["new"])
    recall = {"name": "recall", "action": "block", "where": ["brand=Acme"]}
    assert service.http.post("/v1/admin/rules", json=recall).status_code == 200
    assert service.get("/v1/admin/rules")["rules"][-1] == recall
    assert client.recommend("someone", 1, placement="email").items[0].item != "odd"
    client.delete_rule("recall")
    with pytest.raises(NotFound):
        client.delete_rule("recall")
    with pytest.raises(BadInput, match="not one of the shop's aspects"):
        client.set_rule("r", "block", "aspect.nothing<0")
    with pytest.raises(BadInput, match="not a component"):
        client.start_experiment("e", {"a": {"share": 0.5}, "b": {"share": 0.5, "settings": {"no": {}}}})


def test_a_preview_is_the_list_that_the_rule_then_gives(service):
    client = service.client

    def ids(listed):
        return [each.item for each in listed]

    def page():
        return ids(client.recommend(ODD_USER, placement="tried", record=False).items)

    now, lists = page(), client.outcomes().lists
    rule = {"name": "tried", "action": "block", "items": now[:2], "placement": "tried"}
    preview = client.preview_rule(rule | {"since": "2999-01-01"}, ODD_USER)
    assert ids(preview.before) == now == page()
    assert client.outcomes().lists == lists
    asked = "rules", "set", "tried", "pin", "--item", "odd", "--preview"
    assert command(service, *asked)["after"][0]["debug"]["rules"] == ["tried"]
    assert "tried" not in [each.name for each in client.policy().rules]
    client.set_rule(**rule)
    assert ids(preview.after) == page() != now
    with pytest.raises(BadInput, match="needs `where` or `items`"):
        client.preview_rule({"name": "empty", "action": "pin"})


def test_outcomes_show_in_the_api_and_the_metrics(service):
    client = service.client
    page = client.recommend("shopper", 5, placement="home")
    assert client.recommend("shopper", 5, placement="home", record=False).request != page.request
    event = {"user": "shopper", "item": page.items[1].item}
    client.send({"type": "view", "request": page.request, **event})
    client.send({"type": "purchase", "value": 19.9, **event}, wait=True)
    home = wait_until(lambda: (found := client.outcomes(placement="home")).purchases and found)
    assert (home.lists, home.clicks, home.value, home.positions[2].clicks) == (1, 1, 19.9, 1)
    assert command(service, "outcomes")["placements"]["home"]["hit_rate"]["served"] == 1
    metrics = scrape(service.http)
    assert metrics["lists_total", "home"] == metrics["position_outcomes_total", "clicks", "2"] == 1
    assert metrics["outcomes_total", "value", "home", page.items[1].source] == 19.9


def test_lists_in_bulk_are_those_of_single_calls(service, tmp_path):
    client = service.client
    refused = service.deployment.command("lists", tmp_path / "no.csv", "--where", "aspect.no>0", check=False)
    assert refused.stderr.startswith("reviewstream: bad where") and not list(tmp_path.iterdir())
    client.set_rule("new", "pin", items="odd", placement="email")
    client.send({"type": "delete_user", "user": "gone"}, wait=True)
    service.settle()
    service.deployment.command("lists", tmp_path / "all.parquet", "-n", 3, "--placement", "email")
    rows = pl.read_parquet(tmp_path / "all.parquet")
    lists = dict(rows.group_by("user", maintain_order=True).agg("item").iter_rows())
    assert (
        len(lists) == client.stats().users
        and "gone" not in lists
        and rows["position"].to_list()[:4] == [1, 2, 3, 1]
    )
    for page in client.recommend_many(lists, 3, placement="email", record=False):
        alone = client.recommend(page.user, 3, placement="email", record=False)
        assert page.items == alone.items and [each.item for each in page.items] == lists[page.user]

    before = client.outcomes(placement="email").lists
    (tmp_path / "users.csv").write_text(f"\ufeffname;User\r\nA;{ODD_USER}\r\nB;gone\r\n\r\n")
    options = "--users", tmp_path / "users.csv", "--placement", "email", "--record"
    service.deployment.command("lists", tmp_path / "some.csv", *options)
    first, *others = csv.DictReader((tmp_path / "some.csv").read_text().splitlines())
    assert (first["user"], first["title"], len(others)) == (f"'{ODD_USER}", f"'{ODD_TITLE}", 9)
    wait_until(lambda: client.outcomes(placement="email").lists == before + 1)


def test_only_an_admin_steers(keyed):
    for method, path in (("POST", "rules"), ("GET", "experiments"), ("DELETE", "placements")):
        assert keyed.request(method, f"/v1/admin/{path}", headers=bearer("write")).status_code == 403
    assert keyed.get("/v1/outcomes", headers=bearer("read")).json()["lists"] == 0


def test_lists_that_cannot_be_recorded_are_served_and_counted(tmp_path):
    (tmp_path / "archive" / "served").mkdir(parents=True)
    (tmp_path / "archive" / "served" / "incoming").write_text("not a folder")
    with server_alone(tmp_path) as http:
        assert all(http.get("/v1/recommend").json()["request"] for _ in range(3))
        assert http.get("/v1/outcomes").json()["dropped"] == scrape(http)[("lists_dropped_total",)] == 3


def test_the_client_and_the_commands_pass_on_what_a_list_takes(service):
    client, cart = service.client, ["odd", "other"]
    client.send([{"type": "purchase", "user": "buyer", "item": item} for item in cart], wait=True)
    assert {each.item for each in client.recommend("buyer", owned="only").items} == set(cart)
    asked = {"item": cart, "user": "buyer", "kind": "together", "record": False}
    expected = service.get("/v1/similar", **asked)["items"]
    assert [each.item for each in client.similar(**asked).items] == [each["item"] for each in expected]
    assert command(service, "similar", *cart, "--user", "buyer", "--kind", "together")["items"] == expected


def test_damaged_totals_are_named_and_leave_the_other_metrics(tmp_path):
    (tmp_path / "archive" / "served").mkdir(parents=True)
    (tmp_path / "archive" / "served" / "totals.parquet").write_text("cut short")
    with server_alone(tmp_path) as http:
        assert "totals.parquet: restore it" in http.get("/v1/outcomes").json()["detail"]
        assert scrape(http)["backend_up", "store"] == 1
