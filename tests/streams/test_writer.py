import base64
import json
import shutil
import threading
from contextlib import ExitStack, closing, suppress

import pytest
import redis
from structlog.testing import capture_logs

from features.feast.profiles import ProfileReader
from features.feast.repo import Registration
from reviewcore.archive import Archive
from reviewcore.backends import open_log, open_store
from reviewcore.contract.events import DeleteUser
from reviewcore.errors import Unavailable
from reviewcore.log.sqlite import SqliteLog
from reviewcore.monitoring.progress import Written
from reviewcore.settings import Settings
from streams import archiver
from streams import writer as writing
from streams.writer import Writer
from tests.support.outgoing import Entries, commit, review, step_until
from tests.support.stored import files_holding


class Rig(ExitStack):
    def __init__(self, settings):
        super().__init__()
        self.settings, self.entry, self.archive = settings, Entries(), Archive(settings.data_dir)
        self.store = self.enter_context(closing(open_store(settings)))
        log = open_log(settings) if settings.kafka else SqliteLog(settings.data_dir / "log.sqlite")
        self.log = self.enter_context(closing(log))
        self.reader = self.enter_context(closing(ProfileReader(settings)))

    def writer(self):
        return self.enter_context(closing(Writer(self.settings, self.log, self.store)))

    def send(self, *events):
        commit(self.store, self.entry(*events))

    def drain(self, writer):
        step_until(writer, lambda: not self.store.outbox_length())

    def reviews(self, user):
        profile = self.reader.read("user", user, [])
        return profile and profile.reviews

    def archived(self):
        return self.archive.scan().collect()["user"].to_list()

    def notices(self):
        return [json.loads(message.value) for message in self.log.read("rejected", 0, 0, 100)]


@pytest.fixture
def registered(monkeypatch):
    """Spares the seconds that Feast takes to apply its definitions."""
    monkeypatch.setattr(Registration, "done", lambda _: True)


@pytest.fixture(params=["sqlite", "redis"])
def rig(request, tmp_path, deployment, registered):
    url = request.getfixturevalue("redis_url") if request.param == "redis" else None
    with Rig(Settings(data_dir=tmp_path, name=deployment, redis=url)) as rig:
        yield rig


def test_feast_comes_first_and_only_what_is_archived_is_trimmed(rig, monkeypatch):
    monkeypatch.setattr(writing, "PAUSE_SECONDS", 60)
    monkeypatch.setattr(writing, "LONGEST_WAIT_SECONDS", 60)
    writer = rig.writer()
    rig.send(review("ann"))
    rig.send(review("ann", "mic"))
    step_until(writer, lambda: Written.read(rig.store).published == 2)
    assert (rig.reviews("ann"), rig.store.outbox_length(), rig.archived()) == (2, 2, [])
    monkeypatch.undo()
    monkeypatch.setattr(Registration, "done", lambda _: True)
    rig.drain(writer)
    assert (Written.read(rig.store), rig.archived()) == (Written(2, 2, True), ["ann", "ann"])


def test_the_outbox_empties_only_once_feast_is_applied_which_is_not_done_twice(tmp_path):
    with Rig(Settings(data_dir=tmp_path)) as rig:
        writer = rig.writer()
        rig.send(review("ann"))
        rig.drain(writer)
        applied = (tmp_path / "feast" / "registry.db").stat().st_mtime_ns
        assert rig.reviews("ann") == 1
        writer.close()
        rig.send(review("bob"))
        rig.drain(rig.writer())
    assert (tmp_path / "feast" / "registry.db").stat().st_mtime_ns == applied
    shutil.copytree(tmp_path / "feast", tmp_path / "moved" / "feast")
    with closing(Registration(Settings(data_dir=tmp_path / "moved"))) as moved:
        assert not moved.done()


