"""Decides from a file's first rows what it holds and how to read it, or refuses and says what is missing."""

import re
from dataclasses import dataclass
from typing import get_args

from reviewcore.contract.events import Directive, Event
from reviewcore.errors import BadInput
from streams.files import attributes, dates, layouts, names
from streams.files.cells import Cells, first_filled, word
from streams.files.columns import MOSTLY, Chooser
from streams.files.interactions import is_behaviour
from streams.files.layouts import Layout
from streams.files.options import ALL, EACH_ROW, OFF, NeedsOptions, ReadOptions
from streams.files.sample import Sample
from streams.files.summary import described

FIELDS = ("user", *names.REVIEW_NAMES, "status", "type", "categories", "available", "parent", "value")
EVENT_TYPES = tuple(kind.__struct_config__.tag for kind in get_args(Event) if kind is not Directive)
_OWN_FIELDS = {name for kind in get_args(Event) for name in kind.__struct_fields__} | {"type"}
REVIEWS, CATALOGUE, EVENTS, INTERACTIONS = "reviews", "catalogue", "events", "interactions"
ONE_KIND = {"views": "view", "carts": "cart", "purchases": "purchase"}
_ORDER_WORDS = "quantity qty invoice order transaction"
_SHOP_WORDS = "price brand vendor category categories stock"
_OPINION_WORDS = "review reviews comment comments feedback"
_COUNT_WORDS = "count num number total"

Columns = dict[str, list[str]]


@dataclass(frozen=True)
class Plan:
    holds: str
    layout: Layout
    columns: Columns  # a field that is here with no column is switched off
    constants: dict[str, str]  # fields that every row shares
    is_own: bool  # in our own format, whose values mean just what they say
    clock: str | None = None  # a column with the time of day, beside one with the date

    @property
    def name(self) -> str:
        return self.layout.name or ("a catalogue" if self.holds == CATALOGUE else self.holds)


def plan_for(sample: Sample, layout: Layout | None, is_json: bool, options: ReadOptions, stem: str) -> Plan:
    """`stem` is the file's name, which a refusal offers as the id of its one item."""
    given, constants = _given(sample, options)
    clock = _clock(sample)
    taken = [clock or "", *(column for columns in given.values() for column in columns)]
    chooser = Chooser(sample, taken)
    found = chooser.of_reviews(given)
    is_own = is_json and {"user", "item"} <= set(sample.columns) <= _OWN_FIELDS
    if is_own:
        found = {field: [field] if field in sample.columns else [] for field in found} | given
    found["type"] = given.get("type", _type_column(sample, found))
    kinds = [kind for column in found["type"] for kind in sample.values(column)]
    of_items = Chooser(sample, taken).of_items(given)
    layout = layout or layouts.by_columns(sample.columns, is_of_reviews=_has_user_id(found))
    if options.holds:
        holds = options.holds
    elif any(kind in EVENT_TYPES and kind != "review" for kind in kinds):
        holds, is_own = EVENTS, True
    elif layout.catalogue:
        holds = CATALOGUE
    elif is_own or (options.ids_optional and found["text"]):
        holds = REVIEWS
    else:
        holds = _holds(sample, chooser, found, of_items, is_of_people="user" in given)
    if holds == CATALOGUE:
        found = of_items
    elif holds in (*ONE_KIND, INTERACTIONS):
        constants |= {"event": ONE_KIND[holds]} if holds in ONE_KIND else {}
        found |= {"status": [], "title": [], "type": []} | (
            {"event": [], "rating": [], "text": []} if holds in ONE_KIND else {}
        )
        found["quantity"] = [column for column in sample.columns if word(column) in ("quantity", "qty")]
        paid = ("value", "revenue", "amount") + (() if found["quantity"] else ("price",))
        found["value"] = given.get("value", [column for column in sample.columns if word(column) in paid][:1])
    else:
        found["event"] = []
    columns = {field: each for field, each in found.items() if each or field in given}
    if layout.catalogue != (holds == CATALOGUE):
        layout = layouts.UNKNOWN
    plan = Plan(holds, layout, columns, constants, is_own, clock)
    if sample.rows and holds != EVENTS:
        _require(plan, sample, {} if holds == CATALOGUE else chooser.unclear, options, stem)
    return plan


