"""Rebuild, recovery, backup and resending, with the real learner and writer in this process."""

import json
import shutil
import threading
from contextlib import ExitStack, closing

import msgspec
import pytest

from features.feast.profiles import ProfileReader
from features.feast.repo import Registration
from features.text.model import TextModel
from reviewcore.archive import Archive
from reviewcore.archive.segments import DamagedArchive
from reviewcore.backends import holding_data_dir, open_log, open_store
from reviewcore.contract.events import DeleteReview, DeleteUser, Review, Seen
from reviewcore.errors import BadInput, NewerFormat, ReviewstreamError
from reviewcore.log import source_of
from reviewcore.log.sending import send_events
from reviewcore.monitoring.progress import Heartbeat
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.state.keys import HEAD, JOURNAL_KEY
from streams.admin import checks
from streams.admin.backup import backup, restore
from streams.admin.rebuild import rebuild
from streams.admin.rejects import kept_notices, read_notices, resend
from streams.generator.stream import generate
from streams.recovery import recover
from streams.workers.forwarding import forward
from streams.writer import Writer
from tests.support.outgoing import step_until
from tests.support.stored import files_holding
from trainers.online.learner import Learner

MARKER = "purple walrus"


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    monkeypatch.setattr(Registration, "done", lambda _: True)


@pytest.fixture(scope="module")
def events():
    generated = [event for batch in generate(600, seed=1) for event in batch]
    last = generated[-1]
    return [
        *generated,
        Seen("buyer", last.item, last.time),
        Review(last.user, last.item, 1.0, "", "It broke after all.", last.time + 1),
        DeleteReview(generated[-2].user, generated[-2].item, last.time + 2),
    ]


class Shop(ExitStack):
    """An embedded deployment that moves only when told to."""

    def __init__(self, folder, **tables):
        super().__init__()
        self.settings, self.archive = Settings(data_dir=folder, **tables), Archive(folder)
        self.log = self.enter_context(closing(open_log(self.settings)))
        self.store = self.enter_context(closing(open_store(self.settings)))
        self.text = TextModel.initial(self.settings.text)

    def learner(self):
        learner = Learner(self.store, self.settings)
        learner.claim()
        return learner

    def learn(self, events=(), write=True, skipped=0):
        send_events(self.log, events)
        learner, source = self.learner(), source_of(self.log.identity("reviews"), 0)
        learner.head.checkpoint.sequence += skipped
        start = learner.head.checkpoint.sources.get(source, (0, 0))
        learner.apply(forward(source, start, self.log.read("reviews", 0, start[0], 1000), self.text))
        learner.commit("analysed", learner.head.checkpoint.offset + 1)
        if write:
            with closing(Writer(self.settings, self.log, self.store)) as writer:
                step_until(writer, lambda: not self.store.outbox_length())
        return self

    def state(self):
        return {(key, field): value for key, field, value in self.store.cells() if key != JOURNAL_KEY}

    def profiles(self, events):
        reviews = [event for event in events if isinstance(event, Review)]
        with closing(ProfileReader(self.settings)) as reader:
            return [(reader.read("user", r.user, []), reader.read("item", r.item, [])) for r in reviews]


@pytest.fixture
def shop(tmp_path):
    with Shop(tmp_path / "data") as shop:
        yield shop


def test_a_rebuild_gives_the_same_state_and_loses_nothing_from_the_outbox(shop, events):
    shop.log.append("reviews", [(0, b"not JSON")])
    before = shop.learn(events[:400]).learn(events[400:], write=False).state()
    head = rebuild(shop.settings)
    assert shop.state() == before
    assert (head.checkpoint, head.checkpoint.rejected) == (shop.archive.checkpoint(), {"event": 1})
    assert len(shop.archive.rejects(9)) == 1
    with Shop(shop.settings.data_dir.parent / "calm") as calm:
        assert shop.profiles(events) == calm.learn(events).profiles(events)


def test_a_rebuild_after_an_erasure_equals_a_run_without_the_user(shop, events, tmp_path):
    reviews = [event for event in events if isinstance(event, Review)]
    theirs = [Review("ann", r.item, 1.0, "", f"Awful {MARKER}.", r.time) for r in reviews[::50]]
    theirs.append(Review("ann", "only hers", 5.0, "", MARKER, reviews[0].time))
    erasure = DeleteUser("ann", reviews[-1].time)
    shop.learn([*events[:300], *theirs, *events[300:]]).learn([erasure]).learn(theirs)
    rebuild(shop.settings)
    with Shop(tmp_path / "without") as without:
        without.learn(events[:300]).learn([*events[300:], erasure], skipped=len(theirs))  # the same sequences
        assert {**shop.state(), HEAD: None} == {**without.state(), HEAD: None}
        assert shop.profiles(events + theirs) == without.profiles(events + theirs)
    assert files_holding(shop.archive.folder, MARKER) == []


def test_a_recovery_minds_the_outbox_and_resumes_where_it_was_cut_short(tmp_path, events, monkeypatch):
    monkeypatch.setattr("reviewcore.archive.ROW_GROUP", 100)
    with Shop(tmp_path, pipeline={"outbox": 150}) as shop:
        before = shop.learn(events).state()
        shop.store.clear()
        ticks = iter(range(8))
        with pytest.raises(StopIteration):
            recover(shop.learner(), shop.store, shop.settings, lambda: next(ticks))
        assert Head.read(shop.store).checkpoint.sequence == 200
        with closing(Writer(shop.settings, shop.log, shop.store)) as writer:
            assert recover(shop.learner(), shop.store, shop.settings, writer.step)
        assert shop.state() == before
        assert not recover(shop.learner(), shop.store, shop.settings)


