"""The events that users send, and the rules that each must meet."""

import math
import re
import sys
from bisect import bisect_right
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import msgspec

from reviewcore.errors import BadInput

MAX_ID_CHARS = 512
MAX_TITLE_CHARS = 5_000
MAX_TEXT_CHARS = 100_000
MAX_CATEGORIES = 32
MAX_ATTRIBUTES = 128  # of one event
MAX_ATTRIBUTE_NAME_CHARS = 128
MAX_ATTRIBUTE_VALUES = 128  # in one list
MAX_ATTRIBUTES_CHARS = 50_000  # of one event's text values together
_LONGEST_WORDING = 60  # characters of an attribute that describes its item
_LARGEST_EXACT_INTEGER = 2**53
MAX_SECONDS_AHEAD = 86_400
# As seconds this is the year 5138, and as milliseconds 1973, so no real time is ambiguous. Microseconds
# and nanoseconds each begin a thousand times later.
FIRST_MILLISECOND = 1e11
_UNITS_A_SECOND = (1, 1e3, 1e6, 1e9)
_FIRST_OF_UNIT = (FIRST_MILLISECOND, 1e3 * FIRST_MILLISECOND, 1e6 * FIRST_MILLISECOND)
STARS = frozenset(half / 2 for half in range(2, 11))
_SURROGATE = re.compile(r"[\ud800-\udfff]")
_QUOTED_NUMBER = re.compile(r"(?![0-9]{8}$)[0-9]+(\.[0-9]+)?")  # eight digits are an ISO date

Attribute = bool | int | float | str | list[str]


class _Event(msgspec.Struct, tag_field="type", omit_defaults=True, forbid_unknown_fields=True, gc=False):
    pass


class Review(_Event, tag="review"):
    user: str
    item: str
    rating: float | None = None
    title: str = ""
    text: str = ""
    time: float | None = None
    verified: bool = False  # the shop knows that its writer bought the item

    @property
    def words(self) -> str:
        """Title and text as the one document that is analysed."""
        return f"{self.title}\n{self.text}" if self.title else self.text


class Item(_Event, tag="item"):
    """A catalogue entry. A field that is None keeps its stored value."""

    item: str
    title: str | None = None
    categories: list[str] | None = None
    available: bool | None = None
    time: float | None = None
    parent: str | None = None  # items with the same one are variants of one product; "" removes it
    attributes: dict[str, Attribute | None] | None = None  # they merge by name, and None removes one


def wording(
    title: str | None, categories: list[str] | None, attributes: Mapping[str, Attribute | None] | None
) -> str:
    """An entry as the one document that is analysed. Links and long texts would drown its title."""
    values = (attributes or {}).values()
    texts = (text for value in values for text in (value if isinstance(value, list) else [value]))
    short = [t for t in texts if isinstance(t, str) and len(t) <= _LONGEST_WORDING and "://" not in t]
    return "\n".join([title or "", *(categories or ()), *short])


class Seen(_Event, tag="seen"):
    """A purchase without a review."""

    user: str
    item: str
    time: float | None = None


class View(_Event, tag="view"):
    user: str  # or any id of a visitor
    item: str
    time: float | None = None
    request: str | None = None  # of the list that led to it


class Cart(_Event, tag="cart"):
    user: str
    item: str
    time: float | None = None
    request: str | None = None


class Purchase(_Event, tag="purchase"):
    user: str
    item: str
    time: float | None = None
    request: str | None = None
    value: float | None = None  # what was paid


class Identify(_Event, tag="identify"):
    """Adds what a visitor did to the user who signs in."""

    user: str
    visitor: str
    time: float | None = None


class DeleteReview(_Event, tag="delete_review"):
    user: str
    item: str
    time: float | None = None


class DeleteUser(_Event, tag="delete_user"):
    user: str
    time: float | None = None