def _given(sample: Sample, options: ReadOptions) -> tuple[Columns, dict[str, str]]:
    columns: Columns = {}
    constants = {}
    for field, column in options.columns.items():
        if field not in FIELDS and not field.startswith(attributes.PREFIX):
            raise BadInput(f"--columns takes {', '.join(FIELDS)} and attributes.NAME, and not {field!r}")
        if field in options.named_columns or column in sample.columns:
            columns[field] = [names.find(sample.columns, column)] if sample.rows else []
            continue
        if column == EACH_ROW and field != "user":
            raise BadInput(f"--columns takes {EACH_ROW} only for the user")
        columns[field] = []
        if column.startswith(ALL):
            constants[field] = column.removeprefix(ALL)
    return columns, constants


def _clock(sample: Sample) -> str | None:
    """A column called time may hold only the time of day."""
    named = (column for column in sample.columns if names.plain_name(column) in ("time", "reviewtime"))
    return next((column for column in named if sample.share(column, dates.is_clock) == 1), None)


def _type_column(sample: Sample, found: Columns) -> list[str]:
    """The one that tells our own events apart. A shop may use the word for something else."""
    for column in (column for column in sample.columns if names.plain_name(column) == "type"):
        kinds, behaviour = sample.values(column), _of_behaviour(sample, [column])
        is_ours = all(cells[column] in EVENT_TYPES and _has_no_opinion(cells, found) for cells in behaviour)
        if not kinds or (is_ours and any(kind in EVENT_TYPES for kind in kinds)):
            return [column]
    return []


def _of_behaviour(sample: Sample, columns: list[str]) -> list[Cells]:
    return [cells for cells in sample.rows if is_behaviour(first_filled(cells, columns))]


def _has_no_opinion(cells: Cells, found: Columns) -> bool:
    return first_filled(cells, found["rating"] + found["text"]) is None


def _has_user_id(found: Columns) -> bool:
    return any(names.fit(column, names.USER_IDS) for column in found.get("user", ()))


def _holds(sample: Sample, chooser: Chooser, found: Columns, of_items: Columns, is_of_people: bool) -> str:
    user, rating, text = found["user"], found["rating"], found["text"]
    if any(_has_no_opinion(cells, found) for cells in _of_behaviour(sample, found["event"])):
        return INTERACTIONS
    if is_of_people or _has_user_id(found):
        is_order = sample.with_word(_ORDER_WORDS) and not (rating or text or chooser.unclear)
        return "purchases" if is_order and not sample.with_word(_OPINION_WORDS) else REVIEWS
    describes_items = of_items["item"] and sum(map(bool, of_items.values())) > 1
    if not describes_items or (text and (user or names.has_word(text[-1], _OPINION_WORDS))):
        return REVIEWS
    (item,) = of_items["item"]
    has_one_title = not any(sample.varies_within_items(column, item) for column in of_items["title"])
    if not rating:
        if text and not sample.with_word(_SHOP_WORDS):
            return REVIEWS
        if has_one_title or sample.repeats(item) < MOSTLY * len(sample.rows):
            return CATALOGUE
    else:
        counts = set(sample.with_word(_COUNT_WORDS)) & set(sample.with_word("review reviews rating ratings"))
        if sample.varies_within_items(rating[-1], item):
            return REVIEWS
        if chooser.is_average(rating[-1]) or (counts and not text):
            return CATALOGUE
        if user or text:
            return REVIEWS
    raise NeedsOptions(
        f"this may be a catalogue ({_described(of_items, sample)}) or reviews ({_described(found, sample)}): "
        "say which, with --holds catalogue or --holds reviews",
        holds=CATALOGUE if has_one_title else REVIEWS,
    )


