"""Items that other users liked just before or after the user's own."""

import math
from typing import Annotated

from pydantic import Field

from reviewcore.formats.records import Float32, Float64, Int64, Record, UInt8, Vector
from reviewcore.settings.section import Section
from reviewcore.state.table import MISSING, Row, change, find, has, slot_of
from reviewcore.system.compiled import inner
from trainers.pipeline.component import OwnTable, Retriever, getter, table_getter
from trainers.pipeline.pool import Entry, enter, offer_strongest
from trainers.pipeline.rows import (
    PERCENT,
    Action,
    ItemRow,
    PairRow,
    SettingsRow,
    UserRow,
    changes_interaction,
    liking_of,
)
from trainers.pipeline.shop import Shop, Update, Work
from trainers.profiles.history import (
    ABSENT,
    RECENT,
    VISIT_SECONDS,
    Latest,
    latest_of,
    position_by_time,
    position_of,
    seeds_of,
)

MOST_LINKS = 64
_WINDOW = 6  # steps in the user's history, each way
_STEP_DECAY = 0.9
_AGEING = 0.999  # of a full row's links with each newcomer, so that old ones give way
# Steps may have closed up since a link was made, so what is taken back need not match exactly.
_NEGLIGIBLE_SHARE = 0.2
_SMOOTHING = 2.0  # interactions that are added to an item's count in a cosine
_LATEST_POWER = 6  # of a seed's order, which leaves little of any but the latest few


class CooccurrenceSettings(Section):
    candidates: int = Field(120, ge=0, le=400, description="The most linked items that a list considers.")


class Links(Row):
    """An item's strongest links, in no order."""

    items: Annotated[Vector[Int64], MOST_LINKS]  # 0 past the last
    weights: Annotated[Vector[Float32], MOST_LINKS]
    same_visit: Annotated[Vector[Float32], MOST_LINKS]  # the part of the weight that came within one visit


class LinkedLiking(Record):
    liking: UInt8  # as far as the pair's links count it


class LinkEvidence(Record):
    """An item's links to the seeds, summed with several weights for the seeds."""

    latest: Float32
    recent: Float32
    ever: Float32
    this_visit: Float32
    seeds: Float32  # whatever each link's weight
    unnormalised: Float32


class Linked(Record):
    first: Int64  # the candidates that it offered
    end: Int64
    total: Float64  # of the entries' `unnormalised`


links_table = table_getter(Links)
link_evidence_of = getter(Entry, LinkEvidence)
linked_of = getter(Work, Linked)
_counted = getter(PairRow, LinkedLiking)
_settings = getter(SettingsRow, CooccurrenceSettings)


@inner
def inverse_norm(item: ItemRow) -> float:
    return 1 / math.sqrt(item.interactions + _SMOOTHING)


@inner
def _drop(links: Links, position: int) -> None:
    last = MOST_LINKS - 1
    for n in range(position, last):
        links.items[n], links.weights[n] = links.items[n + 1], links.weights[n + 1]
        links.same_visit[n] = links.same_visit[n + 1]
    links.items[last], links.weights[last], links.same_visit[last] = 0, 0.0, 0.0


@inner
def _link(links: Links, item: int, weight: float, same_visit: bool) -> None:
    """A newcomer to a full row replaces its weakest link. A negative weight takes back."""
    at = 0
    for n in range(MOST_LINKS):
        if links.items[n] == item or links.items[n] == 0:
            at = n
            break
        if links.weights[n] < links.weights[at]:
            at = n
    if links.items[at] != item:
        if weight < 0:
            return
        for n in range(MOST_LINKS if links.items[at] else 0):
            links.weights[n] *= _AGEING
            links.same_visit[n] *= _AGEING
        links.items[at], links.weights[at], links.same_visit[at] = item, 0, 0
    links.weights[at] += weight
    links.same_visit[at] = min(max(links.same_visit[at] + weight * same_visit, 0), links.weights[at])
    if links.weights[at] < -_NEGLIGIBLE_SHARE * weight:
        _drop(links, at)


@inner
def _neighbours(latest: Latest, item: int, time: float) -> tuple[int, int]:
    """The positions of the interactions just before and just after the one with this item."""
    own = position_of(latest, item)
    older = position_by_time(latest, time) if own == ABSENT else own + 1
    return older, older - 1 - (own != ABSENT)


@inner
def _is_liked(latest: Latest, position: int) -> bool:
    if not 0 <= position < RECENT or latest.interactions[position].item == 0:
        return False
    return liking_of(latest.interactions[position].stars) > 0


