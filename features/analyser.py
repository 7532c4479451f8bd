"""Turns events into the facts that the learner reads."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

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
    wording,
)
from reviewcore.formats.facts import FACT, Kind, Records, id_key

_KINDS = {
    Review: Kind.REVIEW,
    Item: Kind.ITEM,
    Seen: Kind.SEEN,
    DeleteReview: Kind.DELETE_REVIEW,
    DeleteUser: Kind.DELETE_USER,
    Directive: Kind.DIRECTIVE,
    View: Kind.VIEW,
    Cart: Kind.CART,
    Purchase: Kind.PURCHASE,
    Identify: Kind.IDENTIFY,
}


class Reader(Protocol):
    """A `TextModel`, which is the compiled reader, or a `CarefulReader`."""

    def analyse(self, documents: Sequence[str]) -> Records: ...


def facts_of(events: Sequence[Event], text: Reader) -> Records:
    """Every event must have its time. The caller fills in `offset`, `index` and `logged`."""
    facts = np.zeros(len(events), FACT)
    documents = [_document(event) for event in events]
    ratings = [event.rating or 0.0 if isinstance(event, Review) else 0.0 for event in events]
    facts["kind"] = [_KINDS[type(event)] for event in events]
    for side in ("user", "item"):
        ids = [getattr(event, side, None) for event in events]
        facts[side] = [0 if name is None else id_key(name) for name in ids]
    facts["verified"] = [isinstance(event, Review) and event.verified for event in events]
    facts["time"] = [event.time for event in events]
    facts["rating"] = ratings
    facts["digest"] = [id_key(f"{rating}\n{words}") for rating, words in zip(ratings, documents, strict=True)]
    facts["analysis"] = text.analyse(documents)
    return facts


def _document(event: Event) -> str:
    if isinstance(event, Review):
        return event.words
    if isinstance(event, Item):
        return wording(event.title, event.categories, event.attributes)
    return ""
