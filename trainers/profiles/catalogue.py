"""The catalogue: the id behind each item's key, and all that item events have said of it."""

from collections.abc import Collection, Mapping
from typing import Annotated

import msgspec
import numpy as np
from msgspec import Struct

from reviewcore.contract.conditions import CATEGORY, PARENT, normalised
from reviewcore.contract.events import MAX_ATTRIBUTES, MAX_CATEGORIES, Attribute, Item, wording
from reviewcore.formats.facts import Kind, id_key
from reviewcore.formats.records import Bool, Int64, Record, Records, UInt32, Vector, is_among
from reviewcore.state.keys import card_cell
from reviewcore.state.state import State
from reviewcore.system.compiled import inner
from trainers.index.codes import codes_of
from trainers.index.postings import IndexWriter
from trainers.pipeline.component import Batch, Component, getter, part_in
from trainers.pipeline.rows import Action, ItemRow, ModelRow, Step
from trainers.pipeline.shop import Shop, Update

WHOLE_SHOP = 0  # a code that no category has
_BRAND = "brand"
_FIELDS = ("title", "categories", "available", "parent")
MOST_STORED_ATTRIBUTES = 2 * MAX_ATTRIBUTES  # of one item, removed ones included


class Card(Struct, array_like=True):
    """An item's id and catalogue entry. Each field has its own time, since events merge field by field."""

    item: str
    title: str | None = None
    categories: list[str] | None = None
    available: bool | None = None
    times: dict[str, float] = {}
    parent: str | None = None
    attributes: dict[str, Attribute] = {}
    attribute_times: dict[str, float] = {}  # a removed one keeps its time, so that no older event revives it


class Listing(Record):
    """What compiled code needs of a card."""

    unavailable: Bool
    parent: Int64  # its key, or 0
    brand: UInt32  # a code, or 0
    category: UInt32  # the narrowest
    categories: Annotated[Vector[UInt32], MAX_CATEGORIES]  # their codes; 0 pads


class Carded(Record):
    listing: Listing
    position: Int64  # among the items, as they became known, from 1; 0 for an item without a card


class CatalogueCounts(Record):
    items: Int64  # that have a card
    edits: Int64  # of what the index holds


class NewListing(Record):
    listing: Listing
    reworded: Bool


_carded = getter(ItemRow, Carded)
new_listing_of = getter(Step, NewListing)
_decode_card = msgspec.msgpack.Decoder(Card).decode


def category_code(name: str) -> int:
    return id_key(normalised(name)) & 0xFFFFFFFF or WHOLE_SHOP + 1


def cards_of(state: State, items: Collection[int]) -> list[Card | None]:
    return [_decode_card(card) if card else None for card in state.read([card_cell(item) for item in items])]


def terms_of(card: Card) -> dict[str, set[int]]:
    """The codes under which the index lists the item, by name."""
    terms: dict[str, set[int]] = {}
    for name, value in (*card.attributes.items(), (CATEGORY, card.categories), (PARENT, card.parent or None)):
        if value is not None:
            terms.setdefault(normalised(name), set()).update(codes_of(value))
    return terms


@inner
def listing_of(item: ItemRow) -> Listing:
    return _carded(item).listing


@inner
def number_of(item: ItemRow) -> int:
    """Its bit in a bitmap, or -1."""
    return _carded(item).position - 1


@inner
def is_in(listing: Listing, category: int) -> bool:
    for code in listing.categories:
        if code == category or code == 0:
            return code != 0
    return False


class Catalogue(Component):
    name = "cards"
    version = 2
    parts = {ItemRow: Carded, ModelRow: CatalogueCounts, Step: NewListing}

    def before_batch(self, batch: Batch) -> None:
        """Gives catalogue entries their actions, and each new item a card."""
        events, facts, steps = batch
        is_new = is_among(steps["action"], (Action.ADD, Action.SEE)) | (steps["action"] >= Action.VIEW)
        is_new &= (self.state.items.rows["popularity"][steps["item"]] == 0) & ~steps["adopted"]
        chosen = np.flatnonzero((facts["kind"] == Kind.ITEM) | is_new)
        if not len(chosen):
            return
        keys, times, slots = facts["item"][chosen].tolist(), facts["time"][chosen], steps["item"][chosen]
        cards, index = dict(zip(keys, cards_of(self.state, keys), strict=True)), IndexWriter()
        positions = part_in(self.state.items.rows, Carded)["position"]
        (counts,) = part_in(self.state.model, CatalogueCounts)
        items, edits = counts.item()
        for n, key, time, slot in zip(chosen.tolist(), keys, times.tolist(), slots.tolist(), strict=True):
            event, old = events[n], cards[key]
            card = before = old or Card(getattr(event, "item", ""))
            if old is None:
                items = positions[slot] = items + 1
            if isinstance(event, Item):
                card = _merged(card, event, time)
                if card != old:
                    _describe(steps[n], card, old)
                if _indexed(card) != _indexed(before):
                    index.change(positions.item(slot) - 1, terms_of(old) if old else {}, terms_of(card))
                    edits += 1
            if card != old:
                cards[key] = card
                self.state.uncommitted[card_cell(key)] = msgspec.msgpack.encode(card)
        counts["items"], counts["edits"] = items, edits
        index.write(self.state)

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        if update.step.action == Action.LIST_ITEM:
            _carded(update.item).listing = new_listing_of(update.step).listing


def _indexed(card: Card) -> bytes:
    """As bytes, since Python takes True for 1."""
    return msgspec.msgpack.encode((card.categories, card.parent, card.attributes))


def _merged(card: Card, event: Item, time: float) -> Card:
    newer = {
        name: value
        for name in _FIELDS
        if (value := getattr(event, name)) is not None and time >= card.times.get(name, 0.0)
    }
    # An entry with no fields still lists the item.
    times = card.times | dict.fromkeys(newer, time) or {"available": 0.0}
    if event.attributes:
        newer["attributes"], newer["attribute_times"] = _merged_attributes(card, event.attributes, time)
    return msgspec.structs.replace(card, times=times, **newer)


def _merged_attributes(
    card: Card, given: Mapping[str, Attribute | None], time: float
) -> tuple[dict[str, Attribute], dict[str, float]]:
    newer = {name: value for name, value in given.items() if time >= card.attribute_times.get(name, 0.0)}
    values, times = {**card.attributes, **newer}, card.attribute_times | dict.fromkeys(newer, time)
    if len(times) > MOST_STORED_ATTRIBUTES:
        by_worth = sorted(times, key=lambda name: (values.get(name) is not None, times[name]))
        times = {name: times[name] for name in by_worth[-MOST_STORED_ATTRIBUTES:]}
    return {name: value for name in times if (value := values.get(name)) is not None}, times


def _describe(step: Records, card: Card, old: Card | None) -> None:
    codes, new = list(dict.fromkeys(map(category_code, card.categories or ()))), part_in(step, NewListing)
    listing = new["listing"]
    brand = next((value for name, value in card.attributes.items() if normalised(name) == _BRAND), None)
    step["action"], listing["unavailable"] = Action.LIST_ITEM, card.available is False
    if codes:
        listing["categories"][: len(codes)], listing["category"] = codes, codes[-1]
    if card.parent:
        listing["parent"] = id_key(card.parent)
    if isinstance(brand, str):
        listing["brand"] = category_code(brand)
    new["reworded"] = old is None or _wording(old) != _wording(card)


def _wording(card: Card) -> str:
    return wording(card.title, card.categories, card.attributes)
