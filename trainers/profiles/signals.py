"""A user's latest views, carts and purchases. They are kept apart, so as not to push out any review."""

from typing import Annotated

from reviewcore.formats.facts import Fact
from reviewcore.formats.records import Float64, Int64, Record, UInt8, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Component, getter
from trainers.pipeline.rows import PURCHASE_LIKING, VIEW_LIKING, Action, UserRow, is_signal
from trainers.pipeline.shop import Shop, Update
from trainers.profiles.history import VISIT_SECONDS

LATEST_SIGNALS = 16
_MOST_REPEATS = 255


class Signal(Record):
    """All that the user did lately with one item."""

    item: Int64  # 0 past the last
    time: Float64  # the latest
    action: UInt8  # the strongest of that visit
    repeats: UInt8


class LatestSignals(Record):
    latest: Annotated[Vector[Signal], LATEST_SIGNALS]  # newest first


signals_of = getter(UserRow, LatestSignals)


@inner
def signal_liking(action: int) -> float:
    return VIEW_LIKING if action == Action.VIEW else PURCHASE_LIKING


@inner
def is_news(user: UserRow, fact: Fact, action: int) -> bool:
    """Within a visit, an item counts once as viewed, once as in the cart and once as bought."""
    for signal in signals_of(user).latest:
        if signal.item == fact.item:
            return action > signal.action or abs(fact.time - signal.time) > VISIT_SECONDS
    return True


class Signals(Component):
    name = "signals"
    parts = {UserRow: LatestSignals}

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        """Files the item by its time, so that a late event does not pass for the newest."""
        fact, step, user, _, _ = update
        if not is_signal(step):
            return
        latest, at = signals_of(user).latest, 0
        while at + 1 < LATEST_SIGNALS and latest[at].item not in (0, fact.item):
            at += 1
        old, action, repeats = latest[at], step.action, 0
        if old.item and old.time > fact.time:
            return
        if old.item == fact.item:
            repeats = min(old.repeats + 1, _MOST_REPEATS)
            action = action if step.is_news else old.action + 0
        while at and latest[at - 1].time <= fact.time:
            latest[at] = latest[at - 1]
            at -= 1
        latest[at].item, latest[at].time, latest[at].action, latest[at].repeats = (
            fact.item,
            fact.time,
            action,
            repeats,
        )
