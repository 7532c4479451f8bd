"""Folders on a disk and in a real bucket, the lease, and a writer that loses it at the worst moment."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

from reviewcore.archive import Archive, segments
from reviewcore.backends import check_storage, open_folder, open_storage
from reviewcore.contract.events import DeleteUser
from reviewcore.errors import BadInput, ReviewstreamError, Unavailable
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.storage import Conflict, Expected, LockLost
from reviewcore.storage.bucket import Bucket
from tests.support.outgoing import Entries, review
from tests.support.service import wait_until
from tests.support.stored import objects_holding

MARKER = "purple walrus"


@pytest.fixture
def bucket(in_bucket):
    return open_storage(Settings(**in_bucket))


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    return (
        request.getfixturevalue("bucket")
        if request.param == "bucket"
        else open_storage(Settings(data_dir=tmp_path))
    )


def users(folder):
    return Archive(folder).scan().collect()["user"].to_list()


def take_over(folder):
    """The next writer's archive, as once the lease of a paused one has run out."""
    folder.delete("writer.lock")
    archive = Archive(folder)
    assert archive.lock.acquire()
    return archive


def pausing(monkeypatch, name, meanwhile):
    """The next write of that file is held back after every check, until `meanwhile` has run."""
    call, waiting = Bucket.call, [meanwhile]

    def delayed(self, operation, **arguments):
        if operation == "put_object" and arguments["Key"].endswith(name) and waiting:
            waiting.pop()()
        return call(self, operation, **arguments)

    monkeypatch.setattr(Bucket, "call", delayed)


def test_a_folder_keeps_whole_files_and_an_open_one_outlasts_its_replacement(folder):
    inner = folder / "a [b]*"
    assert (inner.exists(), inner.files(), inner.entry("x")) == (False, {}, None)
    inner.make()
    content = os.urandom(300_000)
    entry = inner.write("x", content)
    assert (inner.files(), inner.read("x"), inner.tail("x", entry, 9)) == (
        {"x": entry},
        (content, entry),
        content[-9:],
    )
    assert ([each.name for each in folder.folders()], folder.files()) == (["a [b]*"], {})
    assert str(inner.parent) == str(folder)
    with inner.open("x", entry) as file:
        inner.write("x", b"new", entry)
        assert os.pread(file.fileno(), len(content), 0) == content
    for gone in (lambda: inner.open("x", entry), lambda: inner.read("y")):
        with pytest.raises(FileNotFoundError):
            gone()
    inner.remove()
    assert not inner.exists()


def test_a_bucket_writes_only_over_what_is_expected(bucket):
    first = bucket.write("x", b"1", Expected.NOTHING)
    bucket.write("x", b"2", first)
    for name, expected in (("x", first), ("x", Expected.NOTHING), ("y", first)):
        with pytest.raises(Conflict):
            bucket.write(name, b"3", expected)
    assert (bucket.read("x")[0], list(bucket.files())) == (b"2", ["x"])


def test_one_of_several_gets_a_lock_and_passes_it_on(folder):
    locks = [folder.lock("writer") for _ in range(3)]
    with ThreadPoolExecutor(len(locks)) as threads:
        won = list(threads.map(lambda lock: lock.acquire(), locks))
    assert sum(won) == 1
    holder, other = locks[won.index(True)], locks[won.index(False)]
    assert holder.acquire() and not other.acquire_unless_in_use()
    holder.release()
    assert other.acquire()
    other.release()


def test_a_silent_holder_loses_its_lease_and_then_writes_nothing(in_bucket):
    bucket = open_storage(Settings(**in_bucket | {"s3": in_bucket["s3"] | {"lease_seconds": 1}}))
    silent, standby = bucket.lock("writer"), bucket.lock("writer")
    assert silent.acquire()
    with silent._writing:  # which stops its renewals
        began = time.monotonic()
        assert standby.acquire_unless_in_use() and time.monotonic() - began >= 1
    with pytest.raises(LockLost):
        bucket.fenced_by(silent).write("x", b"stale")
    assert bucket.entry("x") is None
    standby.release()


def test_a_store_that_ignores_conditions_is_refused(bucket, monkeypatch):
    call = Bucket.call

    def careless(self, operation, IfMatch=None, IfNoneMatch=None, **arguments):
        return call(self, operation, **arguments)

    monkeypatch.setattr(Bucket, "call", careless)
    with pytest.raises(ReviewstreamError, match="ignores conditional writes"):
        bucket.lock("writer").acquire()


@pytest.mark.parametrize("fault", ["bucket", "access_key", "secret_key", "endpoint"])
def test_each_failure_has_one_message_with_its_cause_and_no_secret(in_bucket, fault, free_port):
    wrong, cause = {
        "bucket": ({}, "the bucket does not exist"),
        "access_key": ({"access_key": "nobody"}, "refuses the key"),
        "secret_key": ({"secret_key": "wrong-secret"}, "refuses the key"),
        "endpoint": ({"endpoint": f"http://127.0.0.1:{free_port()}"}, "does not answer"),
    }[fault]
    settings = Settings(storage=in_bucket["storage"] if wrong else "s3://absent", s3=in_bucket["s3"] | wrong)
    storage = open_storage(settings)
    for use in (lambda: check_storage(settings), Archive(storage).scan, storage.lock("writer").acquire):
        with pytest.raises(Unavailable, match=f"^cannot use s3://.*{cause}") as raised:
            use()
        assert settings.s3.secret_key.get_secret_value() not in f"{raised.value} {settings!r}"


