import csv
import json
from itertools import chain

import msgspec
import pytest
from click.testing import CliRunner

from reviewcore.contract.events import Review
from reviewstream.cli import reviewstream
from streams.files import read
from streams.generator import generate
from streams.replay import backtest
from tests.support.shop import START, Shop


@pytest.fixture(scope="module")
def events():
    return [event for batch in generate(1500, users=200, items=100, end=START) for event in batch]


def replay(folder, source, *options, **variables):
    """Gives the report and the predictions, of a file or of events."""
    folder.mkdir(exist_ok=True)
    if isinstance(source, list):
        (folder / "in.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(source))
        source = folder / "in.jsonl"
    environment = {f"REVIEWSTREAM_LEARNING__{name}": value for name, value in variables.items()}
    arguments = ["replay", str(source), "--out", str(folder), *options]
    CliRunner().invoke(reviewstream, arguments, env=environment, catch_exceptions=False)
    with (folder / "predictions.csv").open(newline="", encoding="utf-8") as file:
        return json.loads((folder / "report.json").read_text()), list(csv.DictReader(file))


def test_the_amazon_file_beats_the_baselines(tmp_path, real_data):
    report, rows = replay(
        tmp_path, real_data("Musical_instruments_reviews.csv.zip"), "--no-towers", "--top=10"
    )
    assert (len(rows), report["users"], report["items"]) == (10_261, 1429, 900)
    errors, lists = report["errors"]["all"]["models"], report["ranking"]["lists"]
    assert errors["served"]["rmse"] < min(errors["running_mean"]["rmse"], errors["river_default"]["rmse"])
    assert errors["river_default"]["rmse"] == pytest.approx(0.883, abs=0.002)
    assert errors["served"]["mae"] < errors["constant_median"]["mae"]
    assert lists["served"]["ndcg"] > 1.3 * lists["trending"]["ndcg"]
    assert report["log_loss"]["served"] < report["log_loss"]["star_shares"]
    assert report["calibration"]["mean_gap"] < 0.02
    assert sum(report["errors"][group]["reviews"] for group in ("new_users", "returning_users")) == 8209
    page = (tmp_path / "report.html").read_text()
    assert all(words in page for words in ("constant median", "running mean", "new users", "<polyline"))


@pytest.mark.parametrize(
    "change", [{"rating": 1.0}, {"text": "Dreadful. It broke at once, and the price is a joke."}]
)
@pytest.mark.parametrize("large_from", [100, 10**6], ids=["refreshing beside", "refreshing between"])
def test_no_prediction_sees_its_own_review_or_a_later_one(tmp_path, events, change, large_from, monkeypatch):
    monkeypatch.setattr(backtest, "_LARGE_STREAM", large_from)

    def answers(name, events):
        rows = replay(tmp_path / name, events, "--no-towers", "--top=5")[1]
        return [(row["user"], row["item"], row["expected"], row["stars"], row["top"]) for row in rows]

    place = next(n for n in range(900, 1500) if events[n].rating == 5)
    before = answers("before", events)
    after = answers(
        "after", [*events[:place], msgspec.structs.replace(events[place], **change), *events[place + 1 :]]
    )
    own = [row[:2] for row in before].index((events[place].user, events[place].item))
    assert after[: own + 1] == before[: own + 1]
    assert after[own + 1 :] != before[own + 1 :]


def test_lists_are_the_servers_own_at_any_cache_size(tmp_path, events):
    rows = replay(tmp_path, events[:600], "--top=10", PINNED="true", CACHE_ROWS="1")[1]
    shop, served = Shop(tmp_path / "shop"), []
    for event in chain.from_iterable(read(tmp_path / "in.jsonl")):
        if isinstance(event, Review) and event.rating:
            served.append(shop.top(event.user))
        shop.send([event])
    assert [json.loads(row["top"]) for row in rows] == served


def test_with_towers_it_repeats_exactly(tmp_path, events, monkeypatch):
    monkeypatch.setattr(backtest, "_LARGE_STREAM", 700)
    settings = {"FIRST_TRAINING": "300", "REPLAY_STEPS": "3"}
    (report, rows), again = (replay(tmp_path / name, events, **settings) for name in "ab")
    assert report["tower_trainings"] == 4  # at 300 and, since those did not help, not before 1,500
    assert {"adlrp", "ranm"} <= report["errors"]["all"]["models"].keys()
    assert (report, rows) == again


def test_towers_are_trained_only_where_there_is_text(tmp_path, events):
    bare = [msgspec.structs.replace(event, title="", text="") for event in events[100:]]
    assert replay(tmp_path, bare, FIRST_TRAINING="100")[0]["tower_trainings"] == 0


def test_ids_stay_exact_and_names_stay_text(tmp_path):
    ids = ["007", "=1+1", 'a,"b"\nc', " NA ", "قيثارة"]
    source = tmp_path / "<b>.jsonl"
    reviews = [Review(name, name, 4.5, "", "", 10.25 + n) for n, name in enumerate(ids)]
    source.write_bytes(msgspec.json.Encoder().encode_lines(reviews))
    rows = replay(tmp_path, source, "--no-towers", "--top=9")[1]
    assert [(row["user"], float(row["time"]), row["rating"]) for row in rows] == [
        (r.user, r.time, "4.5") for r in reviews
    ]
    assert sorted(json.loads(rows[-1]["top"])) == sorted(ids[:-1])
    assert "<b>" not in (tmp_path / "report.html").read_text()


def test_a_file_with_no_stars_gives_an_empty_report(tmp_path):
    report, rows = replay(tmp_path, [Review("u", "a", None, "", "Nice.", START)], "--no-towers")
    assert (report["scored"], report["reviews"], rows) == (0, 1, [])


def test_behaviour_gets_lists_that_repeat_exactly_with_the_tree_ranker(tmp_path):
    reviews = [e for batch in generate(7000, users=700, items=80, end=START) for e in batch][80:]
    rows = [
        f"{r.user},{r.item},{('view', 'cart', 'purchase')[n % 3]},{r.time}" for n, r in enumerate(reviews)
    ]
    (source := tmp_path / "events.csv").write_text("\n".join(["user,item,event,time", *rows]))
    report, predictions = replay(tmp_path / "a", source, "--top=10")
    assert (predictions, report["towers"][0]["kind"]) == ([], "ranker")
    assert report["behaviour"]["served"]["ndcg"] > report["behaviour"]["trending"]["ndcg"]
    assert "beats the best baseline (trending list)" in (tmp_path / "a/report.html").read_text()
    written, latest = (tmp_path / "a/lists.csv").read_text(), {}
    lists = list(csv.DictReader(written.splitlines()))
    assert (len(lists), list(lists[0])) == (7000, ["user", "item", "time", "kind", "top"])
    for row in lists:
        assert latest.get(row["user"]) not in json.loads(row["top"])
        latest[row["user"]] = row["item"]
    assert replay(tmp_path / "b", source, "--top=10")[0] == report
    assert (tmp_path / "b/lists.csv").read_text() == written