def test_a_second_writer_stands_by_and_takes_over(rig):
    first, second = rig.writer(), rig.writer()
    rig.send(review("ann"))
    assert first.step()
    rig.send(review("bob"))
    assert not second.step()
    assert (first.standby, second.standby, rig.reviews("bob")) == (False, True, None)
    first.close()
    rig.drain(second)
    assert (rig.reviews("bob"), rig.archived()) == (1, ["ann", "bob"])


def test_rejects_reach_their_topic_once_with_position_and_bytes(rig):
    entry = rig.entry(review("ann"), "naïve".encode(), b"\xff\x00")
    for _ in range(2):
        commit(rig.store, entry)
        with closing(rig.writer()) as writer:
            rig.drain(writer)
    text, binary = rig.notices()
    assert [text[name] for name in ("reason", "partition", "offset", "original")] == ["is bad", 0, 1, "naïve"]
    assert base64.b64decode(binary["original_base64"]) == b"\xff\x00"


def test_an_erased_user_leaves_feast_at_once_and_then_every_file(rig):
    writer = rig.writer()
    rig.send(review("ann", text="purple walrus"), review("bob"))
    rig.drain(writer)
    rig.send(DeleteUser("ann", 1.0))
    writer.step()
    assert rig.reviews("ann") is None
    rig.drain(writer)
    assert rig.archived() == ["bob", "ann"]
    assert files_holding(rig.archive.folder, "purple walrus") == []
    assert files_holding(rig.settings.data_dir / "feast", "\x03\0\0\0ann") == []


def test_a_trickle_does_not_leave_a_heap_of_files(rig, monkeypatch):
    monkeypatch.setattr(writing, "PAUSE_SECONDS", 0)
    writer = rig.writer()
    for n in range(20):
        rig.send(review(f"u{n}"))
        rig.drain(writer)
    step_until(writer, lambda: len(list(rig.archive.events_folder.iterdir())) < 8, seconds=20)
    assert rig.archived() == [f"u{n}" for n in range(20)]


def test_a_full_disk_holds_back_the_outbox_but_not_feast(rig, monkeypatch):
    monkeypatch.setattr(writing, "RETRY_SECONDS", 0.05)
    writer = rig.writer()
    rig.send(review("ann"))
    rig.drain(writer)
    (rig.archive.events_folder / ".000000000002.draft").symlink_to("/dev/full")
    rig.send(review("bob"))
    with pytest.raises(Unavailable, match="No space left"):
        rig.drain(writer)
    assert (rig.reviews("bob"), rig.store.outbox_length()) == (1, 1)
    step_until(writer, lambda: not rig.store.outbox_length(), despite=Unavailable)
    assert rig.archived() == ["ann", "bob"]


def test_an_archiver_that_hangs_or_fails_shows_at_every_step_while_feast_goes_on(rig, monkeypatch):
    writer, released = rig.writer(), threading.Event()
    rig.send(review("ann"))
    rig.drain(writer)

    def hang_and_fail(*_):
        released.wait()
        raise OSError("the disk is gone")

    with monkeypatch.context() as patch:
        patch.setattr(writing, "STUCK_SECONDS", 0.3)
        patch.setattr(Archive, "append", hang_and_fail)
        rig.callback(released.set)
        rig.send(review("bob"))
        with pytest.raises(Unavailable, match="no progress"):
            rig.drain(writer)
        released.set()
        for n in range(5):
            rig.send(review(f"u{n}"))
            with pytest.raises(Unavailable, match=r"no progress|the disk is gone"):
                writer.step()
            assert rig.reviews(f"u{n}") == 1
    step_until(writer, lambda: not rig.store.outbox_length(), despite=Unavailable)
    writer.step()


def test_a_flood_of_rejects_is_kept_within_its_bound(tmp_path, registered):
    with Rig(Settings(data_dir=tmp_path, pipeline={"reject_megabytes": 0.1})) as rig:
        writer = rig.writer()
        for _ in range(3):
            rig.send(*[b"x" * 824] * 60)  # 1 KiB each, as they are counted
            rig.drain(writer)
            assert len(rig.archive.rejects(1000)) <= 102
        assert list(rig.archive.kept_rejects.after(0, 1000)) == list(range(89, 181))
        assert rig.archive.announced.get() == 180


