"""How strongly a candidate is linked to the user's items, in one step and in two.

A plain sum favours popular items, and a cosine does not. Roots keep one strong link from drowning the rest,
and the factors scale each column to vary by about one.
"""

import math

from reviewcore.formats.records import Float32, Record
from reviewcore.state.table import MISSING, expect, find
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Feature, getter
from trainers.pipeline.pool import Column, Entry, look_up
from trainers.pipeline.rows import PERCENT, UserRow, popularity_of
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.links import MOST_LINKS, links_table
from trainers.profiles.seeds import seeds_of
from trainers.ranking.maths import fast_log, single
from trainers.retrievers.content import taste_of
from trainers.retrievers.cooccurrence import (
    inverse_norm,
    link_evidence_of,
    linked_of,
    prefetch_links,
)

_FOLLOWED_LINKED, _FOLLOWED_SIMILAR = 20, 8  # of the best candidates, whose own links are followed


class LinkColumns(Record):
    latest: Column
    recent: Column
    ever: Column
    this_visit: Column
    latest_cosine: Column
    recent_cosine: Column
    ever_cosine: Column
    linked_seeds: Column
    recent_cosine_in_visit: Column
    via_linked: Column
    via_similar: Column
    lift: Column  # the log of the links over those that chance would give
    same_visit: Column
    follows_latest: Column  # directed rules: the share of what came after the user's items
    follows_recent: Column


class SecondStep(Record):
    via_linked: Float32
    via_similar: Float32


link_columns_of = getter(Work, LinkColumns)
_second_step = getter(Entry, SecondStep)


@inner
def _follow(shop: Shop, first: int, end: int, are_similar: bool) -> bool:
    """Goes on from these candidates to their own links, which evens out thin evidence."""
    pool, table, ready = shop.work.pool, links_table(shop.tables), True
    for c in range(first, end):
        expect(shop.items, pool.candidates[c].item)
        expect(table, pool.candidates[c].item)
    for c in range(first, end):
        prefetch_links(shop, pool.candidates[c].item)
    for c in range(first, end):
        candidate = pool.candidates[c]
        item_slot, links_slot = find(shop.items, candidate.item), find(table, candidate.item)
        if item_slot == MISSING or links_slot == MISSING:
            ready = False
            continue
        links, norm = table.rows[links_slot], inverse_norm(shop.items.rows[item_slot])
        weight = single(candidate.strength * (norm if are_similar else norm * norm))
        for n in range(MOST_LINKS):
            if links.items[n] == 0:
                break
            evidence = _second_step(look_up(pool, links.items[n]))
            if are_similar:
                evidence.via_similar += weight * links.weights[n]
            else:
                evidence.via_linked += weight * links.weights[n]
    return ready


class LinkFeatures(Feature):
    name = "links"
    parts = {Entry: SecondStep}
    columns = LinkColumns
    personal = True
    initial_weights = {
        "ever": 0.5,
        "this_visit": 1.2,
        "recent_cosine": 0.7,
        "ever_cosine": 0.8,
        "linked_seeds": -0.3,
        "via_linked": 0.5,
        "via_similar": 0.3,
        "lift": 0.3,
    }

    @staticmethod
    @inner
    def gather(shop: Shop, user: UserRow) -> bool:
        linked, similar = linked_of(shop.work), taste_of(shop.work)
        ready = _follow(shop, linked.first, min(linked.end, linked.first + _FOLLOWED_LINKED), False)
        return ready & _follow(shop, similar.first, min(similar.end, similar.first + _FOLLOWED_SIMILAR), True)

    @staticmethod
    @inner
    def describe(shop: Shop, user: UserRow) -> None:
        pool, columns, seeds = shop.work.pool, link_columns_of(shop.work), seeds_of(shop.work)
        per_seed, visiting = single(1 / math.sqrt(seeds.liking)), single(seeds.visiting)
        chance = linked_of(shop.work).total / (shop.model.popularity / PERCENT + 1)
        for n in range(pool.count):
            item, entry = shop.items.rows[pool.candidates[n].slot], pool.entries[pool.candidates[n].entry]
            evidence, norm = link_evidence_of(entry), single(inverse_norm(item))
            columns.latest[n], columns.this_visit[n] = evidence.latest, evidence.this_visit
            columns.recent[n], columns.ever[n] = evidence.recent * per_seed, evidence.ever * per_seed
            columns.latest_cosine[n] = single(4) * norm * columns.latest[n]
            columns.recent_cosine[n] = single(4) * norm * columns.recent[n]
            columns.ever_cosine[n] = single(4) * norm * columns.ever[n]
            columns.linked_seeds[n] = evidence.seeds * per_seed
            columns.via_linked[n] = single(9) * per_seed * norm * _second_step(entry).via_linked
            columns.via_similar[n] = single(4) * per_seed * norm * _second_step(entry).via_similar
            columns.lift[n] = (evidence.unnormalised + single(1)) / single(chance * popularity_of(item) + 1)
            columns.follows_latest[n] = single(9) * evidence.follows_latest
            columns.follows_recent[n] = single(9) * evidence.follows_recent
        for n in range(pool.count):
            columns.lift[n] = fast_log(columns.lift[n])
            columns.same_visit[n] = single(3) * min(columns.this_visit[n], single(1))
            columns.this_visit[n] *= single(4)
            columns.recent_cosine_in_visit[n] = columns.recent_cosine[n] * visiting
        for column in (
            columns.latest,
            columns.recent,
            columns.ever,
            columns.this_visit,
            columns.latest_cosine,
            columns.recent_cosine,
            columns.ever_cosine,
            columns.linked_seeds,
            columns.recent_cosine_in_visit,
            columns.via_linked,
            columns.via_similar,
            columns.follows_latest,
            columns.follows_recent,
        ):
            for n in range(pool.count):
                column[n] = math.sqrt(column[n])
