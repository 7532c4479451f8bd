"""Restoring an older backup must not bring an erased user back."""

import shutil
import time
from contextlib import closing

import pytest

from features.feast.profiles import ProfileReader
from reviewcore.contract.events import DeleteUser, Review
from reviewcore.log.erasure import admin_message
from reviewcore.log.sending import send_events
from streams.admin.backup import backup, restore
from tests.streams.test_admin import MARKER, Shop, registered  # noqa: F401
from tests.support.stored import files_holding


def review(user, text="Fine."):
    return Review(user, "amp", 4.0, "", text, 1000.0)


def counts(settings, *users):
    with closing(ProfileReader(settings)) as reader:
        found = [reader.read("item", "amp", []), *(reader.read("user", user, []) for user in users)]
    return [profile and profile.reviews for profile in found]


@pytest.mark.parametrize(
    "evidence", ["state", "log", "old folder", "archive aside", "newer backup", "named folder", "none"]
)
def test_a_later_erasure_carries_over(tmp_path, evidence):
    old, saved, new = tmp_path / "a" / "data", tmp_path / "b" / "monday", tmp_path / "c" / "data"
    with Shop(old) as shop:
        shop.learn([review("ann", MARKER), review("bob")])
        backup(shop.settings, saved)
        send_events(shop.log, [DeleteUser("ann")])
        if evidence != "log":
            shop.learn()
        if evidence == "newer backup":
            backup(shop.settings, saved.with_name("tuesday"))
    new.mkdir(parents=True)
    kept = {"state": "state.sqlite", "log": "log.sqlite", "archive aside": "archive"}.get(evidence)
    if kept:
        (old / kept).rename(new / kept.replace("archive", "archive.old"))
    named = [old.rename(tmp_path / "far")] if evidence == "named folder" else []
    if evidence != "old folder":
        shutil.rmtree(old, ignore_errors=True)
    with Shop(new.with_name("another service")) as other:
        other.learn([DeleteUser("bob")])

    with Shop(new) as shop:
        erased = restore(shop.settings, saved, replace=True, erasures_from=named).erased
        if evidence == "none":
            assert (erased, counts(shop.settings, "ann", "bob")) == (0, [2, 1, 1])
            return
        assert (erased, counts(shop.settings, "ann", "bob")) == (1, [1, None, 1])
        assert files_holding(shop.archive.folder, MARKER) == []
        assert shop.archive.missed() == 0
        assert counts(shop.learn([review("ann")]).settings, "ann") == [1, None]


def test_a_lifted_erasure_stays_lifted_and_is_not_applied_twice(tmp_path):
    with Shop(tmp_path / "old") as shop:
        shop.learn([review("ann", MARKER)])
        backup(shop.settings, tmp_path / "monday")
        learner = shop.learn([DeleteUser("ann")]).learner()
        learner.apply([admin_message(DeleteUser("ann", time.time()))])
        learner.commit("analysed", learner.head.checkpoint.offset)
        shop.learn([review("ann")])
        backup(shop.settings, tmp_path / "tuesday")
    with Shop(tmp_path / "first") as first, Shop(tmp_path / "second") as second:
        assert restore(first.settings, tmp_path / "monday").erased == 1
        assert counts(first.settings, "ann") == [None, None]
        assert counts(first.learn([review("ann")]).settings, "ann") == [1, 1]
        assert restore(second.settings, tmp_path / "tuesday").erased == 0
        assert counts(second.settings, "ann") == [1, 1]