class Directive(_Event, tag="directive"):
    """An admin's decision. It enters through the log and is archived, but no producer can send one."""

    subject: str  # the name of the component that acts on it
    body: str  # JSON, in that component's form
    item: str | None = None
    user: str | None = None  # with one, the directive is erased together with that user
    time: float | None = None


Event = Review | Item | Seen | View | Cart | Purchase | Identify | DeleteReview | DeleteUser | Directive


class BadEvent(BadInput):
    """Says which field is wrong and why. It never quotes the value, which may be personal."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field} {problem}")
        self.field = field
        self.problem = problem


def to_event(fields: Mapping[str, Any], now: float) -> Event:
    """Checks decoded JSON against the contract. `time` stays None where it was not given."""
    kind = fields.get("type")
    time = to_time(fields.get("time"), now)
    if kind is None or kind == "review":
        return _review(fields, time)
    if kind == "view":
        return View(to_id(fields, "user"), to_id(fields, "item"), time, _request(fields))
    if kind == "cart":
        return Cart(to_id(fields, "user"), to_id(fields, "item"), time, _request(fields))
    if kind == "purchase":
        return Purchase(to_id(fields, "user"), to_id(fields, "item"), time, _request(fields), _value(fields))
    if kind == "identify":
        return _identify(fields, time)
    if kind == "item":
        return _item(fields, time)
    if kind == "seen":
        return Seen(to_id(fields, "user"), to_id(fields, "item"), time)
    if kind == "delete_review":
        return DeleteReview(to_id(fields, "user"), to_id(fields, "item"), time)
    if kind == "delete_user":
        return DeleteUser(to_id(fields, "user"), time)
    raise BadEvent(
        "type", "must be review, view, cart, purchase, identify, item, seen, delete_review or delete_user"
    )


def to_id(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    if type(value) is int:
        value = str(value)
    elif value is None or value == "":
        raise BadEvent(name, "is missing")
    elif type(value) is not str:
        raise BadEvent(name, "must be text or an integer")
    if len(value) > MAX_ID_CHARS:
        raise BadEvent(name, f"is longer than {MAX_ID_CHARS} characters")
    if not value.isascii() and _SURROGATE.search(value):
        raise BadEvent(name, "holds half of a Unicode surrogate pair, as when an emoji is cut in two")
    return value


def _review(fields: Mapping[str, Any], time: float | None) -> Review:
    user, item = to_id(fields, "user"), to_id(fields, "item")
    title = _text(fields.get("title"), "title", MAX_TITLE_CHARS) or ""
    text = _text(fields.get("text"), "text", MAX_TEXT_CHARS) or ""
    rating, verified = fields.get("rating"), _flag(fields, "verified") or False
    if rating is None:
        if not (text.strip() or title.strip()):
            raise BadEvent("rating", "is missing, and so is text: a review needs one of them")
        return Review(user, item, None, title, text, time, verified)
    if type(rating) not in (int, float) or rating not in STARS:
        raise BadEvent("rating", "must be a number from 1 to 5, in halves")
    return Review(user, item, float(rating), title, text, time, verified)


def _request(fields: Mapping[str, Any]) -> str | None:
    return None if fields.get("request") in (None, "") else to_id(fields, "request")


def _value(fields: Mapping[str, Any]) -> float | None:
    value = fields.get("value")
    if value is None:
        return None
    if type(value) not in (int, float) or not 0 <= value <= sys.float_info.max:
        raise BadEvent("value", "must be a number, 0 or more")
    return float(value)


def _identify(fields: Mapping[str, Any], time: float | None) -> Identify:
    user, visitor = to_id(fields, "user"), to_id(fields, "visitor")
    if visitor == user:
        raise BadEvent("visitor", "must differ from user")
    return Identify(user, visitor, time)


def _item(fields: Mapping[str, Any], time: float | None) -> Item:
    categories, available = fields.get("categories"), _flag(fields, "available")
    if categories is not None:
        if type(categories) is not list or len(categories) > MAX_CATEGORIES:
            raise BadEvent("categories", f"must be a list of at most {MAX_CATEGORIES} names")
        categories = [name for given in categories if (name := _text(given, "categories", MAX_ID_CHARS))]
    title = _text(fields.get("title"), "title", MAX_TITLE_CHARS)
    parent = fields.get("parent")
    if parent not in (None, ""):
        parent = to_id(fields, "parent")
    attributes = _attributes(fields.get("attributes"))
    return Item(to_id(fields, "item"), title, categories, available, time, parent, attributes)


def _attributes(given: object) -> dict[str, Attribute | None] | None:
    if given is None:
        return None
    if type(given) is not dict or len(given) > MAX_ATTRIBUTES:
        raise BadEvent("attributes", f"must be an object of at most {MAX_ATTRIBUTES} names")
    if not all(
        type(name) is str and name.strip() and len(name) <= MAX_ATTRIBUTE_NAME_CHARS for name in given
    ):
        raise BadEvent("attributes", f"must have names of 1 to {MAX_ATTRIBUTE_NAME_CHARS} characters")
    attributes = {_mended(name): _attribute(name, value) for name, value in given.items()}
    texts = ("".join(value) for value in attributes.values() if isinstance(value, str | list))
    if sum(map(len, texts)) > MAX_ATTRIBUTES_CHARS:
        raise BadEvent("attributes", f"hold more than {MAX_ATTRIBUTES_CHARS:,} characters of text")
    return attributes or None


def _attribute(name: str, value: Any) -> Attribute | None:
    if value is None or type(value) is bool:
        return value
    if type(value) is str:
        return _mended(value)
    if type(value) in (int, float) and abs(value) <= sys.float_info.max:
        return value if abs(value) <= _LARGEST_EXACT_INTEGER else float(value)
    if type(value) is list and len(value) <= MAX_ATTRIBUTE_VALUES and all(type(v) is str for v in value):
        return [_mended(text) for text in value]
    allowed = f"a number, true or false, text, or a list of at most {MAX_ATTRIBUTE_VALUES} texts"
    raise BadEvent("attributes", f"must each be {allowed}, and {name!r} is not")


def _flag(fields: Mapping[str, Any], name: str) -> bool | None:
    """Databases without booleans send 1 and 0."""
    value = fields.get(name)
    if value not in (None, True, False):
        raise BadEvent(name, "must be true or false")
    return None if value is None else bool(value)


def _text(value: object, name: str, limit: int) -> str | None:
    if value is None:
        return None
    if type(value) is not str:
        raise BadEvent(name, "must be text")
    if len(value) > limit:
        raise BadEvent(name, f"is longer than {limit:,} characters")
    return value if value.isascii() else _mended(value)


def _mended(text: str) -> str:
    """Puts U+FFFD in place of half an emoji, which cutting a JavaScript string leaves."""
    try:
        text.encode()  # far quicker than a search
    except UnicodeEncodeError:
        return text.encode("utf-16-le", "surrogatepass").decode("utf-16-le", "replace")
    return text


def to_time(value: object, now: float) -> float | None:
    if value is None:
        return None
    if isinstance(value, str) and _QUOTED_NUMBER.fullmatch(value):
        value = float(value)
    if isinstance(value, str):
        seconds = _iso_seconds(value)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        number = min(max(value, -1), 1e30)  # a JSON integer may not fit a float
        seconds = number / _UNITS_A_SECOND[bisect_right(_FIRST_OF_UNIT, number)]
    else:
        seconds = math.nan
    if not seconds >= 0:
        raise BadEvent("time", "must be Unix time, from seconds to nanoseconds, or ISO 8601, from 1970 on")
    if seconds > now + MAX_SECONDS_AHEAD:
        raise BadEvent("time", "is more than a day ahead")
    return seconds


def _iso_seconds(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return math.nan
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
