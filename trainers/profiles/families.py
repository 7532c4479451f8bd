"""Which items are variants of one product: those with one parent, or else with the same reviews."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.records import Bool, Int64, Record, UInt16, Vector
from reviewcore.state.state import Rows, State
from reviewcore.state.table import MISSING, Keys, change, find, has, slot_of
from reviewcore.system.compiled import compiled, inner
from trainers.pipeline.component import Component, getter, part_in
from trainers.pipeline.rows import Action, ItemRow, ModelRow, UserRow, is_known
from trainers.pipeline.shop import Shop, Update
from trainers.pipeline.top_lists import MIXER, family_of, post
from trainers.profiles.catalogue import listing_of, new_listing_of

NO_FAMILY = 0
_BINS, _BIN_SHIFT, _VALUE_SHIFT = 16, 56, 32
_LEAST_KEYWORDS = 3  # "Great, thanks" on two items does not make them one product
_LEAST_SHARED = 2  # bins
_JOINING_SHARE, _LEAVING_SHARE = 0.5, 0.25  # of the bins. Apart, since one item gets each review first
_MEMBERS = family_of("variants")


class Kin(Record):
    family: Int64  # the key of its parent, or of one of the items that share its reviews, or NO_FAMILY
    is_declared: Bool  # it has a parent, or is one
    is_parent: Bool
    sketch: Annotated[Vector[UInt16], _BINS]  # the highest hash of its reviews in each bin, or 0


class LastText(Record):
    """The user's latest review with words."""

    digest: Int64
    item: Int64


class FamilyCounts(Record):
    declared: Int64  # how often an item was given a parent


kin_of = getter(ItemRow, Kin)
_last_text = getter(UserRow, LastText)
_counts = getter(ModelRow, FamilyCounts)


@inner
def _resemblance(first: Kin, second: Kin) -> float:
    shared = filled = 0
    for n in range(_BINS):
        filled += first.sketch[n] != 0 or second.sketch[n] != 0
        shared += first.sketch[n] != 0 and first.sketch[n] == second.sketch[n]
    return shared / filled if shared >= _LEAST_SHARED else 0.0


@inner
def have_same_reviews(first: Kin, second: Kin) -> bool:
    return _resemblance(first, second) > _JOINING_SHARE


@inner
def _has_words(update: Update) -> bool:
    return update.step.action == Action.ADD and update.fact.analysis.keywords[_LEAST_KEYWORDS - 1] != 0


@inner
def _copied_from(update: Update) -> int:
    """The other item on which the user has just left the same stars and words, or 0."""
    last = _last_text(update.user)
    return last.item if last.digest == update.fact.digest and last.item != update.item.key else 0


@inner
def _joint_family(item: ItemRow, other: ItemRow) -> int:
    """Where two families meet, the lower key spreads from item to item with each copied review."""
    first, second = kin_of(item).family, kin_of(other).family
    return min(first, second) if first and second else first or second or other.key


@inner
def _join(shop: Shop, item: ItemRow, family: int) -> None:
    kin_of(item).family = family
    if family:
        post(shop.lists, _MEMBERS ^ family, item.key, float(item.popularity))


@inner
def _learn_parent(shop: Shop, item: ItemRow) -> None:
    kin, parent = kin_of(item), listing_of(item).parent
    if parent:
        _counts(shop.model).declared += 1
        # The parent may be an item too, as where a shop attaches reviews to the product and not the size.
        row = change(shop.items, slot_of(shop.items, parent))
        kin_of(row).is_parent = kin_of(row).is_declared = kin.is_declared = True
        if not listing_of(row).parent:
            _join(shop, row, parent)
        _join(shop, item, parent)
    elif kin.is_declared:
        kin.is_declared = kin.is_parent
        _join(shop, item, item.key if kin.is_parent else NO_FAMILY)


@inner
def _learn_text(shop: Shop, update: Update) -> None:
    fact, _, user, item, _ = update
    kin, copied, mixed = kin_of(item), _copied_from(update), (fact.digest ^ fact.user) * MIXER
    at = (mixed >> _BIN_SHIFT) % _BINS
    kin.sketch[at] = max(kin.sketch[at], (mixed >> _VALUE_SHIFT) & 0xFFFF | 1)
    _last_text(user).digest, _last_text(user).item = fact.digest, item.key
    if kin.is_declared:
        return
    if kin.family and kin.family != item.key:
        eldest = shop.items.rows[slot_of(shop.items, kin.family)]
        if _resemblance(kin, kin_of(eldest)) < _LEAVING_SHARE:
            kin.family = NO_FAMILY
    if copied:
        other = shop.items.rows[slot_of(shop.items, copied)]
        if not kin_of(other).is_declared and have_same_reviews(kin, kin_of(other)):
            family = _joint_family(item, other)
            _join(shop, change(shop.items, slot_of(shop.items, copied)), family)
            _join(shop, item, family)


