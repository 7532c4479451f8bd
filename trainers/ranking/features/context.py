"""How a candidate fits the user's habits, and how the other features matter in the user's situation."""

import math

from reviewcore.formats.records import Record
from reviewcore.state.table import slot_of
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Feature, getter
from trainers.pipeline.pool import Column
from trainers.pipeline.rows import DAY, UserRow, popularity_of
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.seeds import seeds_of
from trainers.ranking.features.links import link_columns_of
from trainers.ranking.features.popularity import COUNT_SCALE, popularity_columns_of
from trainers.ranking.maths import OLDEST_DAYS, single

_ERA = 200 * DAY  # the gap between first times at which `era_gap` is a half


class Context(Record):
    popularity_gap: Column  # to the mean of the user's items
    era_gap: Column
    interactions_by_history: Column
    trend_in_visit: Column
    hours_in_visit: Column
    links_by_absence: Column
    links_by_history: Column


_columns = getter(Work, Context)


class ContextFeatures(Feature):
    name = "context"
    columns = Context
    personal = True
    initial_weights = {
        "popularity_gap": -0.1,
        "era_gap": -0.1,
        "interactions_by_history": -0.6,
        "trend_in_visit": -0.3,
        "links_by_history": 0.4,
    }

    @staticmethod
    @inner
    def describe(shop: Shop, user: UserRow) -> None:
        pool, columns, seeds = shop.work.pool, _columns(shop.work), seeds_of(shop.work)
        popularity, links = popularity_columns_of(shop.work), link_columns_of(shop.work)
        usual_count = usual_era = 0.0
        for s in range(seeds.count):
            item, share = (
                shop.items.rows[slot_of(shop.items, seeds.seeds[s].item)],
                seeds.seeds[s].liking / seeds.liking,
            )
            usual_count += share * COUNT_SCALE * math.log1p(popularity_of(item))
            usual_era += share * item.first_time
        history, visiting = single(0.3 * math.log1p(user.interactions + user.signals)), single(seeds.visiting)
        absence = single(0.2 * math.log1p(min(seeds.absence / DAY, OLDEST_DAYS)))
        for n in range(pool.count):
            columns.era_gap[n] = abs(shop.items.rows[pool.candidates[n].slot].first_time - usual_era)
        for n in range(pool.count):
            columns.popularity_gap[n] = abs(popularity.interactions[n] - single(usual_count))
            columns.era_gap[n] /= columns.era_gap[n] + single(_ERA)
            columns.interactions_by_history[n] = popularity.interactions[n] * history
            columns.trend_in_visit[n] = popularity.trend_months[n] * visiting
            columns.hours_in_visit[n] = popularity.trend_hours[n] * visiting
            columns.links_by_absence[n] = links.recent_cosine[n] * absence
            columns.links_by_history[n] = links.recent_cosine[n] * history
