from reviewstream import Client
from streams.generator import generate
from tests.support.api import scrape
from tests.support.service import Deployment, wait_until


def test_re_analyses_are_no_events_and_hide_no_recent_review(tmp_path):
    events = [event for batch in generate(1500, users=200, items=80) for event in batch]
    with Deployment(tmp_path, learning={"pinned": False, "towers": False}) as shop:
        service = shop.up()
        with Client(service.url) as client:
            client.send(events)
        wait_until(lambda: service.get("/v1/status")["sequence"] > len(events) + 1000, "re-analyses")
        service.settle()
        assert scrape(service.http)["events_total",] == service.get("/v1/status")["events"] == len(events)
        recent = service.get("/v1/recent")
        assert len(recent["users"]) == len(recent["items"]) == 5
