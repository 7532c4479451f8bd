"""How like the user's items a candidate is in its keywords. The factors scale each column to about one."""

import math

from reviewcore.formats.records import Record
from reviewcore.system.compiled import inner, prefetch
from trainers.pipeline.component import Feature, getter
from trainers.pipeline.pool import Column
from trainers.pipeline.rows import UserRow
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.keywords import keywords_of
from trainers.profiles.seeds import seeds_of
from trainers.ranking.maths import single
from trainers.retrievers.content import compare, taste_of

_READ_AHEAD = 6  # candidates


class WordColumns(Record):
    recent: Column
    ever: Column
    recent_in_visit: Column
    recent_squared: Column
    # Nearly the same words mean a variant within a visit, and later a thing that the user has already.
    closest: Column  # of the user's last few items
    closest_cubed: Column
    closest_in_visit: Column
    closest_cubed_in_visit: Column


_columns = getter(Work, WordColumns)


class WordFeatures(Feature):
    name = "words"
    columns = WordColumns
    personal = True
    initial_weights = {
        "recent": 0.7,
        "ever": 0.5,
        "recent_squared": -0.4,
        "closest_cubed": -0.4,
        "closest_in_visit": 0.4,
        "closest_cubed_in_visit": 0.3,
    }

    @staticmethod
    @inner
    def describe(shop: Shop, user: UserRow) -> None:
        pool, columns, seeds = shop.work.pool, _columns(shop.work), seeds_of(shop.work)
        per_seed, visiting = single(1 / math.sqrt(seeds.liking)), single(seeds.visiting)
        for n in range(pool.count):
            prefetch(keywords_of(shop.items.rows[pool.candidates[min(n + _READ_AHEAD, pool.count - 1)].slot]))
            cosines, closest = compare(taste_of(shop.work), shop.items.rows[pool.candidates[n].slot]), 0.0
            for cosine in cosines.last:
                closest = max(closest, cosine)
            columns.recent[n], columns.ever[n], columns.closest[n] = cosines.recent, cosines.ever, closest
        for n in range(pool.count):
            recent, closest = 2 * math.sqrt(columns.recent[n] * per_seed), columns.closest[n]
            columns.recent[n], columns.ever[n] = recent, 2 * math.sqrt(columns.ever[n] * per_seed)
            columns.recent_in_visit[n] = recent * visiting
            columns.recent_squared[n] = 0.5 * recent * recent
            columns.closest[n], columns.closest_cubed[n] = 2 * closest, 3 * closest * closest * closest
            columns.closest_in_visit[n] = columns.closest[n] * visiting
            columns.closest_cubed_in_visit[n] = columns.closest_cubed[n] * visiting
