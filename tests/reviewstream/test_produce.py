"""The commands that make, check and send files."""

import gzip
import json
import os
import time

import pytest
from click.testing import CliRunner

from reviewcore.contract import wire
from reviewstream.cli import files
from reviewstream.client import Client
from tests.support.service import Deployment

SHOP = "Konto;Nr;Mark;Date\n007;1e5;10;01/02/2024\nNA;1e5;1;02/02/2024\nNA;;5;03/02/2024\n"
SHOP_OPTIONS = ["--columns", "user=Konto,item=Nr,rating=Mark", "--scale", "1-10", "--day-first"]


def run(command, *arguments, **options):
    return CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False, **options)


def test_inspect_reads_standard_input_with_every_option(tmp_path):
    options = [*SHOP_OPTIONS, "--encoding", "utf-16", "--rejects", tmp_path / "bad"]
    result = run(files.inspect, "-", "--events", *options, input=SHOP.encode("utf-16"))
    assert [json.loads(line) for line in result.stdout.splitlines()] == [
        {"type": "review", "user": "007", "item": "1e5", "rating": 5, "time": 1706745600},
        {"type": "review", "user": "NA", "item": "1e5", "rating": 1, "time": 1706832000},
    ]
    assert "Rejected line 4: item is missing" in result.stderr
    assert json.loads((tmp_path / "bad").read_text())["line"] == 4


@pytest.mark.parametrize("option", [["--scale", "ten"], ["--scale", "5-5"], ["--columns", "Buyer"]])
def test_a_malformed_option_shows_an_example(option):
    result = run(files.inspect, "-", *option)
    assert (result.exit_code, "as in" in result.stderr) == (2, True)


def test_a_generated_file_is_repeatable_and_readable(tmp_path):
    path = tmp_path / "made.jsonl.gz"
    run(files.generate, path, "--reviews", 500, "--items", 30)
    assert (
        gzip.decompress(path.read_bytes())
        == run(files.generate, "-", "--reviews", 500, "--items", 30).stdout_bytes
    )
    assert "530 rows read: 530 new" in run(files.inspect, path).stdout


def test_pacing_holds_the_rate_and_does_not_burst_after_a_stall(monkeypatch):
    clock = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: clock[0])
    monkeypatch.setattr(time, "sleep", lambda seconds: clock.append(clock.pop() + seconds))
    sent = []
    for part in files.paced([list(range(150)), list(range(150, 300))], rate=100):
        sent += part
        clock[0] += 60 * (len(sent) == 100)
    assert sent == list(range(300))
    assert clock[0] == pytest.approx(63, abs=0.2)


def test_produce_needs_a_destination(monkeypatch):
    monkeypatch.delenv("REVIEWSTREAM_KAFKA", raising=False)
    assert "Give either --url or --kafka" in run(files.produce, "-").stderr


def test_produce_by_http_twice_changes_nothing_and_a_refused_file_sends_nothing(tmp_path):
    good, cut = tmp_path / "good.jsonl.gz", tmp_path / "cut.jsonl.gz"
    run(files.generate, good, "--reviews", 300)
    run(files.generate, cut, "--reviews", 20_000, "--seed", 1)
    cut.write_bytes(cut.read_bytes()[:-100])
    with Deployment(tmp_path) as shop:
        service = shop.up()
        refused = shop.command("produce", cut, "--url", service.url, check=False)
        assert (refused.returncode, refused.stderr.count("\n"), "cut off" in refused.stderr) == (1, 1, True)
        for _ in range(2):
            assert "Sent 348 events. 348 rows read" in run(files.produce, good, "--url", service.url).stdout
            assert service.settle()["reviews"] == 300
        first, edit = tmp_path / "first.csv", tmp_path / "edit.csv"
        first.write_text("user,item,rating\nwa,X,5\nwb,X,5\n")
        edit.write_text("user,item,rating\nwb,X,1\n")
        os.utime(first, (edit.stat().st_mtime - 1,) * 2)
        for path in (first, edit, first):
            run(files.produce, path, "--url", service.url)
        service.settle()
        with Client(service.url) as client:
            assert client.profile(user="wb").mean_rating == 1


def test_produce_by_kafka_sends_in_time_order(tmp_path, kafka, redis_url, deployment):
    path = tmp_path / "shop.csv"
    path.write_text("user,item,rating,time\nu,late,5,2\nu,early,4,1\n")
    run(files.produce, path, "--kafka", kafka, "--name", deployment, "--rate", 1000)
    with Deployment(tmp_path, kafka, redis_url, deployment).log() as log:
        messages = [
            one for part in range(log.partitions("reviews")) for one in log.read("reviews", part, 0, 9)
        ]
    assert [event.item for one in messages for event in wire.decode(one.value, now=9)] == ["early", "late"]
