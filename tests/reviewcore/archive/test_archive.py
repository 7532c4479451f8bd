import itertools
import json
import os
import threading
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from reviewcore.archive import Archive, segments
from reviewcore.archive.segments import DamagedArchive, worth_merging
from reviewcore.contract.events import DeleteReview, DeleteUser, Item, Review, Seen
from reviewcore.errors import NewerFormat, Unavailable
from tests.support.outgoing import Entries, Lift, review
from tests.support.stored import files_holding

MARKER = "purple walrus"


def content(folder):
    archive = Archive(folder)
    return archive.scan().collect().rows(), archive.rejects(1000), archive.checkpoint()


def files(folder):
    return sorted((folder / "archive" / "events").iterdir())


def compact(archive):
    while archive.compact():
        pass


def test_an_empty_archive_reads_as_empty_and_makes_no_file(tmp_path):
    archive = Archive(tmp_path)
    assert archive.scan().select("sequence", "user_mean_rating").collect().is_empty()
    assert (list(archive.replay()), archive.rejects(5), archive.export_user("ann")) == ([], [], [])
    assert archive.checkpoint().sequence == 0
    assert not list(tmp_path.iterdir())


def test_every_kind_of_event_comes_back_as_it_went_in(tmp_path):
    events = [
        Review("أحمد\x00", "a,b", None, "Title", "نص 🎸", 1.5),
        Review("ann", "amp", 4.5, "", "", 0.0),
        Item("amp", None, [], False, 2.0),
        Item("amp", "", ["Amps", "Tubes"], None, 2.0),
        Item("amp", "Amp", None, True, 2.0),
        Seen("ann", "mic", 3.0),
        DeleteReview("ann", "amp", 4.0),
        DeleteUser("bob", 5.0),
    ]
    entry = Entries()(*events)
    Archive(tmp_path / "a [b]*").append([entry])
    [(replayed, facts, checkpoint)] = Archive(tmp_path / "a [b]*").replay()
    assert (replayed, facts.tobytes(), checkpoint) == (events, entry.facts, entry.checkpoint)


def test_a_row_has_the_features_from_before_its_review(tmp_path):
    archive = Archive(tmp_path, aspects=3)
    archive.append([Entries()(review("ann"), review("ann", "mic"), review("bob"))])
    rows = archive.scan().select("user_reviews", "user_mean_rating", "item_reviews", "item_aspect_sentiment")
    assert rows.collect().rows() == [(0, None, 0, [0, 0, 0]), (1, 4, 0, [0, 0, 0]), (0, None, 1, [0, 0.5, 0])]


def test_replay_goes_in_batches_and_gives_a_checkpoint_only_where_it_holds(tmp_path, monkeypatch):
    monkeypatch.setattr("reviewcore.archive.ROW_GROUP", 4)
    entry, archive = Entries(), Archive(tmp_path)
    archive.append([entry(*[review(f"u{n}") for n in range(10)])])
    archive.append([entry(b"bad")])
    batches = [(facts["sequence"].tolist(), point and point.offset) for _, facts, point in archive.replay(5)]
    assert batches == [([6, 7, 8], None), ([9, 10], 10), ([], 11)]


@settings(max_examples=15)
@given(
    st.lists(st.lists(st.tuples(st.integers(0, 11), st.integers(1, 6)), min_size=1, max_size=3), max_size=6)
)
def test_redelivery_in_any_grouping_stores_everything_once(tmp_path_factory, calls):
    stream = [b"bad %d" % n if n % 3 == 0 else review(f"u{n}") for n in range(12)]

    def entry(start, stop):
        entries = Entries()
        entries(*stream[:start])
        return entries(*stream[start:stop])

    folder, plain = tmp_path_factory.mktemp("again"), tmp_path_factory.mktemp("once")
    reached = 0
    for call in calls:
        entries = []
        for start, length in call:
            start = min(start, reached)
            reached = max(reached, min(start + length, 12))
            entries.append(entry(start, start + length))
        Archive(folder, durable=False).append(entries)
    Archive(folder, durable=False).append([entry(reached, 12)])
    Archive(plain, durable=False).append([entry(0, 12)])
    assert content(folder) == content(plain)


class Killed(BaseException):
    pass


def test_a_crash_at_any_file_operation_ends_in_the_same_content(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "FAN_IN", 4)
    monkeypatch.setattr(os, "fsync", lambda _: None)
    entry = Entries()
    entries = [entry(review("ann", f"i{n}", MARKER), review(f"u{n}")) for n in range(3)]
    entries += [entry(("ann", MARKER.encode()), b"other"), entry(DeleteUser("ann", 9.0))]

    def work(folder):
        archive = Archive(folder)
        for one in entries:
            archive.append([one])
            compact(archive)
        archive.purge()

    work(tmp_path / "calm")
    for allowed in itertools.count():
        folder, steps = tmp_path / str(allowed), itertools.count()

        def dying(operation, steps=steps, allowed=allowed):
            def run(*arguments, **options):
                if next(steps) >= allowed:  # and so is every later one: a killed process tidies nothing
                    raise Killed
                return operation(*arguments, **options)

            return run

        try:
            with monkeypatch.context() as patch:
                patch.setattr(Path, "replace", dying(Path.replace))
                patch.setattr(Path, "unlink", dying(Path.unlink))
                work(folder)
            break
        except Killed:
            assert Archive(folder).scan().collect()["sequence"].is_unique().all()
        work(folder)
        assert content(folder) == content(tmp_path / "calm")
        assert files_holding(folder, MARKER) == []
    assert allowed > 15


