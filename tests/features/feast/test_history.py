"""Point-in-time joins and Feast's own commands, on what the real learner and writer leave."""

import random
import shutil
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path

import feast
import pandas as pd
import polars as pl
import pytest

from features.feast import definitions
from features.feast.history import FOLDER
from features.feast.layout import View
from reviewcore.archive import Archive
from reviewcore.contract.events import DeleteReview, DeleteUser, Review
from reviewcore.monitoring.progress import Written
from streams.writer import Writer
from tests.features.feast.test_feast import client_of, online_features, references
from tests.streams.test_admin import Shop, registered  # noqa: F401
from tests.support.outgoing import step_until
from tests.support.service import Deployment

DAY = 86_400.0
IDS = {"user": [f"u{n}" for n in range(5)], "item": [f"i{n}" for n in range(4)]}


def served(client, side, ids, group="profile"):
    found = online_features(client, side, ids, group)
    return list(zip(*(found[name] for name in View(side, group).features), strict=True))


def joined(client, side, ids, times, group="profile"):
    moments = pd.to_datetime([round(moment * 1e6) for moment in times], unit="us", utc=True)
    asked = pd.DataFrame({"n": range(len(ids)), side: ids, "event_timestamp": moments})
    table = client.get_historical_features(asked, references(side, group)).to_arrow()
    return pl.from_arrow(table).sort("n").select(View(side, group).features).rows()


def random_events(rng, moment):
    """Reviews, edits, repeats and deletions, several of which share a time."""
    for _ in range(4):
        user, item, when = rng.choice(IDS["user"]), rng.choice(IDS["item"]), moment()
        if rng.random() < 0.25:
            yield DeleteReview(user, item, when)
        else:
            yield Review(user, item, rng.choice([1.0, 4.5]), "", rng.choice(["", "Lovely."]), when)


def assert_joins_give(client, snapshots):
    for side, ids in IDS.items():
        times = [moment for moment, _ in snapshots for _ in ids]
        expected = [row for _, rows in snapshots for row in rows[side]]
        assert joined(client, side, ids * len(snapshots), times) == expected


def test_a_join_between_events_gives_what_was_served_in_a_backfill_and_live(tmp_path):
    rng, snapshots = random.Random(5), []
    with Shop(tmp_path / "data [1]") as shop:
        client = client_of(shop.settings)

        def step(events, moment=None):
            shop.learn(events)
            snapshots.append((moment or time.time(), {side: served(client, side, IDS[side]) for side in IDS}))

        for day in range(1, 9):
            step(random_events(rng, lambda day=day: day * DAY), day * DAY + 3600)
        step([Review(user, item, 3.0) for user in IDS["user"] for item in IDS["item"][1:]])
        step([Review("u0", "i1", 2.0), Review("u1", "i0", 2.0)])
        step([Review("u2", "i0", 5.0, time=9 * DAY), Review("u3", "i0", 1.5, time=time.time() - 60)])  # late
        for _ in range(4):
            step(random_events(rng, lambda: None))
        step([DeleteReview("u4", item) for item in IDS["item"]])
        assert_joins_give(client, snapshots)

        # The same comes of the archive alone.
        shutil.rmtree(shop.settings.data_dir / FOLDER)
        with closing(Writer(shop.settings, shop.log, shop.store)) as writer:
            writer.step()
            step_until(writer, lambda: Written.read(shop.store).offline_ready)
        assert_joins_give(client, snapshots)

        step([DeleteUser("u1")])
        for _, rows in snapshots:
            rows["user"][1] = (None,) * 5
        assert_joins_give(client, snapshots)
        assert (
            "u1"
            not in pl.read_parquet(
                list((shop.settings.data_dir / FOLDER / "user_profile").iterdir()), glob=False
            )["user"]
        )


def test_a_join_at_a_reviews_own_time_counts_neither_it_nor_a_later_one(tmp_path):
    with Shop(tmp_path) as shop:
        shop.learn([Review("ann", "a", 1.0, time=DAY), Review("ann", "b", 2.0, time=2 * DAY)])
        shop.learn([Review("ann", "c", 3.0, time=2 * DAY), Review("ann", "d", 4.0, time=4 * DAY)])
        shop.learn([Review("ann", "e", 5.0, time=3 * DAY)])  # out of order
        shop.learn([Review("ann", "a", 5.0, time=5 * DAY), Review("ann", "b", 2.0, time=6 * DAY)])  # again
        rows = joined(client_of(shop.settings), "user", ["ann"] * 8, [day * DAY for day in range(8)])
    expected = [(None, None), (0, None), (1, 1), (3, 2), (3, 2), (4, 3.5), (4, 4.25), (5, 3.8)]
    assert [row[:2] for row in rows] == expected


@pytest.mark.parametrize("mode", ["sqlite", "redis"])
def test_feasts_own_commands_change_no_profile(request, tmp_path, deployment, mode):
    servers = {"kafka": "kafka", "redis": "redis_url"} if mode == "redis" else {}
    with Shop(
        tmp_path,
        name=deployment,
        **{k: request.getfixturevalue(v) for k, v in servers.items()},
        pipeline={"partitions": 1},
    ) as shop:
        shop.learn([Review(user, f"i{n}", 1.0 + n, time=n * DAY) for user in IDS["user"] for n in (1, 2)])
        shop.learn([DeleteReview("u0", "i1", 3 * DAY), DeleteReview("u0", "i2", 3 * DAY), DeleteUser("u1")])
        client = client_of(shop.settings)
        before = {side: served(client, side, IDS[side]) for side in IDS}
        assert [row[0] for row in before["user"]] == [None, None, 2, 2, 2]

        # Without Torch, which Feast takes long to import.
        start = "import sys; sys.modules['torch'] = None; from feast.cli.cli import cli; cli()"
        subprocess.run([sys.executable, "-c", start, "apply"], cwd=tmp_path, check=True)
        client = feast.FeatureStore(repo_path=str(tmp_path))
        for end in (DAY, 1.5 * DAY, time.time()):
            client.materialize(*(pd.Timestamp(moment, unit="s", tz="UTC").round("s") for moment in (0, end)))
            assert {side: served(client, side, IDS[side]) for side in IDS} == before

        shop.learn([Review("u2", "i0", 5.0, time=4 * DAY)])
        definitions.apply(str(tmp_path), deployment)
        assert (
            served(client, "user", ["u2"]) == joined(client, "user", ["u2"], [5 * DAY]) != before["user"][2:3]
        )


def test_a_folder_of_the_first_release_gets_its_history_with_no_command(tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "upgrade" / "format-1.tar.xz") as bundle:
        bundle.extractall(tmp_path, filter="data")
    (tmp_path / "embedded").rename(tmp_path / "data")
    with Deployment(tmp_path) as shop:
        shop.up().settle()
        client = feast.FeatureStore(repo_path=str(tmp_path / "data"))
        for side in IDS:
            ids = Archive(tmp_path / "data").scan().collect()[side].drop_nulls().unique().to_list()
            assert joined(client, side, ids, [time.time()] * len(ids)) == served(client, side, ids)
    assert (tmp_path / "data" / "reviewstream_views.py").exists()
