"""The JSON schema of posted events. It describes what `reviewcore.contract.events` checks."""

from typing import Any

from reviewcore.contract.api import MAX_EVENTS
from reviewcore.contract.events import MAX_CATEGORIES, MAX_ID_CHARS, MAX_TEXT_CHARS, MAX_TITLE_CHARS, STARS

_ID = {"type": ["string", "integer"], "minLength": 1, "maxLength": MAX_ID_CHARS}
_TITLE = {"type": ["string", "null"], "maxLength": MAX_TITLE_CHARS}
_FLAG = {"enum": [True, False, 1, 0, None]}
_TIME = {
    "type": ["number", "string", "null"],
    "minimum": 0,
    "minLength": 1,
    "description": "Unix seconds to nanoseconds, or ISO 8601; at most a day ahead. Default: on arrival.",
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
    ),
    _event("seen", "A purchase without a review.", ["user", "item"]),
    _event("delete_review", "Takes a review back.", ["user", "item"]),
    _event("delete_user", "Erases a user, and rejects their later events. Needs the admin key.", ["user"]),
]

BODY_SCHEMA = {
    "anyOf": [*_EVENTS, {"type": "array", "maxItems": MAX_EVENTS, "items": {"anyOf": _EVENTS}}],
    "examples": [{"user": "u1", "item": "B0001", "rating": 4, "title": "Solid", "text": "Warm tone."}],
}
