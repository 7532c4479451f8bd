import re
import socket
import subprocess
import sys
import threading
from pathlib import Path

import msgspec
import pandas as pd
import polars as pl
import pytest

from reviewstream import BadInput, Client, DeleteUser, Recommender, Review, ReviewstreamError, replay
from streams.generator import generate
from tests.support.service import Deployment

ITEM = "generated-item-3"
EVENTS = [event for batch in generate(1200, users=150, items=48) for event in batch]
REVIEWS = [msgspec.structs.asdict(event) for event in EVENTS if isinstance(event, Review)]
USER = REVIEWS[0]["user"]


@pytest.fixture(scope="module")
def learned():
    with Recommender() as recommender:
        recommender.learn(EVENTS)
        yield recommender


def answers(asker):
    listed = [(each.item, each.expected) for each in asker.recommend(USER).items]
    return asker.predict(USER, ITEM), listed, asker.explain(ITEM, USER), asker.reviews(ITEM, n=3)


def test_the_documented_example_runs_quietly_and_leaves_nothing_behind(tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs" / "notebook.md").read_text("utf-8")
    (tmp_path / "reviews.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(EVENTS))
    (tmp_path / "scratch").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "scratch"))
    command = [sys.executable, "-c", re.search(r"```python\n(.*?)```", page, re.DOTALL)[1]]
    with socket.create_server(("127.0.0.1", 0)) as no_broker:  # which it must ignore
        monkeypatch.setenv("REVIEWSTREAM_KAFKA", "{}:{}".format(*no_broker.getsockname()))
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=280)
    assert (done.returncode, re.sub("Compiling.*\n", "", done.stderr)) == (0, "")
    assert done.stdout.startswith("1,248 rows read") and "'rmse'" in done.stdout
    assert not list((tmp_path / "scratch").iterdir())


def test_aspects_and_quotes_are_there_as_learn_returns(learned):
    assert learned.stats().reviews == len(REVIEWS)
    assert any(aspect.quotes for aspect in learned.explain(ITEM).aspects)
    name = learned.aspects()[0].name
    assert learned.standings(name).best
    assert learned.rename_aspect(name, "renamed").aspects[0].name == learned.aspects()[0].name == "renamed"
    learned.rename_aspect("renamed", name)


def test_what_it_saves_opens_and_is_served(learned, tmp_path):
    before = answers(learned)
    with Deployment(tmp_path) as shop:
        folder = shop.settings.data_dir
        learned.save(folder)
        assert answers(learned) == before
        with Recommender.open(folder) as opened:
            assert answers(opened) == before
            opened.learn(DeleteUser(USER))
            assert not opened.predict(USER, ITEM).known_user
            with Client(shop.up().url) as client:
                assert answers(client) == before
                with pytest.raises(ReviewstreamError, match=r"in use|other data"):
                    opened.save(folder)
                assert client.stats().reviews == len(REVIEWS)
    with pytest.raises(BadInput, match="holds other data"):
        learned.save(tmp_path)
    with pytest.raises(BadInput, match="no saved recommender"):
        Recommender.open(tmp_path / "nowhere")


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_give_frames(learned, library):
    pairs = library.DataFrame({"item_id": [ITEM, "new"], "user_id": [USER, USER]})
    predicted = learned.predict(pairs)
    assert type(predicted) is library.DataFrame
    assert list(predicted["expected"]) == [learned.predict(USER, item).expected for item in (ITEM, "new")]
    listed = learned.recommend(pairs["user_id"], n=3)
    assert list(listed["item"]) == [each.item for each in learned.recommend(USER, 3).items]
    assert list(listed["rank"]) == [1, 2, 3]
    assert list(learned.similar(pairs[:1], 2)["for_item"]) == [ITEM] * 2
    assert list(learned.explain(pairs[:1])["name"]) == [a.name for a in learned.explain(ITEM, USER).aspects]
    assert set(learned.compare(pairs[:1])["for_item"]) == {ITEM}
    assert len(learned.predict_many(pairs[:0])) == 0
    with pytest.raises(BadInput, match=r"needs a column for user and item, but has \['item_id'\]"):
        learned.predict_many(pairs[["item_id"]])


def test_frames_are_read_as_files_are_and_closing_ends_the_threads():
    threads = set(threading.enumerate())
    frame = pd.DataFrame(
        {
            "Buyer": [7, 8, None],
            "sku": [1, "b", "b"],
            "Mark": [10, 2, 6],
            "when": pd.to_datetime(["2024"] * 3),
        }
    )
    with Recommender() as recommender:
        with pytest.raises(BadInput, match=r"^the frame: no column is recognised as rating.*holds="):
            recommender.learn(frame)
        assert recommender.learn(frame, columns={"rating": "Mark"}, scale=(1, 10)).new == 3
        assert recommender.profile(user="7").mean_rating == 5
        assert recommender.learn(pl.DataFrame(REVIEWS[:9])).new == 9
        sent = pd.DataFrame({"user": [1.0, 2.0], "item": "b", "rating": [4, None], "text": [pd.NA, "Fine."]})
        assert recommender.send(sent.assign(time=[pd.Timestamp("2024"), pd.NaT]), wait=True).accepted == 2
        assert recommender.profile(user="1").reviews == 1
        assert recommender.predict(sent.set_axis([5, 9]))["expected"].index.tolist() == [5, 9]
    with pytest.raises(ReviewstreamError, match="closed"):
        recommender.learn(REVIEWS[0])
    for thread in (each for each in set(threading.enumerate()) - threads if each.name != "tqdm_monitor"):
        thread.join(30)
        assert not thread.is_alive(), thread.name


def test_replay_takes_a_frame(tmp_path):
    report = replay(pl.DataFrame(REVIEWS[:300]), tmp_path, items=EVENTS[:48], top=3)
    assert (report["scored"], report["ranking"]["top"]) == (300, 3)
    assert (tmp_path / "report.html").exists()
