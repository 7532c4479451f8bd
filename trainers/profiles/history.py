"""A user's latest interactions, and the seeds of a list that they give."""

from typing import Annotated

from reviewcore.formats.records import Bool, Float32, Float64, Int64, Record, Vector
from reviewcore.system.compiled import compiled, inner
from trainers.pipeline.component import Component, getter
from trainers.pipeline.pool import enter
from trainers.pipeline.rows import DAY, Action, UserRow, changes_interaction, has_interaction, liking_of
from trainers.pipeline.shop import Shop, Update, Work
from trainers.profiles.rating_stats import RESIDUAL_SCALE, counted_rating

RECENT = 24
ABSENT = -1  # in place of a position
# Amazon's times are whole days, so a visit is a little under one.
VISIT_SECONDS = 0.75 * DAY
_STEP_DECAY = 0.88  # of a seed's weight, with each liked item that came after it
# A seed from long before the user's latest interaction keeps this share of its weight.
_LASTING_SHARE, _LAG_SCALE = 0.4, 7 * DAY


class Interaction(Record):
    item: Int64  # 0 past the last
    time: Float64
    stars: Float32  # 0 for a purchase
    residual: Float32


class Latest(Record):
    interactions: Annotated[Vector[Interaction], RECENT]  # newest first


class Seed(Record):
    """A recent item that the user liked."""

    item: Int64
    position: Int64  # in their history
    liking: Float64
    order: Float64  # 1 for the latest seed, and less for each before it
    weight: Float64  # by liking, order and age


class Seeds(Record):
    count: Int64
    liking: Float64  # summed
    absence: Float64  # the seconds since the user's latest interaction
    visiting: Bool
    seeds: Annotated[Vector[Seed], RECENT]


latest_of = getter(UserRow, Latest)
seeds_of = getter(Work, Seeds)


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
def _set(interaction: Interaction, item: int, time: float, stars: float, residual: float) -> None:
    interaction.item, interaction.time, interaction.stars, interaction.residual = item, time, stars, residual


@inner
def _forget(latest: Latest, item: int) -> None:
    position = position_of(latest, item)
    if position != ABSENT:
        for r in range(position, RECENT - 1):
            latest.interactions[r] = latest.interactions[r + 1]
        _set(latest.interactions[RECENT - 1], 0, 0.0, 0.0, 0.0)


@inner
def _remember(latest: Latest, item: int, time: float, stars: float, residual: float) -> None:
    """Files the item by its time, so that a late event does not pass for the newest."""
    position = position_of(latest, item)
    if position == ABSENT or latest.interactions[position].time != time:
        _forget(latest, item)
        position = position_by_time(latest, time)
        for r in range(RECENT - 1, position, -1):
            latest.interactions[r] = latest.interactions[r - 1]
    if position < RECENT:
        _set(latest.interactions[position], item, time, stars, residual)


@compiled
def add_viewed(users: Vector[UserRow], slot: int, items: Vector[int], time: float) -> None:
    """For one request, treats the items as just bought. An item that the user rated keeps its stars."""
    latest = latest_of(users[slot])
    for item in items:
        position = position_of(latest, item)
        _remember(latest, item, time, 0.0 if position == ABSENT else latest.interactions[position].stars, 0.0)


class History(Component):
    name = "history"
    parts = {UserRow: Latest, Work: Seeds}
    most_entries = RECENT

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
            residual = counted.user_residual / RESIDUAL_SCALE
            _remember(latest_of(user), item.key, pair.first_time, counted.stars, residual)
        else:
            _forget(latest_of(user), item.key)

    @staticmethod
    @inner
    def prepare(shop: Shop, user: UserRow) -> bool:
        pool, seeds, interactions = shop.work.pool, seeds_of(shop.work), latest_of(user).interactions
        newest, order = interactions[0].time, 1.0
        seeds.count, seeds.liking, seeds.absence = 0, 0.0, max(0.0, shop.model.clock - newest)
        seeds.visiting = seeds.absence <= VISIT_SECONDS
        for r in range(RECENT):
            interaction = interactions[r]
            if interaction.item == 0:
                break
            pool.entries[enter(pool, interaction.item)].closed = True
            liking = liking_of(interaction.stars)
            if liking:
                seed, lag = seeds.seeds[seeds.count], max(0.0, newest - interaction.time)
                seed.item, seed.position, seed.liking, seed.order = interaction.item, r, liking, order
                seed.weight = (
                    liking * order * (_LASTING_SHARE + (1 - _LASTING_SHARE) / (1 + lag / _LAG_SCALE))
                )
                seeds.count += 1
                seeds.liking += liking
                order *= _STEP_DECAY
        return True
