"""Whether a candidate has the brand of the user's latest items.

A shared category, or a likeness of titles, adds nothing to this: the keywords hold both already.
"""

import math

from reviewcore.formats.records import Record
from reviewcore.state.table import slot_of
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Feature, getter
from trainers.pipeline.pool import Column
from trainers.pipeline.rows import UserRow
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.catalogue import listing_of
from trainers.profiles.seeds import seeds_of

_SEEDS = 8  # the latest, with which a candidate is compared


class BrandColumns(Record):
    shared: Column  # the root of the summed weights of the seeds that have its brand
    shared_in_visit: Column


_columns = getter(Work, BrandColumns)


class BrandFeatures(Feature):
    name = "brand"
    columns = BrandColumns
    personal = True
    initial_weights = {"shared": 0.4, "shared_in_visit": 0.2}

    @staticmethod
    @inner
    def describe(shop: Shop, user: UserRow) -> None:
        pool, columns, seeds = shop.work.pool, _columns(shop.work), seeds_of(shop.work)
        for n in range(pool.count):
            columns.shared[n] = 0.0
        for s in range(min(seeds.count, _SEEDS)):
            seed = seeds.seeds[s]
            brand = listing_of(shop.items.rows[slot_of(shop.items, seed.item)]).brand
            for n in range(pool.count if brand else 0):
                if listing_of(shop.items.rows[pool.candidates[n].slot]).brand == brand:
                    columns.shared[n] += seed.weight
        for n in range(pool.count):
            columns.shared[n] = math.sqrt(columns.shared[n])
            columns.shared_in_visit[n] = columns.shared[n] * seeds.visiting
