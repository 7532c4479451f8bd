"""The JSON schema of posted events. It describes what `reviewcore.contract.events` checks."""

from typing import Any

from reviewcore.contract.api import MAX_EVENTS
from reviewcore.contract.events import (
    MAX_ATTRIBUTE_NAME_CHARS,
    MAX_ATTRIBUTE_VALUES,
    MAX_ATTRIBUTES,
    MAX_ATTRIBUTES_CHARS,
    MAX_CATEGORIES,
    MAX_ID_CHARS,
    MAX_TEXT_CHARS,
    MAX_TITLE_CHARS,
    STARS,
)

_ID = {"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID_CHARS}
_TITLE = {"type": ["string", "null"], "maxLength": MAX_TITLE_CHARS}
_FLAG = {"enum": [True, False, 1, 0, None]}
_TIME = {
    "type": ["number", "string", "null"],
    "minimum": 0,
    "minLength": 1,
    "description": "Unix seconds to nanoseconds, or ISO 8601; at most a day ahead. Default: on arrival.",
}
_REQUEST = {
    "type": ["string", "integer", "null"],
    "maxLength": MAX_ID_CHARS,
    "description": "The `request` of the list that led to this.",
}
_ATTRIBUTES = {
    "type": ["object", "null"],
    "maxProperties": MAX_ATTRIBUTES,
    "propertyNames": {"pattern": r"\S", "maxLength": MAX_ATTRIBUTE_NAME_CHARS},
    "additionalProperties": {
        "type": ["number", "boolean", "string", "array", "null"],
        "maxItems": MAX_ATTRIBUTE_VALUES,
        "items": {"type": "string"},
    },
    "description": f"They merge by name, and null removes one. At most {MAX_ATTRIBUTES_CHARS:,} characters.",
}


def _event(kind: str, meaning: str, ids: list[str], **fields: object) -> dict[str, Any]:
    usual = kind == "review"
    tag = {"enum": [kind, None] if usual else [kind]}
    return {
        "title": kind,
        "description": meaning,
        "type": "object",
        "required": ids if usual else ["type", *ids],
        "properties": {"type": tag, **dict.fromkeys(ids, _ID), **fields, "time": _TIME},
    }


_EVENTS = [
    _event(
        "review",
        "Needs a rating or some text. A later one for the same user and item is an edit.",
        ["user", "item"],
        rating={"enum": [*sorted(STARS), None]},
        title=_TITLE,
        text={"type": ["string", "null"], "maxLength": MAX_TEXT_CHARS},
        verified=_FLAG,
    ),
    _event(
        "item",
        "A catalogue entry. Fields that are left out keep their values.",
        ["item"],
        title=_TITLE,
        categories={
            "type": ["array", "null"],
            "maxItems": MAX_CATEGORIES,
            "items": {"type": ["string", "null"], "maxLength": MAX_ID_CHARS},
        },
        available=_FLAG,
        parent={
            "type": ["string", "integer", "null"],
            "maxLength": MAX_ID_CHARS,
            "description": "Items with the same one are variants of one product. Empty text removes it.",
        },
        attributes=_ATTRIBUTES,
    ),
    _event(
        "view", "A look at an item. The user may be any id of a visitor.", ["user", "item"], request=_REQUEST
    ),
    _event("cart", "An item was put in the cart.", ["user", "item"], request=_REQUEST),
    _event(
        "purchase",
        "An item was bought.",
        ["user", "item"],
        request=_REQUEST,
        value={"type": ["number", "null"], "minimum": 0, "description": "What was paid."},
    ),
    _event("identify", "Adds what a visitor did to the user who signs in.", ["user", "visitor"]),
    _event("seen", "A purchase without a review.", ["user", "item"]),
    _event("delete_review", "Takes a review back.", ["user", "item"]),
    _event("delete_user", "Erases a user, and rejects their later events. Needs the admin key.", ["user"]),
]

BODY_SCHEMA = {
    "anyOf": [*_EVENTS, {"type": "array", "maxItems": MAX_EVENTS, "items": {"anyOf": _EVENTS}}],
    "examples": [{"user": "u1", "item": "B0001", "rating": 4, "title": "Solid", "text": "Warm tone."}],
}
