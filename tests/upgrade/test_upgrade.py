"""Today's release opens what each earlier one stored. make_fixtures.py says what the fixtures hold."""

import base64
import itertools
import json
import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from deploy.services import Redis
from reviewcore.archive import Archive
from reviewcore.errors import Unavailable
from reviewcore.settings import Settings
from reviewcore.store.sqlite import SqliteStore
from streams.recovery import recover
from tests.support.service import Deployment, state_of, wait_until
from tests.support.services import required
from tests.upgrade.make_fixtures import ERASED
from trainers.online.learner import Learner
from trainers.scoring.recommender import Recommender

FIXTURES = sorted(Path(__file__).parent.glob("format-*.tar.xz"))
KEEP_REJECTS = {"pipeline": {"reject_days": 100_000}}  # the fixtures only get older


@pytest.fixture(scope="module", params=FIXTURES, ids=lambda path: path.name)
def stored(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("stored")
    with tarfile.open(request.param) as bundle:
        bundle.extractall(folder, filter="data")
    return folder


def assert_answers_as_before(shop, service, stored, name):
    expected = json.loads((stored / "expected.json").read_text())[name]
    assert service.settle() == expected["stats"]
    for side, profiles in expected["profiles"].items():
        assert {id_: service.get("/v1/profile", **{side: id_}) for id_ in profiles} == profiles

    found = [
        service.get("/v1/predict", user=old["user"], item=old["item"]) for old in expected["predictions"]
    ]
    gaps = np.abs(
        [new["expected"] - old["expected"] for new, old in zip(found, expected["predictions"], strict=True)]
    )
    assert gaps.mean() < 0.02 and gaps.max() < 0.1
    if name != "backup":  # which holds no tower's activation
        assert {answer["model_version"] for answer in found} == {"online+ranm.1"}
    shared = [
        len(set(items) & {listed["item"] for listed in service.get("/v1/recommend", user=user)["items"]})
        for user, items in expected["lists"].items()
    ]
    assert np.mean(shared) >= 7

    rejects = service.get("/v1/admin/rejects")
    assert [reject["field"] for reject in rejects] == ["event", "rating"]
    assert [event["type"] for event in service.get("/v1/admin/export", user=ERASED)] == ["delete_user"]
    with shop.log() as log:
        again = [{"user": user, "item": "new", "rating": 5} for user in (ERASED, "pardoned")]
        log.append("reviews", [(0, json.dumps(again).encode())])
    stats = service.settle()
    assert (stats["reviews"], stats["rejected"]) == tuple(
        expected["stats"][n] + 1 for n in ("reviews", "rejected")
    )
    assert service.get("/v1/status")["problems"] == []


def test_an_embedded_folder(stored, tmp_path):
    with Deployment(tmp_path, **KEEP_REJECTS) as shop:
        shutil.copytree(stored / "embedded", shop.settings.data_dir)
        service = shop.up()
        assert service.logged("upgrading the stored state") and service.logged("upgraded the stored state")
        assert_answers_as_before(shop, service, stored, "embedded")


def test_a_backup(stored, tmp_path):
    with Deployment(tmp_path, **KEEP_REJECTS) as shop:
        shop.command("restore", stored / "backup")
        assert_answers_as_before(shop, shop.up(), stored, "backup")


def test_a_redis_dump_with_its_folder(stored, tmp_path, own_kafka):
    server = Redis(tmp_path / "redis")
    prepare = server.prepare
    server.prepare = lambda: [*prepare(), "--appendonly", "no"]  # or it would not load the dump
    server.folder.mkdir(exist_ok=True)
    shutil.copy(stored / "redis" / "dump.rdb", server.folder)
    with required(), server, Deployment(tmp_path, own_kafka().address, server.url, **KEEP_REJECTS) as shop:
        shutil.copytree(stored / "redis" / "data", shop.settings.data_dir)
        with shop.log() as log:
            unread = json.loads((stored / "redis" / "analysed.json").read_text())
            log.append("analysed", [(0, base64.b64decode(message)) for message in unread])
        service = shop.up()
        wait_until(lambda: service.logged("upgraded the stored state"), "the upgrade")
        assert_answers_as_before(shop, service, stored, "redis")


class Killed(Exception):
    pass


def upgraded(folder, commits=None):
    """With `commits`, every learner is killed once it has made that many."""
    settings = Settings(data_dir=folder)
    with closing(SqliteStore(folder / "state.sqlite", durable=False)) as store:
        commit, server = store.commit, Recommender(store, settings)
        while True:
            made = itertools.count(1)

            def dying(lease, changes, made=made):
                lease = commit(lease, changes)
                if next(made) == commits:
                    raise Killed
                return lease

            store.commit, learner = dying, Learner(store, settings)
            learner.claim()
            if not learner.needs_upgrade:
                return state_of(store)
            with pytest.raises(Unavailable, match="upgrade"):
                server.predict([("u", "i")])
            try:
                recover(learner, store, settings)
            except Killed:
                continue


def test_a_kill_after_any_commit_changes_nothing(stored, tmp_path, monkeypatch):
    monkeypatch.setattr("reviewcore.archive.ROW_GROUP", 400)
    monkeypatch.setattr("trainers.online.upgrade._DELETED_AT_ONCE", 500)
    whole, killed = (shutil.copytree(stored / "embedded", tmp_path / name) for name in ("whole", "killed"))
    assert upgraded(killed, commits=1) == upgraded(whole)


def test_a_state_whose_events_are_not_all_at_hand_is_left_as_it_is(stored, tmp_path):
    folder = shutil.copytree(stored / "embedded", tmp_path / "data")
    shutil.rmtree(Archive(folder).folder)
    with closing(SqliteStore(folder / "state.sqlite")) as store:
        before = state_of(store)
        with pytest.raises(Unavailable, match="the archive lacks"):
            upgraded(folder)
        assert state_of(store) == before
