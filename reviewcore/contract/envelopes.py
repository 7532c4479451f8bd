"""What Kafka's own tools put around an event: Schema Registry's frame, Connect's and Debezium's envelopes."""

import base64
import binascii
from collections.abc import Callable, Iterator
from typing import Any

from reviewcore.contract.events import BadEvent

Row = dict[str, Any]

ENVELOPE_FIELDS = frozenset({"payload", "op", "__deleted", "__op"})
FRAME_BYTES = 5  # a zero, and the schema's id
SECONDS_A_DAY = 86_400
_DATE_TYPES = ("org.apache.kafka.connect.data.Date", "io.debezium.time.Date")  # in days
_DECIMAL_TYPES = ("org.apache.kafka.connect.data.Decimal", "io.debezium.data.VariableScaleDecimal")
_MOST_DECIMAL_CHARS = 64


def is_framed(message: bytes) -> bool:
    return message[:2] == b"\0\0"  # a schema's id is under 16 million, and UTF-16 has no such start


def without_frame(message: bytes) -> bytes:
    """A frame around anything but JSON stays, so that the refusal can name it."""
    is_json = message[:1] == b"\0" and message[FRAME_BYTES : FRAME_BYTES + 1] in (b"{", b"[")
    return message[FRAME_BYTES:] if is_json else message


def unwrapped(fields: Row, parse: Callable[[bytes], Row]) -> Iterator[Row]:
    """The events that an envelope stands for, in the contract's fields. Anything else stands for itself."""
    if "payload" in fields and fields.keys() <= {"schema", "payload"}:
        payload = fields["payload"]
        if payload is None:  # a tombstone
            return
        if isinstance(payload, str):  # a line of a file, or a column that holds JSON
            payload = parse(payload.encode(errors="surrogatepass"))
        if not isinstance(payload, dict):
            raise BadEvent("event", "must be a JSON object, and so must Kafka Connect's payload")
        fields = _typed(payload, fields.get("schema"))
    if "op" in fields and ("before" in fields or "after" in fields):
        yield from _changes(fields)
    elif fields.get("__deleted") in ("true", True) or fields.get("__op") == "d":
        yield from _deletion(fields)
    else:
        yield fields


def _changes(envelope: Row) -> Iterator[Row]:
    """Of a Debezium change event: created, read in a snapshot, updated or deleted."""
    operation, before, after = envelope["op"], envelope.get("before"), envelope.get("after")
    if operation == "d" and isinstance(before, dict):
        yield from _deletion(before)
    elif operation in ("c", "r", "u") and isinstance(after, dict):
        if isinstance(before, dict) and _is_moved(before, after):
            yield from _deletion(before)
        yield after
    else:
        raise BadEvent("event", "is a Debezium change that creates, updates or deletes no single row")


def _is_moved(before: Row, after: Row) -> bool:
    """Whether an update gave a review to another user or item. `before` may hold only the table's key."""
    old, new = ([row.get("user"), row.get("item")] for row in (before, after))
    return before.get("type") in (None, "review") and all(old) and old != new


def _deletion(row: Row) -> Iterator[Row]:
    """What undoes a row. It has the row's own time, so that the row wins if it is inserted again."""
    kind = row.get("type") or "review"
    time = row.get("time") or None  # PostgreSQL fills the columns that it did not log with zeros
    if kind == "review":
        yield {"type": "delete_review", "user": row.get("user"), "item": row.get("item"), "time": time}
    elif kind == "item":
        yield {"type": "item", "item": row.get("item"), "available": False, "time": time}
    elif kind not in ("delete_review", "delete_user"):  # removing the record of a deletion undoes nothing
        raise BadEvent("type", "must be review or item in a deleted row: nothing else can be undone")


def _typed(value: Any, schema: Any) -> Any:
    """Reads the dates and decimals that Connect writes in a form which only their schema explains."""
    if value is None or not isinstance(schema, dict):
        return value
    if schema.get("name") in _DATE_TYPES and type(value) is int:
        return value * SECONDS_A_DAY
    if schema.get("name") in _DECIMAL_TYPES:
        return _decimal(value, schema)
    if isinstance(value, dict) and isinstance(members := schema.get("fields"), list):
        by_name = {str(member.get("field")): member for member in members if isinstance(member, dict)}
        return {name: _typed(each, by_name.get(name)) for name, each in value.items()}
    return value


def _decimal(value: Any, schema: Row) -> Any:
    """Base64 of a two's complement integer, with a scale. What is not that is left for the contract."""
    try:
        parts = value if isinstance(value, dict) else {"value": value, **schema["parameters"]}
        scale, text = int(parts["scale"]), parts["value"]
        if max(len(text), abs(scale)) > _MOST_DECIMAL_CHARS:
            return value
        unscaled = int.from_bytes(base64.b64decode(text, validate=True), signed=True)
    except (KeyError, TypeError, ValueError, binascii.Error):
        return value
    return unscaled / 10**scale if scale > 0 else unscaled * 10**-scale