@pytest.mark.parametrize("allowed", [True, False])
def test_an_erased_users_text_leaves_the_append_only_file(
    tmp_path, own_redis, registered, monkeypatch, allowed
):
    monkeypatch.setattr(archiver, "LOOK_AGAIN_SECONDS", 0.05)
    server, marker = own_redis(), "qzjxvkwpfybgmhdu"

    def is_in_redis():
        with suppress(FileNotFoundError):  # replaced meanwhile
            return any(marker.encode() in path.read_bytes() for path in server.folder.rglob("*.aof"))
        return True

    with Rig(Settings(data_dir=tmp_path, redis=server.url)) as rig, capture_logs() as logged:
        if not allowed:
            redis.Redis.from_url(server.url).execute_command("ACL SETUSER default -bgrewriteaof")
        with closing(rig.writer()) as writer:
            rig.send(review("ann", text=marker))
            rig.drain(writer)
            assert is_in_redis()
            rig.send(DeleteUser("ann", 1.0))
            step_until(writer, lambda: rig.archive.rewritten.get() or logged)
        assert is_in_redis() != allowed
        if not allowed:
            assert "append-only file" in logged[0]["event"]
            redis.Redis.from_url(server.url).execute_command("ACL SETUSER default +bgrewriteaof")
            step_until(rig.writer(), rig.archive.rewritten.get)  # the next writer owes it still
            assert not is_in_redis()


def test_a_redis_that_went_back_in_time_gets_its_profiles_again(tmp_path, own_redis, registered):
    url = own_redis().url
    with Rig(Settings(data_dir=tmp_path, redis=url)) as rig, redis.Redis.from_url(url) as client:
        writer = rig.writer()
        rig.send(review("ann"))
        older = {key: client.dump(key) for key in client.scan_iter()}
        rig.drain(writer)
        later = rig.entry(review("bob"))
        commit(rig.store, later)
        writer.step()
        client.flushall()
        for key, value in older.items():
            client.restore(key, 0, value)
        commit(rig.store, later)
        rig.drain(writer)
        assert (rig.reviews("ann"), rig.reviews("bob"), rig.archived()) == (1, 1, ["ann", "bob"])


def test_a_full_redis_loses_nothing(tmp_path, own_redis, registered):
    url = own_redis().url
    with Rig(Settings(data_dir=tmp_path, redis=url)) as rig, redis.Redis.from_url(url) as client:
        writer = rig.writer()
        rig.send(review("ann"))
        client.config_set("maxmemory", 1)
        with pytest.raises(Unavailable, match="memory"):
            writer.step()
        client.config_set("maxmemory", 0)
        rig.drain(writer)
        assert (rig.reviews("ann"), rig.archived()) == (1, ["ann"])


def test_with_kafka_down_feast_goes_on_and_rejects_follow_later(
    tmp_path, own_kafka, redis_url, deployment, registered, monkeypatch
):
    monkeypatch.setattr(archiver, "ANNOUNCE_RETRY_SECONDS", 0.5)
    broker = own_kafka()
    with Rig(Settings(data_dir=tmp_path, name=deployment, kafka=broker.address, redis=redis_url)) as rig:
        writer = rig.writer()
        broker.kill()
        rig.send(review("ann"), b"bad")
        rig.drain(writer)
        rig.send(review("bob"))
        step_until(writer, lambda: rig.reviews("bob"))
        broker.start()
        step_until(writer, lambda: rig.archive.announced.get() == 1)
        with suppress(Unavailable):
            rig.notices()  # the first read finds its connection dead
        assert {notice["original"] for notice in rig.notices()} == {"bad"}
