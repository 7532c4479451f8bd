"""The seeds of a list: the items that the user liked, looked at or bought lately, each with a weight."""

import math
from typing import Annotated

from reviewcore.formats.records import Bool, Float64, Int64, Record, Vector
from reviewcore.state.table import MISSING, find
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Component, getter
from trainers.pipeline.pool import Pool, enter
from trainers.pipeline.rows import DAY, PURCHASE_LIKING, Action, UserRow, liking_of
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.history import RECENT, VISIT_SECONDS, latest_of
from trainers.profiles.purchases import MOST_PURCHASES, Purchases, purchases_table
from trainers.profiles.signals import LATEST_SIGNALS, signal_liking, signals_of

MOST_SEEDS = LATEST_SIGNALS + RECENT
_STEP_DECAY = 0.88  # of a seed's weight, with each liked item that came after it
# A seed from long before the user's latest keeps this share of its weight.
_LASTING_SHARE, _LAG_SCALE = 0.4, 7 * DAY


class Seed(Record):
    item: Int64
    time: Float64
    action: Int64  # a signal's, or ADD
    position: Int64  # among all of the user's latest items
    liking: Float64
    order: Float64  # 1 for the latest seed, and less for each before it
    weight: Float64  # by liking, order and age


class Seeds(Record):
    count: Int64
    met: Int64  # items, with those that were disliked
    newest: Float64  # the time of the user's latest event
    liking: Float64  # summed
    absence: Float64  # the seconds since `newest`
    visiting: Bool
    has_signals: Bool
    purchases: Int64  # the slot of the user's, or MISSING if they have none
    seeds: Annotated[Vector[Seed], MOST_SEEDS]


seeds_of = getter(Work, Seeds)


@inner
def _add(seeds: Seeds, item: int, time: float, action: int, liking: float) -> None:
    """Newest first."""
    for s in range(seeds.count if seeds.has_signals else 0):
        if seeds.seeds[s].item == item:
            return
    seeds.newest = seeds.newest if seeds.met else time
    seeds.met += 1
    if liking:
        seed, lag = seeds.seeds[seeds.count], max(0.0, seeds.newest - time)
        seed.item, seed.time, seed.action, seed.position, seed.liking = (
            item,
            time,
            action,
            seeds.met - 1,
            liking,
        )
        seed.order = _STEP_DECAY**seeds.count
        seed.weight = liking * seed.order * (_LASTING_SHARE + (1 - _LASTING_SHARE) / (1 + lag / _LAG_SCALE))
        seeds.count += 1
        seeds.liking += liking


@inner
def _close(pool: Pool, item: int) -> None:
    pool.entries[enter(pool, item)].closed = True


@inner
def _is_bought_since(bought: Purchases, item: int, time: float) -> bool:
    for n in range(MOST_PURCHASES):
        if bought.items[n] == item or bought.items[n] == 0:
            return bought.items[n] == item and bought.times[n] > time
    return False


@inner
def _opinion_of(user: UserRow, item: int, otherwise: float) -> float:
    """A review says more than the view or the purchase beside it."""
    for interaction in latest_of(user).interactions:
        if interaction.item == item or interaction.item == 0:
            return liking_of(interaction.stars) if interaction.stars else otherwise
    return otherwise


class SeedItems(Component):
    name = "seeds"
    parts = {Work: Seeds}
    most_entries = RECENT + 1

    @staticmethod
    @inner
    def prepare(shop: Shop, user: UserRow) -> bool:
        """Merges the user's three histories by time, and keeps what they have had out of the candidates."""
        pool, seeds, table = shop.work.pool, seeds_of(shop.work), purchases_table(shop.tables)
        interactions, signals = latest_of(user).interactions, signals_of(user).latest
        seeds.count, seeds.met, seeds.liking, seeds.newest = 0, 0, 0.0, 0.0
        seeds.has_signals = signals[0].item != 0
        seeds.purchases = find(table, user.key) if user.has_bought else MISSING
        bought = table.rows[max(seeds.purchases, 0)]
        r = s = p = 0
        while seeds.count < MOST_SEEDS:
            reviewed = interactions[r].time if r < RECENT and interactions[r].item else -math.inf
            signalled = signals[s].time if s < LATEST_SIGNALS and signals[s].item else -math.inf
            has_more = seeds.purchases != MISSING and p < MOST_PURCHASES and bought.items[p] != 0
            purchased = bought.times[p] if has_more else -math.inf
            if max(reviewed, signalled, purchased) == -math.inf:
                break
            if reviewed >= max(signalled, purchased):
                _add(
                    seeds, interactions[r].item, reviewed, Action.ADD.value, liking_of(interactions[r].stars)
                )
                r += 1
            elif signalled >= purchased:
                liking = _opinion_of(user, signals[s].item, signal_liking(signals[s].action))
                _add(seeds, signals[s].item, signalled, signals[s].action + 0, liking)
                s += 1
            else:
                liking = _opinion_of(user, bought.items[p], PURCHASE_LIKING)
                _add(seeds, bought.items[p], purchased, Action.BUY.value, liking)
                p += 1
        seeds.absence = max(0.0, shop.model.clock - seeds.newest)
        seeds.visiting, seeds.has_signals = (
            seeds.absence <= VISIT_SECONDS,
            seeds.has_signals and seeds.count > 0,
        )
        for had in interactions:
            if had.item and not (seeds.purchases != MISSING and _is_bought_since(bought, had.item, had.time)):
                _close(pool, had.item)
        if signals[0].item and shop.model.clock - signals[0].time <= VISIT_SECONDS:
            _close(pool, signals[0].item)  # it is what they are looking at
        return not user.has_bought or seeds.purchases != MISSING