@inner
def _set_liking(shop: Shop, update: Update, liking: int) -> None:
    _, step, user, item, pair = update
    table, latest, counted = links_table(shop.tables), latest_of(user), _counted(pair)
    # Of an item that has left the user's latest, the neighbours are no longer known.
    is_known = not counted.liking or step.action == Action.ERASE or position_of(latest, item.key) != ABSENT
    gain, counted.liking = (float(liking) - counted.liking) / PERCENT, liking
    older, newer = _neighbours(latest, item.key, pair.first_time)
    for distance in range(_WINDOW if gain and is_known else 0):
        for position in (older + distance, newer - distance):
            if _is_liked(latest, position):
                other = latest.interactions[position]
                weight = gain * liking_of(other.stars)
                same_visit = abs(pair.first_time - other.time) <= VISIT_SECONDS
                _link(change(table, slot_of(table, other.item)), item.key, weight, same_visit)
                _link(change(table, slot_of(table, item.key)), other.item, weight, same_visit)
        gain *= _STEP_DECAY


class Cooccurrence(Retriever):
    """Item-to-item collaborative filtering (Linden, Smith and York 2003), over a window of each history:

        link(i, j) = Σ_users liking(i) · liking(j) · 0.9^(steps between them)
        strength(j) = Σ_seeds weight(s) · link(s, j) / √(interactions(s) + 2)

    A disliked item therefore neither leads anywhere nor is led to.

    >>> from trainers.online.example import after_learning
    >>> others = ("u1", "amp", 5), ("u1", "cable", 5), ("u2", "drum", 5)
    >>> with after_learning(*others, ("u3", "amp", 5)) as shop:
    ...     [(listed.item, listed.source) for listed in shop.recommend("u3", 2).items]
    [('cable', 'co-occurrence'), ('drum', 'trending')]
    """

    name = "co-occurrence"
    settings = CooccurrenceSettings
    tables = {Links: OwnTable(ItemRow, b"l")}
    parts = {PairRow: LinkedLiking, Entry: LinkEvidence, Work: Linked}
    most_entries = RECENT * MOST_LINKS

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        fact, step, user, item, pair = update
        if not changes_interaction(step) or not (step.liking or pair.liking):
            return True
        table, latest = links_table(shop.tables), latest_of(user)
        older, newer = _neighbours(latest, item.key, fact.time if step.is_first else pair.first_time)
        ready = has(table, item.key)
        for position in range(newer + 1 - _WINDOW, older + _WINDOW):
            if _is_liked(latest, position):
                ready &= has(table, latest.interactions[position].item)
        return ready

    @staticmethod
    @inner
    def retract(shop: Shop, update: Update) -> None:
        """Words that came before their stars may not predict them. For other edits `learn` adds a change."""
        if update.step.scored and update.step.replaces:
            _set_liking(shop, update, 0)

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        if changes_interaction(update.step):
            _set_liking(shop, update, update.pair.liking)

    @staticmethod
    @inner
    def retrieve(shop: Shop, user: UserRow) -> bool:
        pool, seeds, linked = shop.work.pool, seeds_of(shop.work), linked_of(shop.work)
        table, ready, linked.total = links_table(shop.tables), True, 0.0
        for s in range(seeds.count):
            seed = seeds.seeds[s]
            item_slot, links_slot = find(shop.items, seed.item), find(table, seed.item)
            if item_slot == MISSING or links_slot == MISSING:
                ready = False
                continue
            links, norm = table.rows[links_slot], inverse_norm(shop.items.rows[item_slot])
            in_visit = shop.model.clock - latest_of(user).interactions[seed.position].time <= VISIT_SECONDS
            latest, visit = seed.liking * seed.order**_LATEST_POWER, seed.liking * seed.order * in_visit
            for n in range(MOST_LINKS):
                if links.items[n] == 0:
                    break
                entry, weight = pool.entries[enter(pool, links.items[n])], links.weights[n]
                evidence = link_evidence_of(entry)
                evidence.latest += latest * norm * weight
                evidence.recent += seed.weight * norm * weight
                evidence.ever += seed.liking * norm * weight
                evidence.this_visit += visit * norm * norm * links.same_visit[n]
                evidence.seeds += seed.weight
                evidence.unnormalised += seed.weight * weight
                entry.strength = evidence.recent + evidence.this_visit
                linked.total += seed.weight * weight
        linked.first = pool.count
        offer_strongest(pool, _settings(shop.settings).candidates)
        linked.end = pool.count
        return ready
