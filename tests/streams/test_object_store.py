"""The writer, backup and restore, and the record of served lists, with the archive in a real bucket."""

import threading
from contextlib import suppress

import numpy as np
import pytest

from features.text.model import LatestTextModel, TextModel
from reviewcore.archive import Archive
from reviewcore.archive.segments import DamagedArchive
from reviewcore.backends import open_folder, open_storage
from reviewcore.contract.events import DeleteUser
from reviewcore.errors import BadInput, Unavailable
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.storage.bucket import Bucket
from streams import late_writes
from streams.admin.backup import backup, restore
from streams.admin.rebuild import rebuild
from tests.streams.test_admin import MARKER, Shop, registered  # noqa: F401
from tests.streams.test_restore_erasures import counts, review
from tests.streams.test_writer import Rig
from tests.support import outgoing
from tests.support.api import scrape, server_alone
from tests.support.service import wait_until
from tests.support.stored import objects_holding


def elsewhere(in_bucket, prefix):
    return in_bucket | {"storage": f"{in_bucket['storage']}/{prefix}"}


def failing(monkeypatch, is_hit):
    call = Bucket.call

    def flaky(self, operation, **arguments):
        if is_hit(operation, arguments.get("Key", "")):
            raise Unavailable("cannot use the bucket: it does not answer")
        return call(self, operation, **arguments)

    monkeypatch.setattr(Bucket, "call", flaky)


def test_a_backup_in_a_bucket_restores_without_a_user_who_was_erased_since(tmp_path, in_bucket):
    saved = f"{in_bucket['storage']}/backups/monday"
    with Shop(tmp_path / "a" / "old", **elsewhere(in_bucket, "old")) as shop:
        shop.learn([review("ann", MARKER), review("bob")]).learn([review("cy")], write=False)
        Registry(open_storage(shop.settings)).publish("ranm", {"w": np.ones(3)}, {})
        assert backup(shop.settings, saved).sequence == 3
        with pytest.raises(BadInput, match="not empty"):
            backup(shop.settings, saved)
        shop.learn([DeleteUser("ann")])
        assert objects_holding(open_storage(shop.settings), MARKER) == []
        with pytest.raises(BadInput, match="new --storage"):
            restore(shop.settings, saved)
        assert not (shop.settings.data_dir / "archive").exists()

    for name, tables in (("bucket", elsewhere(in_bucket, "new")), ("disk", {"s3": in_bucket["s3"]})):
        with Shop(tmp_path / "b" / name, **tables) as shop:
            storage = open_storage(shop.settings)
            assert restore(shop.settings, saved).erased == 1
            assert counts(shop.settings, "ann", "bob", "cy") == [2, None, 1, 1]
            assert (Registry(storage).versions("ranm"), objects_holding(storage / "archive", MARKER)) == (
                [1],
                [],
            )
            assert rebuild(shop.settings).reviews == 2
    assert objects_holding(open_folder(saved, shop.settings), MARKER)


def test_a_restore_that_is_cut_short_leaves_no_archive_to_use_and_can_be_run_again(
    tmp_path, in_bucket, monkeypatch
):
    with Shop(tmp_path / "old") as shop:
        backup(shop.learn([review("ann")]).learn([review("bob")]).settings, tmp_path / "saved")
    with Shop(tmp_path / "new", **in_bucket) as shop:
        with pytest.raises(BadInput, match="holds no archive"):
            rebuild(shop.settings)
        with monkeypatch.context() as patch, pytest.raises(Unavailable):
            failing(
                patch,
                lambda operation, key: (
                    operation == "put_object" and key.endswith("events/000000000001.parquet")
                ),
            )
            restore(shop.settings, tmp_path / "saved")
        with pytest.raises(DamagedArchive):
            Archive(open_storage(shop.settings)).scan()
        assert restore(shop.settings, tmp_path / "saved").head.reviews == 2