class Families(Component):
    """Finds items with the same reviews by one-permutation MinHash (Li, Owen and Zhang 2012):

        resemblance(i, j) = bins in which their sketches agree / bins that either has filled

    Two items are compared only when a user leaves the same review on one after the other.

    >>> from trainers.online.example import after_learning
    >>> texts = {"u1": "Narrow heel and a stiff sole", "u2": "The laces and the toe box of this runner"}
    >>> shoes = [(user, size, 5, text) for user, text in texts.items() for size in ("eight", "nine")]
    >>> with after_learning(*shoes, ("u3", "sock", 5)) as shop:
    ...     len(shop.recommend(None, 3).items)
    2
    """

    name = "families"
    parts = {ItemRow: Kin, UserRow: LastText, ModelRow: FamilyCounts}

    def warm_up(self) -> None:
        with_own_reviews(self.state.items.cached.rows, *members_of(self.state, np.ones(1, np.int64)))

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        item, ready = update.item, True
        family = kin_of(item).family
        if update.step.action == Action.LIST_ITEM:
            parent = new_listing_of(update.step).listing.parent
            if parent:
                ready &= has(shop.items, parent) & has(shop.lists, _MEMBERS ^ parent)
            ready &= not kin_of(item).is_parent or has(shop.lists, _MEMBERS ^ item.key)
        elif _has_words(update):
            ready &= not family or has(shop.items, family)
            copied = _copied_from(update)
            if copied:
                slot = find(shop.items, copied)
                ready &= slot != MISSING
                if slot != MISSING:
                    ready &= has(shop.lists, _MEMBERS ^ (kin_of(shop.items.rows[slot]).family or copied))
        return ready & (not family or has(shop.lists, _MEMBERS ^ family))

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        if update.step.action == Action.LIST_ITEM:
            _learn_parent(shop, update.item)
        elif _has_words(update):
            _learn_text(shop, update)
        if update.step.is_first:  # a large family's list keeps its most chosen members
            _join(shop, update.item, kin_of(update.item).family)


def families_of(state: State, slots: Keys) -> Keys:
    families: Keys = part_in(state.items.rows, Kin)["family"][slots]
    return families


@compiled
def _members_among(items: Vector[ItemRow], slots: Keys, family: int) -> Keys:
    """A family's list may still hold items that have left it."""
    members, count = np.empty(len(slots), np.int64), 0
    for slot in slots:
        if kin_of(items[slot]).family == family and is_known(items[slot]):
            place = count
            while place and items[members[place - 1]].popularity < items[slot].popularity:
                members[place] = members[place - 1]
                place -= 1
            members[place] = slot
            count += 1
    return members[:count]


def listed_members(state: State, families: Keys) -> NDArray[np.int64]:
    """A row of keys for each family, padded with 0. Some may have left it."""
    (slots,) = state.load(Rows(state.lists, _MEMBERS ^ families))
    listed: NDArray[np.int64] = state.lists.rows["items"][slots]
    return listed


def members_of(state: State, families: Keys) -> list[Keys]:
    """The slots of each family's items, the most chosen first. Of a large one, there are 64."""
    listed = listed_members(state, families)
    state.fetch([Rows(state.items, listed[listed != 0])])
    return [
        _members_among(state.items.cached.rows, state.items.slots(keys[keys != 0]), family)
        for keys, family in zip(listed, families.tolist(), strict=True)
    ]


@compiled
def with_own_reviews(items: Vector[ItemRow], slots: Keys) -> Keys:
    """Those that have reviews, less any that only repeat an earlier one's."""
    kept, count = np.empty(len(slots), np.int64), 0
    for slot in slots:
        is_own = items[slot].interactions > 0
        for n in range(count):
            is_own = is_own and not have_same_reviews(kin_of(items[slot]), kin_of(items[kept[n]]))
        kept[count] = slot
        count += is_own
    return kept[:count]