def test_a_rebuild_refuses_an_archive_that_lacks_events(shop, events):
    shop.learn(events[:400])
    shutil.rmtree(shop.archive.folder)
    before = shop.learn(events[400:]).state()
    with pytest.raises(BadInput, match="lacks 400 events"):
        rebuild(shop.settings)
    assert shop.state() == before
    assert rebuild(shop.settings, force=True).reviews < 400


def test_a_rebuild_clears_nothing_if_a_segment_is_damaged(shop, events):
    before = shop.learn(events).state()
    [segment] = shop.archive.events_folder.iterdir()
    content = bytearray(segment.read_bytes())
    content[4:2000] = bytes(1996)
    segment.write_bytes(content)
    with pytest.raises(DamagedArchive, match=segment.name):
        rebuild(shop.settings)
    assert shop.state() == before


def test_a_rebuild_refuses_a_running_service_a_wrong_folder_and_a_wrong_mode(shop, events, tmp_path):
    shop.learn(events[:9])
    with holding_data_dir(shop.settings), pytest.raises(ReviewstreamError, match="in use"):
        rebuild(shop.settings)
    with pytest.raises(BadInput, match="holds no archive"):
        rebuild(Settings(data_dir=tmp_path / "typo"))
    assert not (tmp_path / "typo").exists()
    (shop.settings.data_dir / "feature_store.yaml").write_text("online_store:\n  type: redis")
    with pytest.raises(BadInput, match="give --kafka and --redis"):
        rebuild(shop.settings)


def test_a_learner_counts_as_running_only_while_its_heart_beats(shop, monkeypatch):
    heartbeat = Heartbeat(shop.store, "learner")
    heartbeat.beat()
    threading.Timer(1.1, heartbeat.beat).start()
    assert checks.learner_runs(shop.store)
    monkeypatch.setattr(checks, "SILENT_SECONDS", 0.2)
    assert not checks.learner_runs(shop.store)


def test_a_backup_holds_the_outbox_and_no_erased_user(shop, events, tmp_path):
    shop.learn([*events[:400], Review("ann", "amp", 5.0, "", MARKER, 1.0)])
    shop.learn([*events[400:], DeleteUser("ann", 2.0)], write=False)
    shop.text.publish(Registry(shop.settings.data_dir), {})
    assert backup(shop.settings, tmp_path / "backup") == Head.read(shop.store).checkpoint
    assert files_holding(tmp_path / "backup", MARKER) == []
    with Shop(tmp_path / "new") as new:
        restore(new.settings, tmp_path / "backup")
        rebuild(shop.settings)
        assert new.state() == shop.state()
        assert new.profiles(events) == shop.profiles(events)
    assert len(list((tmp_path / "new" / "models").rglob("*.safetensors"))) == 1


def test_a_backup_waits_for_a_service_that_has_only_just_started(shop, events, tmp_path):
    send_events(shop.log, events[:50])
    learner = threading.Timer(0.3, shop.learn, kwargs={"write": False})
    learner.start()
    with holding_data_dir(shop.settings):
        assert backup(shop.settings, tmp_path / "backup").sequence == 50
    learner.join()


def test_backup_and_restore_overwrite_nothing(shop, events, tmp_path):
    before, saved = shop.learn(events[:50]).state(), tmp_path / "backup"
    backup(shop.settings, saved)
    with pytest.raises(BadInput, match="not empty"):
        backup(shop.settings, saved)
    with pytest.raises(BadInput, match="holds events"):
        restore(shop.settings, saved)
    with pytest.raises(BadInput, match="not a finished backup"):
        restore(shop.settings, shop.settings.data_dir)
    shutil.rmtree(shop.archive.folder)
    with pytest.raises(BadInput, match="--replace"):
        restore(shop.settings, saved)
    restore(shop.settings, saved, replace=True)
    assert shop.state() == before

    send_events(shop.log, events[50:60])
    with pytest.raises(BadInput, match="not learned yet"):
        backup(shop.settings, tmp_path / "short")
    (saved / "backup.json").write_text('{"format": 2}')
    with pytest.raises(NewerFormat):
        restore(Settings(data_dir=tmp_path / "new"), saved)
    assert not (tmp_path / "new").exists()


def test_corrected_rejects_are_learned_once_at_their_first_time(shop):
    bad = [{"user": "ann", "item": "amp", "rating": 9}, {"user": "bob", "item": "amp", "rating": 0}]
    shop.log.append("reviews", [(0, json.dumps(bad).encode()), (0, b"\xff")])
    shop.learn()
    unchanged = resend(shop.log, kept_notices(shop.archive, None))
    assert (unchanged.sent, [number for number, _ in unchanged.problems]) == (0, [1, 2, 3])
    with pytest.raises(BadInput, match="number 4"):
        resend(shop.log, kept_notices(shop.archive, [4]))

    ann, bob = map(msgspec.to_builtins, kept_notices(shop.archive, [1, 2]))
    ann["original"], bob["original"] = ann["original"].replace("9", "5"), {**bad[1], "rating": 1}
    saved = f"\ufeff{json.dumps(ann)}\r\n\r\n{json.dumps(bob, indent=2)}\r\n".encode()
    for _ in range(2):
        assert resend(shop.log, read_notices(saved)).sent == 2
        shop.learn()
    rows = shop.archive.scan().select("user", "rating", "time").collect().rows()
    assert rows == [("ann", 5, ann["logged"]), ("bob", 1, bob["logged"])]
    with pytest.raises(BadInput, match="as `rejects list` prints"):
        read_notices(b"user,item")
