"""A user's latest interactions: the items that they reviewed or have seen."""

from typing import Annotated

from reviewcore.formats.records import Float32, Float64, Int16, Int64, Record, UInt8, Vector
from reviewcore.system.compiled import brief, inner
from trainers.pipeline.component import Component, getter
from trainers.pipeline.rows import DAY, Action, UserRow, changes_interaction, has_interaction
from trainers.pipeline.shop import Shop, Update
from trainers.profiles.rating_stats import counted_rating

RECENT = 24
ABSENT = -1  # in place of a position
# Amazon's times are whole days, so a visit is a little under one.
VISIT_SECONDS = 0.75 * DAY


class Interaction(Record):
    item: Int64  # 0 past the last
    time: Float64
    stars: Float32  # 0 for a purchase
    residual: Int16  # times RESIDUAL_SCALE
    liking: UInt8  # its pair's


class Latest(Record):
    interactions: Annotated[Vector[Interaction], RECENT]  # newest first


latest_of = getter(UserRow, Latest)


@inner
def position_of(latest: Latest, item: int) -> int:
    for r in range(RECENT):
        if latest.interactions[r].item == item:
            return r
    return ABSENT


@inner
def position_by_time(latest: Latest, time: float) -> int:
    position = 0
    while (
        position < RECENT and latest.interactions[position].item and latest.interactions[position].time > time
    ):
        position += 1
    return position


@inner
def _forget(latest: Latest, item: int) -> None:
    position = position_of(latest, item)
    if position != ABSENT:
        for r in range(position, RECENT - 1):
            latest.interactions[r] = latest.interactions[r + 1]
        last = latest.interactions[RECENT - 1]
        last.item = last.time = last.stars = last.residual = last.liking = 0


@inner
def _remember(latest: Latest, item: int, time: float, stars: float, residual: int, liking: int) -> None:
    """Files the item by its time, so that a late event does not pass for the newest."""
    position = position_of(latest, item)
    if position == ABSENT or latest.interactions[position].time != time:
        _forget(latest, item)
        position = position_by_time(latest, time)
        for r in range(RECENT - 1, position, -1):
            latest.interactions[r] = latest.interactions[r - 1]
    if position < RECENT:
        filed = latest.interactions[position]
        filed.item, filed.time, filed.stars, filed.residual, filed.liking = (
            item,
            time,
            stars,
            residual,
            liking,
        )


@brief
def add_viewed(users: Vector[UserRow], slot: int, items: Vector[int], time: float) -> None:
    """For one request, treats the items as just bought. An item that the user rated keeps its stars."""
    latest = latest_of(users[slot])
    for item in items:
        position = position_of(latest, item)
        stars = 0.0 if position == ABSENT else latest.interactions[position].stars
        _remember(latest, item, time, stars, 0, 0)


class History(Component):
    name = "history"
    parts = {UserRow: Latest}

    @staticmethod
    @inner
    def retract(shop: Shop, update: Update) -> None:
        """The item keeps its position."""
        latest = latest_of(update.user)
        position = position_of(latest, update.item.key)
        if position != ABSENT:
            latest.interactions[position].stars = latest.interactions[position].residual = 0

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        _, step, user, item, pair = update
        if not changes_interaction(step):
            return
        # An erasure goes through the user's history anew, so as to find each link that they made.
        if has_interaction(pair) or step.action == Action.ERASE:
            counted = counted_rating(pair)
            liking = step.liking_before if step.action == Action.ERASE else pair.liking
            _remember(
                latest_of(user), item.key, pair.first_time, counted.stars, counted.user_residual, liking
            )
        else:
            _forget(latest_of(user), item.key)
