"""Accepted events as rows of the archive, and back."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl

from reviewcore.archive.segments import TableFormat
from reviewcore.contract.events import (
    Cart,
    DeleteReview,
    DeleteUser,
    Directive,
    Event,
    Identify,
    Item,
    Purchase,
    Review,
    Seen,
    View,
)
from reviewcore.formats.facts import FACT, LAYOUTS, PROFILE, Kind, Records, check_kinds, current_facts
from reviewcore.formats.layouts import Layouts
from reviewcore.formats.outbox import Outgoing
from reviewcore.formats.profiles import features_of

_EVENT_FIELDS: dict[str, pl.DataType] = {
    "user": pl.String(),
    "item": pl.String(),
    "rating": pl.Float64(),
    "title": pl.String(),
    "text": pl.String(),
}
# Fields that only some kinds of event have.
_RARE_FIELDS: dict[str, tuple[set[Kind], pl.DataType]] = {
    "categories": ({Kind.ITEM}, pl.List(pl.String)),
    "available": ({Kind.ITEM}, pl.Boolean()),
    "parent": ({Kind.ITEM}, pl.String()),
    "attributes": ({Kind.ITEM}, pl.String()),  # as JSON
    "request": ({Kind.VIEW, Kind.CART, Kind.PURCHASE}, pl.String()),
    "value": ({Kind.PURCHASE}, pl.Float64()),
    "visitor": ({Kind.IDENTIFY}, pl.String()),
    "subject": ({Kind.DIRECTIVE}, pl.String()),
    "body": ({Kind.DIRECTIVE}, pl.String()),
}
# As Review.words.
WORDS = (
    pl.when(pl.col("title") != "")
    .then(pl.col("title") + "\n" + pl.col("text"))
    .otherwise("text")
    .alias("words")
)
_WHOLE_FACT = f"V{FACT.itemsize}"


def to_rows(entries: Sequence[Outgoing], aspects: int) -> pl.DataFrame:
    events = [event for entry in entries for event in entry.events]
    facts = np.frombuffer(b"".join(entry.facts for entry in entries), FACT)
    present = set(np.unique(facts["kind"]).tolist())
    columns = [
        pl.Series("sequence", facts["sequence"]),
        pl.Series("kind", facts["kind"]),
        *(_field(events, name, dtype) for name, dtype in _EVENT_FIELDS.items()),
        *(
            _field(events, name, dtype)
            if kinds & present
            else pl.Series(name, dtype=dtype).clear(len(events))
            for name, (kinds, dtype) in _RARE_FIELDS.items()
        ),
        *(pl.Series(name, facts[name]) for name in ("verified", "time", "logged", "digest")),
        pl.Series("has_aspects", facts["analysis"]["revision"] > 0),
        pl.Series("revision", facts["analysis"]["revision"]),
        pl.Series("facts", facts.view(_WHOLE_FACT).tolist(), pl.Binary),
        *feature_columns("user", b"".join(entry.users_before for entry in entries), aspects),
        *feature_columns("item", b"".join(entry.items_before for entry in entries), aspects),
    ]
    moment = (pl.col("time") * 1e6).round().cast(pl.Int64).cast(pl.Datetime("us", "UTC"))
    return pl.DataFrame(columns).with_columns(
        event_timestamp=pl.when(pl.col("kind") == Kind.REVIEW.value).then(moment),
        # For a feature view of the user's own on these files: Feast's join passes over rows with no
        # timestamp, and breaks ties by the highest value here, which is the first review to arrive.
        precedence=(2**50 - pl.col("sequence")).cast(pl.Datetime("us", "UTC")),
    )


def events_of(rows: pl.DataFrame) -> list[Event]:
    check_kinds(rows["kind"].to_numpy())
    events: list[Event] = []
    fields = rows.select("kind", "time", "verified", *_EVENT_FIELDS, *_RARE_FIELDS)
    for kind, time, verified, user, item, rating, title, text, *rare in fields.iter_rows():
        categories, available, parent, attributes, request, value, visitor, subject, body = rare
        match kind:
            case Kind.REVIEW | Kind.REANALYSIS:
                events.append(Review(user, item, rating, title, text, time, verified))
            case Kind.ITEM:
                attributes = attributes and msgspec.json.decode(attributes)
                events.append(Item(item, title, categories, available, time, parent, attributes))
            case Kind.VIEW:
                events.append(View(user, item, time, request))
            case Kind.CART:
                events.append(Cart(user, item, time, request))
            case Kind.PURCHASE:
                events.append(Purchase(user, item, time, request, value))
            case Kind.IDENTIFY:
                events.append(Identify(user, visitor, time))
            case Kind.SEEN:
                events.append(Seen(user, item, time))
            case Kind.DELETE_REVIEW:
                events.append(DeleteReview(user, item, time))
            case Kind.DELETE_USER | Kind.LIFT_ERASURE:
                events.append(DeleteUser(user, time))
            case Kind.DIRECTIVE:
                events.append(Directive(subject, body, item, user, time))
    return events


def events_format() -> TableFormat:
    return TableFormat(to_rows([], 0).schema, {"fact": LAYOUTS["fact"]}, _converted)


def _converted(rows: pl.LazyFrame, layouts: Layouts) -> pl.LazyFrame:
    def convert(facts: pl.Series) -> pl.Series:
        current = current_facts(b"".join(facts.to_list()), layouts)
        return pl.Series(np.frombuffer(current, _WHOLE_FACT).tolist(), dtype=pl.Binary)

    return rows.with_columns(
        pl.col("facts").map_batches(convert, pl.Binary, is_elementwise=True),
        pl.col("verified").fill_null(False),
        pl.col("revision").fill_null(pl.col("has_aspects").cast(pl.UInt32)),
    )


def facts_in(rows: pl.DataFrame) -> Records:
    return np.frombuffer(bytearray().join(rows["facts"].to_list()), FACT)


def _field(events: Sequence[Event], name: str, dtype: pl.DataType) -> pl.Series:
    values: list[Any] = [getattr(event, name, None) for event in events]
    if name == "attributes":
        values = [msgspec.json.encode(value).decode() if value else None for value in values]
    return pl.Series(name, values, dtype)


def feature_columns(side: str, profiles: bytes, aspects: int) -> list[pl.Series]:
    features = features_of(np.frombuffer(profiles, PROFILE), aspects)
    columns = [pl.Series(f"{side}_{name}", v, nan_to_null=True) for name, v in features._asdict().items()]
    return [column.arr.to_list() if column.dtype == pl.Array else column for column in columns]
