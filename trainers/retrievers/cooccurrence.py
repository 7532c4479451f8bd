"""Items that other users liked just before or after the user's own."""

import math

from pydantic import Field

from reviewcore.formats.records import Float32, Float64, Int64, Record, UInt8
from reviewcore.settings.section import Section
from reviewcore.state.table import MISSING, expect, find, find_under, has, slot_of
from reviewcore.system.compiled import inner, prefetch
from trainers.filters.unseen import may_have_seen
from trainers.pipeline.component import OwnTable, Retriever, getter
from trainers.pipeline.pool import Entry, Pool, enter, offer_strongest
from trainers.pipeline.rows import (
    PERCENT,
    Action,
    ItemRow,
    PairRow,
    SettingsRow,
    UserRow,
    changes_interaction,
    pair_key,
    popularity_of,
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
)
from trainers.profiles.links import MOST_LINKS, WINDOW, Links, link, links_table
from trainers.profiles.seeds import MOST_SEEDS, Seed, seeds_of
from trainers.profiles.signals import signal_liking, signals_of
from trainers.ranking.maths import single

_SMOOTHING = 2.0  # interactions that are added to an item's count in a cosine
_RULES_POWER = 4  # likewise for directed rules
_LATEST_POWER = 6  # of a seed's order, which leaves little of any but the latest few


class CooccurrenceSettings(Section):
    candidates: int = Field(120, ge=0, le=400, description="The most linked items that a list considers.")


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
    together: Float32
    follows_latest: Float32
    follows_recent: Float32
    from_views: Float32  # as `recent`, from those seeds alone
    from_carts: Float32
    from_purchases: Float32


class Linked(Record):
    first: Int64  # the candidates that it offered
    end: Int64
    total: Float64  # of the entries' `unnormalised`


link_evidence_of = getter(Entry, LinkEvidence)
linked_of = getter(Work, Linked)
_counted = getter(PairRow, LinkedLiking)
_settings = getter(SettingsRow, CooccurrenceSettings)


@inner
def inverse_norm(item: ItemRow) -> float:
    return 1 / math.sqrt(popularity_of(item) + _SMOOTHING)


@inner
def prefetch_links(shop: Shop, item: int) -> None:
    table = links_table(shop.tables)
    prefetch(table.rows[max(find(table, item), 0)])
    prefetch(shop.items.rows[max(find(shop.items, item), 0)])


@inner
def _neighbours(latest: Latest, item: int, time: float) -> tuple[int, int]:
    """The positions of the interactions just before and just after the one with this item."""
    own = position_of(latest, item)
    older = position_by_time(latest, time) if own == ABSENT else own + 1
    return older, older - 1 - (own != ABSENT)


@inner
def _is_liked(latest: Latest, position: int) -> bool:
    return 0 <= position < RECENT and latest.interactions[position].liking > 0


@inner
def _has_left_latest(update: Update) -> bool:
    """Whether it is an interaction with links, whose neighbours the user's row no longer holds."""
    _, step, user, item, _ = update
    is_absent = step.action != Action.ERASE and position_of(latest_of(user), item.key) == ABSENT
    return is_absent and not step.is_first


@inner
def _pair_slot(shop: Shop, user: UserRow, item: int) -> int:
    return find_under(shop.pairs, pair_key(user.key, item), user.key)


@inner
def _link_pairs(shop: Shop, update: Update, other: int, steps: int, weight: float, time: float) -> None:
    """`steps` is how far the other came after this one, and is negative if it came before."""
    table, is_together = links_table(shop.tables), abs(update.pair.first_time - time) <= VISIT_SECONDS
    earlier, later = (update.item.key, other) if steps > 0 else (other, update.item.key)
    link(table, earlier, later, weight, abs(steps), is_together, is_together)


@inner
def _set_liking(shop: Shop, update: Update, liking: int) -> None:
    _, _, user, item, pair = update
    latest, counted = latest_of(user), _counted(pair)
    gain, counted.liking = (float(liking) - counted.liking) / PERCENT, liking
    if gain and _has_left_latest(update):
        table = links_table(shop.tables)
        linked = table.rows[slot_of(table, item.key)].items
        for n in range(MOST_LINKS - 1, -1, -1):  # backwards, as a link may be dropped
            if linked[n] and may_have_seen(user, linked[n]):
                other = shop.pairs.rows[_pair_slot(shop, user, linked[n])]
                steps = other.position - pair.position
                if other.liking and abs(steps) <= WINDOW:
                    _link_pairs(
                        shop, update, linked[n], steps, gain * other.liking / PERCENT, other.first_time
                    )
    elif gain:
        older, newer = _neighbours(latest, item.key, pair.first_time)
        for steps in range(1, WINDOW + 1):
            for position, signed in ((older + steps - 1, -steps), (newer - steps + 1, steps)):
                if _is_liked(latest, position):
                    near = latest.interactions[position]
                    _link_pairs(shop, update, near.item, signed, gain * near.liking / PERCENT, near.time)


