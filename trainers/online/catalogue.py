"""Item cards: the id behind each item's key, and its catalogue entry."""

from collections.abc import Sequence

import msgspec
import numpy as np

from reviewcore.contract.events import Event, Item
from reviewcore.formats.facts import Kind, Records
from trainers.online.steps import ADD, LIST_ITEM
from trainers.scoring.cells import Card, card_cell
from trainers.scoring.listing import cards_of
from trainers.scoring.lists import category_code
from trainers.scoring.state import State

_FIELDS = ("title", "categories", "available")


def update_cards(state: State, events: Sequence[Event], facts: Records, steps: Records) -> None:
    """Gives item events their verdicts, and each new item a card. The other verdicts must be in."""
    unshelved = (steps["verdict"] >= ADD) & (state.items.rows["shelved"][steps["item"]] == 0)
    chosen = np.flatnonzero((facts["kind"] == Kind.ITEM) | unshelved)
    keys = facts["item"][chosen].tolist()
    cards = dict(zip(keys, cards_of(state, keys), strict=True))
    for n, key in zip(chosen.tolist(), keys, strict=True):
        event, old = events[n], cards[key]
        card = old or Card(getattr(event, "item", ""))
        if isinstance(event, Item):
            card = _merged(card, event)
            if card != old:
                _describe(steps[n], card, old)
        if card != old:
            cards[key] = card
            state.uncommitted[card_cell(key)] = msgspec.msgpack.encode(card)


def _merged(card: Card, event: Item) -> Card:
    time = event.time or 0.0
    newer = {
        name: value
        for name in _FIELDS
        if (value := getattr(event, name)) is not None and time >= card.times.get(name, 0.0)
    }
    # An entry with no fields still lists the item.
    times = card.times | dict.fromkeys(newer, time) or {"available": 0.0}
    return msgspec.structs.replace(card, times=times, **newer)


def _describe(step: Records, card: Card, old: Card | None) -> None:
    codes = list(dict.fromkeys(map(category_code, card.categories or ())))
    step["verdict"], step["unavailable"] = LIST_ITEM, card.available is False
    step["categories"][: len(codes)] = codes
    step["reworded"] = old is None or (old.title, old.categories) != (card.title, card.categories)
