"""The fields that every row has. Components add parts of their own: see trainers.pipeline.component."""

from enum import IntEnum
from typing import Annotated

from reviewcore.formats.records import Bool, Float64, Int32, Int64, Record, UInt8, UInt32, Vector
from reviewcore.monitoring.accuracy import MODELS
from reviewcore.state.table import Keys, Row
from reviewcore.system.compiled import inner
from trainers.pipeline.top_lists import MIXER

HOUR, DAY = 3600.0, 86_400.0
STARS = 5
# Shares that an edit must take back exactly are integers, out of this.
PERCENT = 100


class Entity(Row):
    """A user or an item."""

    interactions: Int32  # pairs with a standing review, or that are seen


class UserRow(Entity):
    begun: Int32  # interactions, deleted ones included
    signals: Int32  # views, carts and purchases
    alias: Int64  # the user that this visitor was identified as, or 0
    unit: Int64  # whose variant of an experiment they get; 0 for their own
    has_bought: Bool
    erased: Bool


class ItemRow(Entity):
    edition: Int32  # how often its catalogue entry has changed; 0 if it has none
    first_time: Float64  # of its first interaction, or of its listing until there is one
    popularity: Int64  # its interactions and signals, each by its influence, in PERCENT
    revised: Int64  # the sequence of the last event that touched one of its reviews


class Status(IntEnum):
    NONE = 0
    STANDING = 1
    DELETED = 2


class LedgerEntry(Record):
    """Which version of a review stands. Within a batch, it is ahead of the rest of its row."""

    time: Float64
    digest: Int64
    bought_time: Float64
    revision: UInt32
    status: UInt8
    verified: Bool
    seen: Bool
    bought: Bool
    muted: Bool  # the review has no influence
    scored: Bool  # it has had a rated review, which was predicted


class PairRow(Row):
    """One user and one item."""

    ledger: LedgerEntry
    first_time: Float64
    bought_time: Float64  # of the latest purchase
    position: Int32  # among its user's, from 1
    reviewed: Bool
    seen: Bool
    bought: Bool
    influence: UInt8  # in PERCENT: how far it counts for its item
    liking: UInt8  # in PERCENT, times its influence: how far it speaks for the item


class ModelRow(Record):
    """The one row of the numbers that belong to no user or item."""

    clock: Float64  # the stream's time: the latest of any interaction
    popularity: Int64  # of all items
    last_item: Int64  # of the latest interaction
    reviews: Int64
    users: Int64
    items: Int64


class SettingsRow(Record):
    """Holds each component's settings."""


class Action(IntEnum):
    """What the learner does with an event. From ADD on, it is accepted."""

    OUTDATED = -1  # ignored, since its review has a later version
    IGNORE = 0
    REFUSE = 1
    ADD = 2  # a review, or an edit of one
    REDATE = 3  # the standing review again, with a later time
    REANALYSE = 4
    SEE = 5
    DELETE = 6
    ERASE = 7  # one pair of an erased user
    LIST_ITEM = 8
    OBEY = 9  # a directive, or an identification
    REWEIGH = 10  # a standing review gets another influence
    VIEW = 11  # these three are the signals
    CART = 12
    BUY = 13


class Step(Record):
    """The learner's working record of one event. It is not stored."""

    action: Int64
    user: Int64  # these three are slots
    item: Int64
    pair: Int64
    influence: UInt8  # in PERCENT
    teaches: Bool  # what all users and items share may learn from it
    forgotten: Bool  # a view or a cart from a time whose visitors are forgotten
    adopted: Bool  # a visitor's, which now counts for their user too, and not again for its item
    is_news: Bool  # it is a signal that says more than the user's earlier ones of this visit
    is_first: Bool  # it begins its pair's interaction
    lateness: Float64  # 0 for an event of the present. Each unit halves how much it says about the present
    liking_before: UInt8  # the pair's
    liking: UInt8
    has_bought: Bool  # the pair was bought or seen before it
    replaces: Bool  # it takes the place of a standing review
    observed: Bool  # the caller wants to see the state just before it
    paused: Bool  # that has been done
    scored: Bool  # it is its pair's first rated review, for which the rest is filled
    probabilities: Annotated[Vector[Float64], STARS]  # as served
    means: Annotated[Vector[Float64], len(MODELS)]  # each model's answer for squared error, or NaN
    medians: Annotated[Vector[Float64], len(MODELS)]  # and for absolute error


# Positions in a step's means and medians.
SERVED, ONLINE, RIVER_MF, RUNNING_MEAN, RUNNING_MEDIAN = map(
    MODELS.index, ("served", "online", "river_mf", "running_mean", "running_median")
)


def pair_keys(users: Keys, items: Keys) -> Keys:
    """Its own inverse: given pairs' keys in place of items, it gives the items."""
    keys: Keys = pair_key.py_func(users, items)  # type: ignore[attr-defined]
    return keys


@inner
def is_known(item: ItemRow) -> bool:
    return item.interactions > 0 or item.edition != 0 or item.popularity > 0


@inner
def has_interaction(pair: PairRow) -> bool:
    return pair.reviewed or pair.seen


@inner
def changes_interaction(step: Step) -> bool:
    """Whether the event can change its pair's stars or liking."""
    return step.action in (Action.ADD, Action.SEE, Action.DELETE, Action.ERASE, Action.REWEIGH)


@inner
def is_signal(step: Step) -> bool:
    return step.action >= Action.VIEW


@inner
def counts_review(step: Step) -> bool:
    return step.action in (Action.ADD, Action.REWEIGH)


@inner
def popularity_of(item: ItemRow) -> float:
    return item.popularity / PERCENT


@inner
def pair_key(user: int, item: int) -> int:
    return item ^ (user * MIXER)


PURCHASE_LIKING, VIEW_LIKING = 0.8, 0.5  # a cart counts as a purchase
DISLIKED_STARS, _LIKED_STARS = 2.0, 4.0


@inner
def liking_of(stars: float) -> float:
    """From 0 at two stars to 1 at four. A purchase has no stars."""
    if stars == 0:
        return PURCHASE_LIKING
    return min(1.0, max(0.0, (stars - DISLIKED_STARS) / (_LIKED_STARS - DISLIKED_STARS)))