@inner
def _has_rows_for_interaction(shop: Shop, update: Update) -> bool:
    fact, step, user, item, pair = update
    table, latest = links_table(shop.tables), latest_of(user)
    slot = find(table, item.key)
    ready = slot != MISSING
    if _has_left_latest(update):
        for n in range(MOST_LINKS if ready else 0):
            other = table.rows[slot].items[n]
            if other and may_have_seen(user, other):
                ready &= has(table, other) & (_pair_slot(shop, user, other) != MISSING)
        return ready
    older, newer = _neighbours(latest, item.key, fact.time if step.is_first else pair.first_time)
    for position in range(newer + 1 - WINDOW, older + WINDOW):
        if _is_liked(latest, position):
            ready &= has(table, latest.interactions[position].item)
    return ready


@inner
def _link_signal(shop: Shop, update: Update) -> None:
    """With the user's signals before it."""
    fact, step, user, item, _ = update
    for steps in range(1, WINDOW + 1):
        other = signals_of(user).latest[steps - 1]
        if other.item not in (0, item.key) and other.time <= fact.time:
            weight = step.liking / PERCENT * signal_liking(other.action)
            same_visit = fact.time - other.time <= VISIT_SECONDS
            is_together = same_visit and step.action != Action.VIEW and other.action != Action.VIEW
            link(links_table(shop.tables), other.item, item.key, weight, steps, same_visit, is_together)


@inner
def _add_links(pool: Pool, links: Links, seed: Seed, norm: float, is_latest: bool, clock: float) -> float:
    """Adds a seed's links to the evidence of the items that they lead to. Gives their weighted sum."""
    followers, total = single(_SMOOTHING), single(0)
    for n in range(MOST_LINKS):
        followers += links.after[n]
    follows = single(seed.liking * seed.order**_RULES_POWER / followers)
    latest = single(norm * seed.liking * seed.order**_LATEST_POWER)
    visit = single(norm * norm * seed.liking * seed.order * (clock - seed.time <= VISIT_SECONDS))
    plain, recent, ever = single(seed.weight), single(norm * seed.weight), single(norm * seed.liking)
    action = seed.action
    for n in range(MOST_LINKS):
        if links.items[n] == 0:
            break
        entry, weight = pool.entries[enter(pool, links.items[n])], links.weights[n]
        evidence = link_evidence_of(entry)
        evidence.latest += latest * weight
        evidence.recent += recent * weight
        evidence.ever += ever * weight
        evidence.this_visit += visit * links.same_visit[n]
        evidence.seeds += plain
        evidence.unnormalised += plain * weight
        evidence.together += ever * links.together[n]
        evidence.follows_recent += follows * links.after[n]
        if is_latest:
            evidence.follows_latest += follows * links.after[n]
        if action == Action.VIEW:
            evidence.from_views += recent * weight
        elif action == Action.CART:
            evidence.from_carts += recent * weight
        elif action == Action.BUY:
            evidence.from_purchases += recent * weight
        entry.strength = evidence.recent + evidence.this_visit
        total += plain * weight
    return total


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
    most_entries = MOST_SEEDS * MOST_LINKS

    @staticmethod
    @inner
    def has_rows(shop: Shop, update: Update) -> bool:
        step, table = update.step, links_table(shop.tables)
        if not (step.liking or step.liking_before):
            return True
        if changes_interaction(step):
            return _has_rows_for_interaction(shop, update)
        ready = has(table, update.item.key)
        for position in range(WINDOW):
            other = signals_of(update.user).latest[position].item
            ready &= other == 0 or has(table, other)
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
        elif update.step.liking:
            _link_signal(shop, update)

    @staticmethod
    @inner
    def retrieve(shop: Shop, user: UserRow) -> bool:
        pool, seeds, linked = shop.work.pool, seeds_of(shop.work), linked_of(shop.work)
        table, ready, linked.total = links_table(shop.tables), True, 0.0
        for s in range(seeds.count):
            expect(shop.items, seeds.seeds[s].item)
            expect(table, seeds.seeds[s].item)
        for s in range(seeds.count):
            prefetch_links(shop, seeds.seeds[s].item)
        for s in range(seeds.count):
            seed = seeds.seeds[s]
            item_slot, links_slot = find(shop.items, seed.item), find(table, seed.item)
            if item_slot == MISSING or links_slot == MISSING:
                ready = False
                continue
            norm = inverse_norm(shop.items.rows[item_slot])
            linked.total += _add_links(pool, table.rows[links_slot], seed, norm, s == 0, shop.model.clock)
        linked.first = pool.count
        offer_strongest(pool, _settings(shop.settings).candidates)
        linked.end = pool.count
        return ready
