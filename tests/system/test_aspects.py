import json

import polars as pl
import pytest

from features.text.careful.process import is_enabled
from reviewcore.archive import Archive
from reviewcore.contract.events import Review
from reviewcore.errors import BadInput
from reviewcore.monitoring.reading import ReadingReport
from reviewcore.settings.text import TextSettings
from reviewstream.client import Client
from tests.support.service import Deployment, wait_until

LEARNING = {"pinned": False, "towers": False}
TEXTS = ("The sound and the treble are great.", "The price is awful, a pricey cost.", "The strap is awful.")
REVIEWS = [Review(f"u{n}", f"i{n % 2}", 4.0, "", f"{TEXTS[n % 3]}\n{n}", 1e9 + n) for n in range(300)]
needs_the_extra = pytest.mark.skipif(
    not is_enabled(TextSettings()), reason="the extra `reader` is not installed"
)


def mentions_of(client):
    return {aspect.name: aspect.mentions for aspect in client.profile(item="i0").aspects}


def report_of(shop):
    with shop.store() as store:
        return ReadingReport.read(store)


def test_an_admins_changes_reach_history(tmp_path):
    with Deployment(tmp_path, learning=LEARNING, text={"aspects": 2}, server={"wait_seconds": 50}) as shop:
        service = shop.up()
        client = Client(service.url)

        def comes_to(**mentions):
            wait_until(lambda: mentions_of(client) == mentions, f"the mentions {mentions}")

        client.send(REVIEWS, wait=True)
        comes_to(sound=50, price=50)
        assert client.add_aspect("straps", ["strap"]).aspects[2].name == "straps"  # beyond `text.aspects`
        comes_to(sound=50, price=50, straps=50)
        wait_until(
            lambda: (
                Archive(shop.settings.data_dir).scan().last().collect()["item_aspect_mentions"].list.len()[0]
                == 3
            )
        )
        assert "straps" in [aspect.name for aspect in client.explain("i0").aspects]

        assert json.loads(shop.command("aspects", "--url", service.url, "rename", "price", "value").stdout)[
            "done"
        ]
        client.merge_aspect("straps", "sound")
        comes_to(sound=100, value=50)
        client.hide_aspect("value")
        assert "value" not in mentions_of(client)
        with pytest.raises(BadInput, match="no aspect 'price'"):
            client.hide_aspect("price")
        shop.command("models", "rollback", "text")
        client.roll_back_text_model()
        comes_to(sound=50, value=50, straps=50)
        assert service.settle()["reviews"] == len(REVIEWS)


@needs_the_extra
def test_the_careful_reader_follows_in_the_background(tmp_path):
    with Deployment(tmp_path, learning=LEARNING, text={"careful": True}) as shop:
        service = shop.up()
        client = Client(service.url)
        client.send(REVIEWS, wait=True)
        client.send(Review("u", "new", 2.0, "", "I could hardly hear the music through it."), wait=True)
        assert service.settle()["pending"] == 0
        wait_until(
            lambda: (report := report_of(shop)).careful == "reading" and report.careful_backlog, seconds=280
        )
        assert service.settle()["pending"] == 0
        archive = Archive(shop.settings.data_dir)
        careful = wait_until(
            lambda: archive.scan().filter(pl.col("revision") % 2 == 1).collect()["item"].to_list()
        )
        assert "new" in careful[:2]  # the live review comes before history
        wait_until(lambda: client.analyze("Great tone").reader == "careful")


@needs_the_extra
def test_without_its_models_the_service_runs_and_says_so(tmp_path):
    with Deployment(tmp_path, learning=LEARNING, text={"careful": True, "encoder": str(tmp_path)}) as shop:
        service = shop.up()
        client = Client(service.url)
        client.send(REVIEWS, wait=True)
        assert client.analyze("Great tone").reader == "compiled"
        assert f"cannot load the model {tmp_path}" in wait_until(lambda: report_of(shop).problem)
        assert "reviewstream_careful_reader_failing 1.0" in service.http.get("/metrics").text
        wait_until(lambda: mentions_of(client).get("sound") == 50)
