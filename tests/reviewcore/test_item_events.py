from types import SimpleNamespace

import numpy as np
import pytest

from reviewcore.archive.rows import events_of, to_rows
from reviewcore.contract.events import (
    MAX_ATTRIBUTES,
    BadEvent,
    Cart,
    Identify,
    Item,
    Purchase,
    View,
    to_event,
)
from reviewcore.contract.wire import decode, encode
from reviewcore.formats.analysed import Analysed
from reviewcore.formats.facts import FACT, PROFILE, Kind

NOW = 1_700_000_000.0


def item(**fields):
    return to_event({"type": "item", "item": "B2", **fields}, NOW)


def test_attributes_keep_their_types_in_both_logs():
    given = {"price": 19.9, "stock": 3, "used": False, "brand": "Acme", "colours": ["red"], "gone": None}
    event = item(parent=7, attributes=given | {"huge": 10**30})
    assert event == Item("B2", parent="7", attributes=given | {"huge": 1e30})
    (message,) = encode([event])
    for copy in (*decode(message, NOW), *Analysed.decode(Analysed([event]).encode()).events):
        assert repr(copy) == repr(event)


@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"attributes": ["red"]}, "attributes must be an object"),
        ({"attributes": dict.fromkeys(map(str, range(MAX_ATTRIBUTES + 1)), 1)}, "at most 128 names"),
        ({"attributes": {" ": 1}}, "must have names"),
        ({"attributes": {"size": {"eu": 38}}}, "'size' is not"),
        ({"attributes": {"sizes": [38, 39]}}, "'sizes' is not"),
        ({"attributes": {"price": float("nan")}}, "'price' is not"),
        ({"attributes": {"price": 10**400}}, "'price' is not"),
        ({"attributes": {"story": "x" * 50_001}}, "more than 50,000 characters"),
        ({"parent": ["B"]}, "parent must be text"),
    ],
)
def test_a_bad_entry_is_refused_with_its_cause(fields, problem):
    with pytest.raises(BadEvent, match=problem):
        item(**fields)


def test_behaviour_travels_and_is_checked():
    events = [View("u", "B2", 3, "r"), Cart("u", "B2"), Purchase("u", "B2", 5, "r", 9.5), Identify("u", "v")]
    assert [entry for message in encode(events) for entry in decode(message, NOW)] == events
    with pytest.raises(BadEvent, match="value must be a number"):
        to_event({"type": "purchase", "user": "u", "item": "B2", "value": -1}, NOW)
    with pytest.raises(BadEvent, match="visitor must differ"):
        to_event({"type": "identify", "user": "u", "visitor": "u"}, NOW)


def test_the_archive_gives_entries_and_behaviour_back():
    events = [item(time=1, parent="B", attributes={"price": 19.9, "tags": ["é"], "gone": None}), item(time=2)]
    events += [View("u", "B2", 3, "r"), Cart("u", "B2", 4), Purchase("u", "B2", 5, "r", 9.5)]
    events += [Identify("u", "v", 6)]
    facts, profiles = np.zeros(len(events), FACT), np.zeros(len(events), PROFILE).tobytes()
    facts["kind"] = Kind.ITEM, Kind.ITEM, Kind.VIEW, Kind.CART, Kind.PURCHASE, Kind.IDENTIFY
    facts["time"] = [event.time for event in events]
    entry = SimpleNamespace(events=events, facts=facts.tobytes())
    entry.users_before = entry.items_before = profiles
    assert events_of(to_rows([entry], 0)) == events
