"""A burst of fakes as its admin meets it."""

import json
import time

import pytest
from click.testing import CliRunner

from reviewstream import DeleteReview, NotFound, ReviewstreamError
from reviewstream.cli import reviewstream
from tests.support.api import KEYS, scrape
from tests.support.service import wait_until
from tests.support.troubles import FAULTS, attacked


def complaints(client, item):
    return [each.complaint for each in client.explain(item).aspects if each.complaint]


def test_a_burst_is_shown_counts_nowhere_and_is_removed_without_its_bystanders(troubled):
    shop, client = troubled
    client.send(attacked("lamp"), wait=True)
    (burst,) = client.bursts(item="lamp").bursts
    assert (burst.reviews, burst.state, burst.reasons[0][-4:]) == (60, "open", ": 60")
    assert burst.samples[0].user == "lamp-fake59"
    first = client.burst_reviews(burst.id, 50)
    listed = first.reviews + client.burst_reviews(burst.id, 50, cursor=first.cursor).reviews
    assert [review.user for review in listed] == [f"lamp-fake{n}" for n in reversed(range(60))]
    assert (client.reviews("lamp").total, complaints(client, "lamp")) == (11, [])
    assert wait_until(lambda: scrape(shop.http).get(("open_bursts",)))

    arguments = ["judge-burst", str(burst.id), "remove", "--url", shop.url, "--api-key", KEYS["admin"]]
    assert json.loads(CliRunner().invoke(reviewstream, arguments).output)["accepted"] == 60
    assert client.profile(item="lamp").reviews == client.reviews("lamp").total == 11
    assert (client.bursts(item="lamp").total, client.bursts("removed", item="lamp").total) == (0, 1)
    assert client.judge_burst(burst.id, "remove").accepted == 0
    with pytest.raises(ReviewstreamError, match="removed already"):
        client.judge_burst(burst.id, "accept")
    with pytest.raises(NotFound):
        client.judge_burst(10**9, "accept")


def test_an_accepted_burst_counts_in_full(troubled):
    _, client = troubled
    client.send(attacked("fan"), wait=True)
    before = client.predict("anyone", "fan").expected
    assert client.judge_burst(client.bursts(item="fan").bursts[0].id, "accept").accepted == 60
    assert client.predict("anyone", "fan").expected < before - 1
    assert client.reviews("fan").total == 71
    assert complaints(client, "fan")[0] in FAULTS


def test_a_burst_that_the_shop_deleted_itself_needs_no_verdict(troubled):
    _, client = troubled
    client.send(attacked("clock"), wait=True)
    client.send([DeleteReview(f"clock-fake{n}", "clock", time.time()) for n in range(50)], wait=True)
    assert client.bursts(item="clock").bursts[0].reviews == 10
    client.send([DeleteReview(f"clock-fake{n}", "clock", time.time()) for n in range(50, 60)], wait=True)
    assert client.bursts(item="clock").bursts == []
