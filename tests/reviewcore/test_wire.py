import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewcore.contract import wire
from reviewcore.contract.events import MAX_TEXT_CHARS, DeleteReview, DeleteUser, Event, Item, Review, Seen

NOW = 1_700_000_000.0
GOOD = b'{"user": "u", "item": "a,]}", "rating": 4}'
IDS, TIMES = st.text(min_size=1, max_size=9), st.none() | st.floats(0, NOW)
EVENTS = st.one_of(
    st.builds(Review, IDS, IDS, st.sampled_from([1.0, 3.5]), st.text(), st.text(), TIMES),
    st.builds(Item, IDS, st.none() | st.text(), st.none() | st.lists(IDS), st.none() | st.booleans(), TIMES),
    st.builds(Seen, IDS, IDS, TIMES),
    st.builds(DeleteReview, IDS, IDS, TIMES),
    st.builds(DeleteUser, IDS, TIMES),
)


@given(st.lists(EVENTS), st.integers(1, 5))
def test_events_survive_the_wire(events, most):
    assert [event for message in wire.encode(events, most) for event in wire.decode(message, NOW)] == events


@given(st.binary() | st.text('[]{}",:\\ aN1').map(str.encode))
def test_no_bytes_make_decoding_fail(message):
    assert all(isinstance(found, wire.Refused | Event) for found in wire.decode(message, NOW))


@pytest.mark.parametrize(
    ("bad", "field"),
    [
        (b'{"user": "u", "item": "a", "rating": NaN}', "event"),
        (b'{"user": "u", "item": "a", "text": "\xff"}', "event"),
        (b'{"user": "u", "item": "a\\ud800", "rating": 4}', "item"),
        (b'{"user": "\\udc00", "item": "a", "rating": 4}', "user"),
        (b'{"user": "u", "item": "a", "text": "\\ud800", "rating": NaN}', "event"),
        (b"[" * 5000 + b"]" * 5000, "event"),
        (b"7", "event"),
        (b'{"item": "a", "rating": 4}', "user"),
        (b'{"user": 1.5, "item": "a", "rating": 4}', "user"),
        (b'{"user": "u", "item": "a"}', "rating"),
        (b'{"user": "u", "item": "a", "rating": true}', "rating"),
        (b'{"user": "u", "item": "a", "rating": 4.2}', "rating"),
        (b'{"user": "u", "item": "a", "rating": [4]}', "rating"),
        (b'{"user": "u", "item": "a", "rating": 4, "time": 1800000000}', "time"),
        (b'{"user": "u", "item": "a", "rating": 4, "time": "soon"}', "time"),
        (b'{"user": "u", "item": "a", "rating": 4, "time": 1' + b"0" * 400 + b"}", "time"),
        (b'{"user": "u", "item": "a", "text": "%b"}' % (b"x" * (MAX_TEXT_CHARS + 1)), "text"),
        (b'{"type": "item", "item": "a", "categories": "Amps"}', "categories"),
        (b'{"type": ["x"]}', "type"),
    ],
    ids=lambda value: repr(value[-24:]),
)
def test_a_bad_event_names_its_field_and_spares_its_neighbours(bad, field):
    first, refused, last = wire.decode(b"[%b,%b,%b]" % (GOOD, bad, GOOD), NOW)
    assert first == last == Review("u", "a,]}", 4.0)
    assert (refused.error.field, refused.original) == (field, bad)


@pytest.mark.parametrize(
    "time",
    [
        1400000000,
        1400000000000,
        "1400000000",
        "1400000000000",
        "1400000000.0",
        "2014-05-13T16:53:20Z",
        "2014-05-13 18:53:20+02:00",
    ],
)
def test_each_spelling_of_a_time(time):
    message = json.dumps({"user": 7, "item": "a", "rating": 5, "time": time, "unknown": {}}).encode()
    assert wire.decode(message, NOW) == [Review("7", "a", 5.0, time=1_400_000_000.0)]


def test_messages_are_cut_by_size():
    messages = list(wire.encode([Review("u", "a", 5.0, "", "x" * 2000)] * 1000))
    assert len(messages) == 4
    assert max(map(len, messages)) <= wire.MESSAGE_BYTES


def test_eight_digits_in_quotes_are_a_date():
    (review,) = wire.decode(b'{"user": "u", "item": "a", "rating": 5, "time": "20140513"}', NOW)
    assert review.time == 1_399_939_200


@pytest.mark.parametrize(
    ("cut", "kept"),
    [
        ("cut \ud83d", "cut \ufffd"),
        ("\ude00é\ud83dx😀", "\ufffdé\ufffdx😀"),
        ("\\ud83d\ud83d", "\\ud83d\ufffd"),
    ],
    ids=["end", "inside", "backslash"],
)
def test_half_an_emoji_costs_only_itself(cut, kept):
    review = {"user": "😀", "item": "a", "title": cut, "text": cut}
    item = {"type": "item", "item": "a", "categories": [cut]}
    expected = [Review("😀", "a", None, kept, kept), Item("a", categories=[kept])]
    assert wire.decode(json.dumps([review, item]).encode(), NOW) == expected
    assert wire.decode(json.dumps(review).encode(), NOW) == expected[:1]
