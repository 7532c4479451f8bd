import os
import random
import time

import mmh3
import msgspec

from reviewcore.contract.events import DeleteReview
from streams.files import ordering, read
from streams.generator import generate

_lines = msgspec.json.Encoder().encode_lines


def test_the_files_own_order_does_not_matter_in_memory_or_on_disk(load, monkeypatch):
    rng = random.Random(0)
    rows = [
        {
            "user": rng.randrange(30),
            "item": rng.randrange(9),
            "rating": rng.randint(1, 5),
            "time": rng.randrange(4),
        }
        for _ in range(5000)
    ]
    events, summary = load(_lines(rows))
    keys = [
        (event.time, mmh3.hash(f"{event.user}\t{event.item}", signed=False), event.rating) for event in events
    ]
    assert keys == sorted(set(keys))
    assert len(events) == len({tuple(row.values()) for row in rows})
    rng.shuffle(rows)
    monkeypatch.setattr(ordering, "RUN_BYTES", 80_000)
    assert load(_lines(rows)) == (events, summary)


def test_generated_events_are_already_in_replay_order(load):
    reviews = [event for batch in generate(300, items=5, users=300) for event in batch][5:]
    assert load(_lines(reviews))[0] == reviews


def test_the_summary_accounts_for_every_row(load):
    events, summary = load(
        "user,item,rating,time\nu,i,5,1\nu,i,5,1\nu,i,3,2\nu,i,5,3\nu,i,5,4\nv,i,5,1\nw,,5,1\n"
    )
    assert [event.rating for event in events if event.user == "u"] == [5, 3, 5, 5]
    assert str(summary).startswith(
        "7 rows read: 2 new, 2 repeated, 2 edited, 1 rejected (first, line 8: item"
    )


def test_a_file_without_times_keeps_its_order_at_every_reading(load):
    content = "user,item,rating\n" + "".join(f"u{n},i,5\n" for n in range(20))
    events, summary = load(content)
    assert [event.user for event in events] == [f"u{n}" for n in range(20)]
    assert [event.time for event in events] == [946_684_801 + n for n in range(20)]
    assert "no time column" in str(summary)


def test_a_row_without_a_time_follows_the_rows_above_it(load):
    events, _ = load("user,item,rating,time\na,i,5,1400000000\nb,i,5,1300000000\nc,i,5,\nd,i,5,1500000000\n")
    assert [event.user for event in events] == ["b", "a", "c", "d"]


def test_items_without_a_time_come_first_in_the_files_order(load):
    items = [{"type": "item", "item": "i", "title": title} for title in "bab"]
    events, _ = load(_lines([{"user": "u", "item": "i", "rating": 5, "time": 0}, *items]))
    assert [event.title for event in events] == ["b", "a", "b", ""]


def test_a_service_dates_the_deletions_that_have_no_time(tmp_path):
    deletion = {"type": "delete_review", "item": "i"}
    path = tmp_path / "events.jsonl"
    path.write_bytes(
        _lines([deletion | {"user": "a"}, deletion | {"user": "b"}, {"user": "b", "item": "i", "rating": 5}])
    )
    ((final, overridden, review),) = read(path).for_service()
    assert final == DeleteReview("a", "i", None)
    assert overridden.time < review.time


def test_a_service_dates_a_catalogue_but_not_what_the_file_overrides(tmp_path):
    path = tmp_path / "events.jsonl"
    rows = [{"item": "a"}, {"item": "b"}, {"item": "b", "time": 7}]
    path.write_bytes(_lines([row | {"type": "item"} for row in rows]))
    (events,) = read(path).for_service()
    assert [(event.item, event.time) for event in events] == [("a", None), ("b", 0), ("b", 7)]


def _sent(path, rows, saved_at, header="user,item,rating"):
    path.write_text("\n".join([header, *rows]))
    os.utime(path, (saved_at, saved_at))
    return [event for batch in read(path).for_service() for event in batch]


def test_for_a_service_the_newer_of_two_files_without_times_wins_however_long(tmp_path):
    old = _sent(tmp_path / "old", ["wa,X,5", "wb,X,5"], 1_700_000_000)
    rows = ["wb,X,1", *(f"u{n},X,3" for n in range(5000))]
    new = _sent(tmp_path / "new", rows, 1_700_000_001)
    assert (old[1].time, new[0].time) == (1_700_000_000, 1_700_000_001)
    assert new == _sent(tmp_path / "new", rows, 1_700_000_001)


def test_for_a_service_a_pairs_last_row_wins_and_no_time_is_ahead(tmp_path):
    first, _, second, third = _sent(
        tmp_path / "file", ["a,X,5", "b,X,2", "a,X,1", "a,X,5"], time.time() + 10**6
    )
    assert first.time < second.time < third.time < time.time() + 0.001


def test_for_a_service_a_files_own_times_stay(tmp_path):
    events = _sent(tmp_path / "file", ["a,X,5,1400000000", "b,X,1,"], 1_700_000_000, "user,item,rating,time")
    assert [event.time for event in events] == [1_400_000_000, 1_400_000_000.001]


def test_users_do_not_share_one_order_of_their_same_time_items(load):
    rows = [{"user": f"u{n:03}", "item": item, "rating": 5, "time": n} for n in range(400) for item in "abcd"]
    items = "".join(event.item for event in load(_lines(rows))[0])
    assert len({items[start : start + 4] for start in range(0, len(items), 4)}) == 24


def test_made_up_times_are_those_of_the_first_release(tmp_path):
    """If they changed, a file that is sent again would edit every review in it."""
    path, rows = tmp_path / "file", ["b,X,5", "a,X,2", "b,X,1", "c,Y,3", "b,X,4"]
    sent = [(event.user, event.time) for event in _sent(path, rows, 1_700_000_000)]
    assert sent == [
        ("b", 1_699_999_999.998),
        ("a", 1_700_000_000),
        ("b", 1_699_999_999.999),
        ("c", 1_700_000_000),
        ("b", 1_700_000_000),
    ]
    assert [event.time - 946_684_800 for batch in read(path) for event in batch] == [1, 2, 3, 4, 5]
    rows = ["a,X,5,", "b,X,5,1400000000", "c,X,5,1400000000", "d,X,1,", "e,X,1,"]
    assert {event.user: event.time for event in _sent(path, rows, 0, "user,item,rating,time")} == {
        "a": 946_684_801,
        "b": 1_400_000_000,
        "c": 1_400_000_000,
        "d": 1_400_000_000.001,
        "e": 1_400_000_000.002,
    }