def _require(plan: Plan, sample: Sample, unclear: Columns, options: ReadOptions, stem: str) -> None:
    columns = plan.columns
    chosen = f"It chose {_described(columns, sample)}." if any(columns.values()) else ""
    for field in ("rating",) if options.ids_optional else ("user", "item", "rating", "time"):
        if rivals := unclear.get(field):
            message = (
                f"the {field} may be in any of {names.listed(rivals)}: name one with --columns. {chosen}"
            )
            raise NeedsOptions(message.rstrip(), columns={field: rivals[0]})
    needed = ["item"] if plan.holds == CATALOGUE else [] if options.ids_optional else ["user", "item"]
    present = {*plan.constants, *(field for field in columns if columns[field])}
    present |= {"user"} if options.columns.get("user") == EACH_ROW else set()
    missing = [field for field in needed if field not in present]
    # A bare title, with no stars and no text, is more likely the product's.
    titles = [
        c for c in columns.get("title", ()) if names.plain_name(c) != "title" or "title" in options.columns
    ]
    if plan.holds == REVIEWS and not (present & {"rating", "text"} or titles or plan.is_own):
        missing.append("rating")
    if missing:
        raise _refusal(missing, sample, columns, chosen, stem)
    for column in () if options.ids_optional else columns.get("time", ())[:1]:
        if sample.values(column) and not plan.is_own and sample.share(column, dates.is_time) < MOSTLY:
            raise NeedsOptions(
                f"the times in {column!r} cannot be read, such as {word(sample.values(column)[0])!r}: name "
                f"another column, or give --columns time={OFF} to keep the file's order. {chosen}",
                columns={"time": OFF},
            )


def _refusal(missing: list[str], sample: Sample, columns: Columns, chosen: str, stem: str) -> NeedsOptions:
    spare = [column for column in sample.columns if not any(column in each for each in columns.values())]
    # An item's id is on every row, and on more than one.
    ids = [
        c for c in spare if names.words_of(c)[-1:] == ("id",) and len(sample.values(c)) == len(sample.rows)
    ]
    ids = [column for column in ids if 0 < sample.repeats(column) < len(sample.rows) - 1]
    stars = list(filter(Chooser(sample, ()).looks_like_stars, spare))
    guesses = {
        "user": f"{ALL}me" if sample.with_word("my") else EACH_ROW,
        "item": next(iter(ids), ALL + (re.sub(r"[^\w-]+", "-", stem).strip("-") or "item")),
        "rating": next(iter(stars), None),
    }
    without = {
        "user": f"user={EACH_ROW} gives each row a user of its own, and user={ALL}NAME gives all rows one",
        "item": f"item={ALL}NAME gives all rows one item",
        "rating": "--holds views, carts or purchases reads rows without stars",
    }
    sentences = (
        f"no column is recognised as {' or '.join(missing)}.",
        f"The columns found are {names.listed(sample.columns)}.",
        chosen,
        f"Name the rest with --columns {','.join(f'{field}=COLUMN' for field in missing)}",
        "(by number, from 1, if there is no header).",
        f"If there is none, {'; '.join(without[field] for field in missing)}",
    )
    return NeedsOptions(
        " ".join(filter(None, sentences)),
        columns={field: guesses[field] for field in missing if guesses[field]},
        **({"holds": "purchases"} if "rating" in missing and not stars else {}),
    )


def _described(columns: Columns, sample: Sample) -> str:
    return described(main_columns(columns, sample))


def main_columns(columns: Columns, sample: Sample) -> dict[str, str]:
    """The first that is filled, for each field that has any."""
    return {field: next(filter(sample.values, each), each[0]) for field, each in columns.items() if each}
