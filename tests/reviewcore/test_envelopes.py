"""Messages in the forms that Schema Registry's serializer, Kafka Connect and Debezium document."""

import json
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from reviewcore.contract import wire
from reviewcore.contract.events import DeleteReview, Item, Review
from reviewcore.log.kafka import to_message

NOW = 1_800_000_000.0
TIME = 1_700_000_000
ROW = {"id": 7, "user": "u", "item": "i", "rating": 4, "time": TIME * 10**6}
REVIEW, DELETION = Review("u", "i", 4.0, time=TIME), DeleteReview("u", "i", TIME)
FRAME = b"\0\0\0\0\x7b"  # the id's last byte is a brace


def change(op, before=None, after=None):
    return {"before": before, "after": after, "source": {"table": "reviews"}, "op": op, "ts_ms": 1}


def decoded(value, frame=b""):
    return wire.decode(frame + json.dumps(value).encode(), NOW)


@pytest.mark.parametrize("frame", [b"", FRAME])
@pytest.mark.parametrize("with_schema", [False, True])
@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (ROW, [REVIEW]),
        (ROW | {"op": "the shop's own", "payload": 1}, [REVIEW]),
        (change("c", after=ROW), [REVIEW]),
        (change("r", after=ROW), [REVIEW]),
        (change("u", ROW | {"rating": 1}, ROW), [REVIEW]),
        (change("u", {"id": 7, "user": None, "item": ""}, ROW), [REVIEW]),
        (change("u", ROW | {"item": "old"}, ROW), [DeleteReview("u", "old", TIME), REVIEW]),
        (change("d", ROW), [DELETION]),
        (change("d", ROW | {"rating": 0, "time": 0}), [DeleteReview("u", "i")]),
        (change("d", {"type": "item", "item": "i"}), [Item("i", available=False)]),
        (change("d", {"type": "delete_user", "user": "u"}), []),
        (ROW | {"__deleted": "false"}, [REVIEW]),
        (ROW | {"__deleted": "true"}, [DELETION]),
        (ROW | {"__deleted": True}, [DELETION]),
        (ROW | {"__op": "d"}, [DELETION]),
    ],
)
def test_an_envelope_gives_what_its_row_means(value, expected, with_schema, frame):
    wrapped = {"schema": {"type": "struct", "fields": []}, "payload": value} if with_schema else value
    assert decoded(wrapped, frame) == expected


def test_a_payload_may_be_a_line_of_json():
    assert decoded({"schema": {"type": "string"}, "payload": json.dumps(ROW)}) == [REVIEW]


@pytest.mark.parametrize(
    ("rating", "schema"),
    [
        ("LQ==", {"name": "org.apache.kafka.connect.data.Decimal", "parameters": {"scale": "1"}}),
        ({"scale": 2, "value": "AcI="}, {"name": "io.debezium.data.VariableScaleDecimal"}),
    ],
)
def test_decimals_and_dates_are_read_by_their_schema(rating, schema):
    columns = [schema | {"field": "rating"}, {"field": "time", "name": "io.debezium.time.Date"}]
    payload = change("c", after=ROW | {"rating": rating, "time": 19_000})
    value = {"schema": {"fields": [{"field": "after", "fields": columns}]}, "payload": payload}
    assert decoded(value) == [Review("u", "i", 4.5, time=19_000 * 86_400)]


@pytest.mark.parametrize("scale", [1, 10**3, 10**6, 10**9])
@pytest.mark.parametrize("kind", [int, str])
def test_a_time_may_have_any_unit_from_seconds_to_nanoseconds(scale, kind):
    assert decoded(ROW | {"time": kind(TIME * scale)}) == [REVIEW]


@pytest.mark.parametrize(
    ("value", "words"),
    [
        (change("d", {"id": 7}), "user is missing"),
        (change("d", {"user": "u"}), "item is missing"),  # and so no erasure is guessed at
        (change("d", ROW | {"type": "seen"}), "nothing else can be undone"),
        (change("t"), "no single row"),
        ({"schema": None, "payload": 5}, "Kafka Connect's payload"),
    ],
)
def test_what_cannot_be_understood_is_refused_with_the_cause(value, words):
    (refused,) = decoded(value)
    assert words in str(refused.error)


def test_a_refusal_knows_the_user_inside_the_envelope():
    (refused,) = decoded({"payload": change("c", after=ROW | {"rating": 9})})
    assert (refused.error.field, refused.user) == ("rating", "u")


def test_avro_is_named():
    (refused,) = wire.decode(FRAME + b"\x02u\x02i\x08", NOW)
    assert "Avro" in str(refused.error)


def test_a_tombstone_is_no_reject_but_a_null_without_a_key_is():
    def entries(key):
        return wire.decode(to_message(SimpleNamespace(offset=0, timestamp=0, key=key, value=None)).value, NOW)

    assert entries(b'{"id": 7}') == decoded({"schema": None, "payload": None}) == []
    assert [type(entry) for entry in entries(None)] == [wire.Refused]


_NAMES = "payload schema fields field name op before after __deleted type user item time scale parameters"
_WORDS = [
    *_NAMES.split(),
    "d",
    "u",
    "c",
    "true",
    "io.debezium.time.Date",
    "org.apache.kafka.connect.data.Decimal",
]
_JSON = st.recursive(
    st.none() | st.integers() | st.sampled_from(_WORDS),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(_WORDS), inner, max_size=4),
)


@given(st.fixed_dictionaries({"schema": _JSON, "payload": _JSON}) | st.builds(change, _JSON, _JSON, _JSON))
def test_no_envelope_raises(value):
    assert all(isinstance(entry, wire.Refused | Review | DeleteReview | Item) for entry in decoded(value))
