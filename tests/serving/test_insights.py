"""Insights and quotes as a shop meets them: real text, through the client and the command line."""

import json
import time
from datetime import date

import pytest
from click.testing import CliRunner

from reviewstream import BadInput, Client, DeleteUser, NotAllowed, NotFound, Review
from reviewstream.cli import reviewstream
from streams.generator.stream import DEFAULT_END
from tests.support.api import KEYS, scrape, server_alone
from tests.support.service import wait_until
from tests.support.troubles import FAULTS


def complaint(client, item, aspect):
    return next(each.complaint for each in client.explain(item).aspects if each.name == aspect)


def test_a_rise_reaches_the_client_the_commands_and_the_metrics(troubled):
    shop, client = troubled
    issue = client.issues().issues[0]
    assert (issue.item, issue.aspect) == ("speaker", shop.aspect)
    assert len(issue.quotes) == 3 and set(issue.quotes) <= set(FAULTS)
    behind = client.reviews("speaker", aspect=shop.aspect, sentiment="negative", since=issue.after.since)
    assert behind.total == issue.after.complaints
    assert wait_until(lambda: scrape(shop.http).get(("issues",))) == client.issues().total

    def run(*arguments):
        result = CliRunner().invoke(reviewstream, [*arguments, "--url", shop.url, "--api-key", KEYS["read"]])
        assert result.exit_code == 0, result.output
        return json.loads(result.output)

    assert run("issues", "--category", "Boomboxes")["issues"][0]["title"].startswith("Speaker")
    (profiled,) = (each for each in client.profile(item="speaker").aspects if each.name == shop.aspect)
    (year,) = run("trend", shop.aspect, "--item", "speaker", "--every", "year")["points"]
    assert (year["mentions"], year["sentiment"]) == (
        profiled.mentions,
        pytest.approx(profiled.sentiment, abs=1e-3),
    )
    assert run("standings", shop.aspect, "--category", "Boomboxes")["best"][0]["item"] == "speaker"
    assert shop.aspect in [each["name"] for each in run("compare", "speaker")["aspects"]]
    assert run("reviews", "--category", "Boomboxes", "--until", "2025-01-02")["total"] == 280
    assert client.trend(shop.aspect, since=date(2030, 1, 1)).points == []


def test_only_the_admin_key_sees_writers_and_hides_quotes(troubled):
    shop, admin = troubled
    assert admin.reviews("speaker", n=1).reviews[0].user == "buyer279"
    for level in ("read", "write"):
        with Client(shop.url, KEYS[level]) as client:
            assert client.reviews("speaker", n=1).reviews[0].user is None
            with pytest.raises(NotAllowed):
                client.hide_quote("speaker", FAULTS[0])


def test_the_next_best_quote_comes_at_once(troubled):
    shop, client = troubled
    writers = {text: f"critic{n}" for n, text in enumerate(FAULTS)}
    unsafe = Review(
        "loud", "radio", 1, text="The battery is terrible shit and died after an hour.", time=DEFAULT_END
    )
    client.send(
        [unsafe, *(Review(user, "radio", 1, text=text, time=DEFAULT_END) for text, user in writers.items())],
        wait=True,
    )
    shown = [complaint(client, "radio", shop.aspect)]

    assert client.hide_quote("radio", shown[0]).visible
    shown.append(complaint(client, "radio", shop.aspect))
    client.hide_quote("radio", user=writers[shown[1]])
    shown.append(complaint(client, "radio", shop.aspect))
    client.send(DeleteUser(writers[shown[2]], time.time()), wait=True)
    shown.append(complaint(client, "radio", shop.aspect))
    assert sorted(shown) == sorted(FAULTS)

    client.hide_quote("radio", shown[0], hidden=False)
    assert complaint(client, "radio", shop.aspect) == shown[0]
    with pytest.raises(NotFound, match="no such quote"):
        client.hide_quote("radio", "The battery is")
    with pytest.raises(NotFound, match="no such review"):
        client.hide_quote("radio", user="nobody")
    with pytest.raises(BadInput, match="either"):
        client.hide_quote("radio")


def test_a_damaged_archive_is_reported_and_predictions_go_on(tmp_path):
    (tmp_path / "archive" / "events").mkdir(parents=True)
    (segment := tmp_path / "archive" / "events" / "000000000001.parquet").write_bytes(b"not Parquet")
    with server_alone(tmp_path) as http:
        wait_until(lambda: scrape(http)["insights_up",] == 0)
        assert "restore it from a backup" in http.get("/v1/status").json()["problems"][-1]
        assert http.get("/v1/issues").status_code == 503
        assert http.get("/v1/predict?user=u&item=i").status_code == 200
        segment.unlink()
        wait_until(lambda: scrape(http)["insights_up",] == 1)