def test_merging_keeps_files_few_and_rewrites_a_byte_few_times():
    sizes, rewritten, most = [], 0, 0
    for _ in range(8000):
        sizes.append(100_000)
        while run := worth_merging(sizes):
            rewritten += sum(sizes[run])
            sizes[run] = [sum(sizes[run])]
        most = max(most, len(sizes))
    assert most <= 40
    assert rewritten <= 5 * sum(sizes)
    assert max(sizes) <= segments.LARGEST_BYTES


def test_readers_see_each_event_once_beside_compaction(tmp_path):
    entry, archive = Entries(), Archive(tmp_path, durable=False)
    archive.append([entry(review("first"))])
    early = Archive(tmp_path).scan()

    def write():
        for n in range(80):
            archive.append([entry(review(f"u{n}"))])
            compact(archive)

    thread = threading.Thread(target=write)
    thread.start()
    while thread.is_alive():
        seen = Archive(tmp_path).scan().select("sequence").collect()["sequence"].to_list()
        assert seen == list(range(1, len(seen) + 1))
    assert early.collect()["user"].to_list() == ["first"]
    assert archive.scan(after=79).collect()["user"].to_list() == ["u78", "u79"]
    assert len(files(tmp_path)) <= 8


def test_erasure_rewrites_only_the_users_segments_and_spares_what_follows_a_lift(tmp_path):
    entry, archive = Entries(), Archive(tmp_path)
    archive.append([entry(review("bob"))])
    archive.append([entry(review("ann", text=MARKER), Seen("ann", "mic", 1.0), Item("amp", "Amp", time=1.0))])
    archive.append([entry(DeleteUser("ann", 2.0), Lift("ann", 3.0), review("ann", text="Back again."))])
    before = [path.stat().st_ino for path in files(tmp_path)]
    assert files_holding(tmp_path, MARKER)
    assert archive.purge() == ["ann"]
    assert files_holding(tmp_path, MARKER) == []
    assert [a == path.stat().st_ino for a, path in zip(before, files(tmp_path), strict=True)] == [
        True,
        False,
        True,
    ]
    assert archive.scan().collect()["sequence"].to_list() == [1, 4, 5, 6, 7]
    assert [line["type"] for line in archive.export_user("ann")] == ["delete_user", "lift_erasure", "review"]
    assert Archive(tmp_path).purge() == []


@pytest.mark.parametrize("user", ["ann", 'zoë "z" (1)', "42"])
def test_erasure_blanks_the_users_rejects_parsed_or_not(tmp_path, user):
    entry, archive = Entries(), Archive(tmp_path)
    broken = json.dumps({"user": user, "text": MARKER})[:-1].encode()
    others = [b'{"user": "anna" 420', ("bob", f"I know {user}".encode())]
    archive.append([entry((user, MARKER.encode()), broken, f"{user},{MARKER}".encode("latin-1"), *others)])
    archive.append([entry(DeleteUser(user, 1.0))])
    archive.purge()
    archive.append([entry(broken, (user, MARKER.encode()))])
    assert files_holding(tmp_path, MARKER) == []
    archive.append([entry(Lift(user, 2.0), (user, b"after the lift"))])
    kept = [reject.original for reject in archive.rejects(10) if reject.original]
    assert kept == [b"after the lift", others[1][1], others[0]]


def test_a_later_format_is_refused_untouched(tmp_path, monkeypatch):
    entry = Entries()
    with monkeypatch.context() as patch:
        patch.setattr(segments, "FORMAT", 99)
        Archive(tmp_path).append([entry(review("ann"))])
    (tmp_path / "archive" / "events" / ".theirs.draft").touch()
    before = [(path, path.read_bytes()) for path in files(tmp_path)]
    archive = Archive(tmp_path)
    for use in (archive.scan, archive.compact, archive.purge, lambda: archive.append([entry(b"bad")])):
        with pytest.raises(NewerFormat, match="version 99"):
            use()
    assert [(path, path.read_bytes()) for path in files(tmp_path)] == before
    assert not list((tmp_path / "archive" / "rejects").iterdir())


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_a_lost_or_cut_segment_is_named(tmp_path, damage):
    entry, archive = Entries(), Archive(tmp_path)
    for user in "abc":
        archive.append([entry(review(user))])
    damage(files(tmp_path)[1])
    with pytest.raises(DamagedArchive, match=r"000000000002\.parquet"):
        Archive(tmp_path).scan()


def test_a_full_disk_loses_nothing(tmp_path):
    entry, archive = Entries(), Archive(tmp_path)
    archive.append([entry(review("ann"))])
    second = entry(review("bob"), b"bad")
    (tmp_path / "archive" / "events" / ".000000000002.draft").symlink_to("/dev/full")
    with pytest.raises(Unavailable, match="No space left"):
        archive.append([second])
    archive.append([second])
    assert archive.scan().select(pl.col("user")).collect()["user"].to_list() == ["ann", "bob"]
    assert len(archive.rejects(9)) == 1