def test_a_writer_that_lost_its_lease_stands_by_and_later_goes_on_from_the_other(
    tmp_path, in_bucket, redis_url, deployment
):
    settings = Settings(data_dir=tmp_path, name=deployment, redis=redis_url, **in_bucket)
    with Rig(settings) as rig:
        storage, first, second = open_storage(settings), rig.writer(), rig.writer()
        rig.send(outgoing.review("ann"))
        rig.drain(first)
        assert not second.step() and second.standby
        storage.delete("writer.lock")  # as when it has run out
        rig.send(outgoing.review("bob"))
        # The first may still have had a chore on its way.
        outgoing.step_until(second, lambda: not rig.store.outbox_length(), despite=Unavailable)
        rig.send(outgoing.review("cy"))

        def stands_by():
            with suppress(Unavailable):
                first.step()
            return first.standby

        wait_until(stands_by, "the first writer to notice")
        second.close()
        outgoing.step_until(first, lambda: not rig.store.outbox_length(), despite=Unavailable)
        assert Archive(storage).scan().collect()["user"].to_list() == ["ann", "bob", "cy"]
        assert [rig.reviews(user) for user in ("ann", "bob", "cy")] == [1, 1, 1]


def test_profiles_that_a_paused_writer_puts_too_late_are_put_right(
    tmp_path, in_bucket, redis_url, deployment, monkeypatch
):
    settings = Settings(data_dir=tmp_path, name=deployment, redis=redis_url, **in_bucket)
    with Rig(settings) as rig:
        paused, other, expected = rig.writer(), rig.writer(), []
        put = paused._online.put

        def profiles():
            return [
                rig.reader.read(*each, list("abc"))
                for each in (("user", "ann"), ("user", "bob"), ("item", "amp"))
            ]

        def late(view, ids, rows):
            if view.name == "user_profile":
                open_storage(settings).delete("writer.lock")  # as when it has run out
                rig.send(outgoing.review("ann", "mic"), DeleteUser("bob", 9.0))
                rig.drain(other)
                expected.extend(profiles())
                paused._archive.lock._trusted_until = 0
            put(view, ids, rows)

        monkeypatch.setattr(paused._online, "put", late)
        rig.send(outgoing.review("ann"), outgoing.review("bob"))
        assert not paused.step() and paused.standby
        assert (rig.reviews("ann"), rig.reviews("bob"), expected[0].reviews, expected[1]) == (1, 1, 2, None)
        outgoing.step_until(other, lambda: not late_writes.reported(rig.store.notes()))
        assert profiles() == expected


def test_a_server_answers_through_an_outage_names_it_and_keeps_its_lists(tmp_path, in_bucket, monkeypatch):
    incoming = open_storage(Settings(**in_bucket)) / "archive" / "served" / "incoming"
    with server_alone(tmp_path, **in_bucket) as http:
        with monkeypatch.context() as patch:
            failing(patch, lambda *_: True)
            assert all(http.get("/v1/recommend").json()["request"] for _ in range(3))
            wait_until(lambda: scrape(http)["backend_up", "storage"] == 0, "the metric")
            assert sum("does not answer" in each for each in http.get("/v1/status").json()["problems"]) == 1
            statuses = [http.get(path).status_code for path in ("/v1/recent", "/v1/outcomes", "/readyz")]
            assert statuses == [503, 503, 200]
        wait_until(lambda: scrape(http)["backend_up", "storage"] == 1, "the metric")
        wait_until(lambda: sum(int(name[:-6].split("-")[-1]) for name in incoming.files()) == 3, "the lists")
        assert scrape(http)[("lists_dropped_total",)] == 0


def test_a_new_text_model_is_taken_up_without_the_caller_asking_the_bucket(in_bucket, monkeypatch):
    settings, askers = Settings(**in_bucket), set()
    registry = Registry(open_storage(settings))
    latest = LatestTextModel(registry, settings.text)
    assert latest.get().version == 0
    TextModel.initial(settings.text).publish(registry, {})
    failing(monkeypatch, lambda *_: askers.add(threading.current_thread()))
    wait_until(lambda: latest.get().version == 1 and askers, "the new version")
    assert threading.current_thread() not in askers