@pytest.mark.parametrize(
    "url", ["s3://key:hunter2@shop", "gs://shop", "s3://", "s3://shop/../a", "s3://shop//a"]
)
def test_a_wrong_url_is_refused_without_being_repeated(url):
    for use in (lambda: Settings.load(storage=url), lambda: open_folder(url, Settings())):
        with pytest.raises(BadInput, match="must be s3://BUCKET") as raised:
            use()
        assert "hunter2" not in str(raised.value)


def test_no_two_models_get_one_version(folder):
    def publish(number):
        while True:
            with suppress(Conflict):
                return Registry(folder).publish("ranm", {"w": np.array([number])}, {})

    with ThreadPoolExecutor(3) as threads:
        versions = list(threads.map(publish, range(3)))
    assert [Registry(folder).load("ranm", version)[1]["w"][0] for version in versions] == [0, 1, 2]


def test_readers_see_every_event_once_beside_merges_and_an_erasure(bucket, monkeypatch):
    monkeypatch.setattr(segments, "FAN_IN", 4)
    entry, archive, reader = Entries(), Archive(bucket), Archive(bucket)
    archive.append([entry(review("ann", text=MARKER))])
    early, appended = reader.scan(), [1]

    def write():
        for n in range(24):
            archive.append([entry(review(f"u{n}"))])
            appended[0] += 1
            archive.compact()

    thread = threading.Thread(target=write)
    thread.start()
    while thread.is_alive():
        least = appended[0]
        for frames in ([reader.scan().collect()], reader.batches(0, ["sequence"])):
            seen = [sequence for frame in frames for sequence in frame["sequence"]]
            assert seen == list(range(1, max(least, len(seen)) + 1))
    assert len((bucket / "archive" / "events").files()) <= 12
    archive.append([entry(DeleteUser("ann", 2.0))])
    assert objects_holding(bucket, MARKER) and archive.purge() == ["ann"]
    assert objects_holding(bucket, MARKER) == []
    assert early.collect()["text"].to_list() == [MARKER]
    assert reader.scan().collect()["sequence"].to_list() == list(range(2, 27))


def test_a_replay_goes_on_where_a_merge_has_taken_its_next_file(folder):
    entry, archive = Entries(), Archive(folder)
    for n in range(8):
        archive.append([entry(review(f"u{n}"))])
    replay = Archive(folder).replay()
    batches = [next(replay), next(replay)]
    assert archive.compact()
    assert [event.user for events, _, _ in (*batches, *replay) for event in events] == [
        f"u{n}" for n in range(8)
    ]


def test_a_footer_longer_than_the_first_read_is_fetched_whole(folder, monkeypatch):
    monkeypatch.setattr(segments, "ROW_GROUP", 2)
    Archive(folder).append([Entries()(*[review(f"u{n}") for n in range(200)])])
    assert Archive(folder).checkpoint().sequence == 200


def test_a_late_merge_of_an_earlier_writer_does_not_undo_an_erasure(bucket, monkeypatch):
    entry, stale = Entries(), take_over(bucket)
    for user in ["a", "b", "c", "ann", "d", "e", "f", "g"]:
        stale.append([entry(review(user, text=MARKER if user == "ann" else "Fine."))])

    def erase():
        archive = take_over(bucket)
        archive.append([entry(DeleteUser("ann", 2.0))])
        archive.purge()
        archive.lock.release()

    pausing(monkeypatch, "000000000001.parquet", erase)
    with pytest.raises(Conflict):
        stale.compact()
    assert (users(bucket), objects_holding(bucket, MARKER)) == ([*"abcdefg", "ann"], [])


def test_a_late_append_is_not_taken_for_durable_and_an_erasure_removes_it(bucket, monkeypatch):
    entry, stale = Entries(), take_over(bucket)
    entries = [entry(review(f"u{n}")) for n in range(8)] + [entry(review("ann", text=MARKER))]
    stale.append(entries[:1])
    successors = []

    def go_on():
        successors.append(take_over(bucket))
        for each in entries[1:8]:
            successors[0].append([each])
        assert successors[0].compact()  # which frees the name that the late append takes

    pausing(monkeypatch, "000000000002.parquet", go_on)
    with pytest.raises(LockLost):
        stale.append(entries)
    assert users(bucket) == [f"u{n}" for n in range(8)] and objects_holding(bucket, MARKER)
    successors[0].append([entries[-1], entry(DeleteUser("ann", 2.0))])
    successors[0].purge()
    successors[0].lock.release()
    assert objects_holding(bucket, MARKER) == []


@pytest.mark.parametrize("lands", [False, True])
def test_a_failure_of_any_request_ends_in_the_same_content(bucket, monkeypatch, lands):
    """Every third change fails, either before or after the store has made it."""
    monkeypatch.setattr(segments, "FAN_IN", 4)
    entry, archive, call, changes = Entries(), Archive(bucket), Bucket.call, []
    entries = [entry(review("ann", f"i{n}", MARKER), review(f"u{n}")) for n in range(5)]
    entries += [entry(("ann", MARKER.encode()), b"other"), entry(DeleteUser("ann", 9.0))]

    def flaky(self, operation, **arguments):
        if operation in ("put_object", "delete_object"):
            changes.append(operation)
            if len(changes) % 3 == 0 and len(changes) < 40:
                if lands:
                    call(self, operation, **arguments)
                raise Unavailable("no answer")
        return call(self, operation, **arguments)

    def done(work):
        with suppress(Unavailable):
            work()
            return True

    monkeypatch.setattr(Bucket, "call", flaky)
    for one in entries:
        wait_until(lambda one=one: done(lambda: archive.append([one])))
        wait_until(lambda: done(archive.compact))
    wait_until(lambda: done(archive.purge))
    assert users(bucket) == [*(f"u{n}" for n in range(5)), "ann"]
    assert ([reject.original for reject in archive.rejects(9)], objects_holding(bucket, MARKER)) == (
        [b"other", b""],
        [],
    )
