"""What the user has done with a candidate, and what each kind of their events says for it."""

import math

from reviewcore.formats.records import Record
from reviewcore.state.table import MISSING
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Feature, getter
from trainers.pipeline.pool import Column
from trainers.pipeline.rows import DAY, HOUR, Action, UserRow
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.history import VISIT_SECONDS
from trainers.profiles.purchases import purchases_table, repurchases_of
from trainers.profiles.seeds import seeds_of
from trainers.ranking.features.popularity import popularity_columns_of
from trainers.ranking.maths import fast_log
from trainers.retrievers.cooccurrence import inverse_norm, link_evidence_of
from trainers.retrievers.own_items import own_evidence_of

# Each age is measured on a scale at which it counts half.
_WEEK, _SEASON = 7 * DAY, 90 * DAY
_PRIOR_AGAIN, _PRIOR_FIRST = 1.0, 10.0  # purchases
# A column's factor sets its weight's prior. Whether shoppers come back to an item differs most between shops.
_WIDE = 4.0


class Behaviour(Record):
    from_views: Column
    from_carts: Column
    from_purchases: Column
    looked: Column
    looked_in_visit: Column
    look_recency: Column
    look_freshness: Column
    look_repeats: Column
    in_cart: Column
    looked_by_popularity: Column
    bought: Column
    bought_in_visit: Column
    bought_this_week: Column
    bought_this_season: Column
    orders: Column
    share_of_orders: Column
    bought_by_users_orders: Column
    repurchase_rate: Column
    bought_by_popularity: Column


_columns = getter(Work, Behaviour)


class BehaviourFeatures(Feature):
    name = "behaviour"
    columns = Behaviour
    behavioural = True
    # Until the shop shows otherwise, shoppers return to what they looked at, and buy nothing twice.
    initial_weights = {
        "looked": 0.2,
        "look_recency": 0.3,
        "in_cart": 0.2,
        "bought": -0.7,
        "bought_in_visit": -0.5,
    }

    @staticmethod
    @inner
    def describe(shop: Shop, user: UserRow) -> None:
        pool, columns, seeds = shop.work.pool, _columns(shop.work), seeds_of(shop.work)
        orders = (
            0 if seeds.purchases == MISSING else purchases_table(shop.tables).rows[seeds.purchases].orders
        )
        per_seed, trend = 4 / math.sqrt(seeds.liking), popularity_columns_of(shop.work).trend_months
        for n in range(pool.count):
            item, entry = shop.items.rows[pool.candidates[n].slot], pool.entries[pool.candidates[n].entry]
            links, own, norm = link_evidence_of(entry), own_evidence_of(entry), per_seed * inverse_norm(item)
            columns.from_views[n] = math.sqrt(links.from_views * norm)
            columns.from_carts[n] = math.sqrt(links.from_carts * norm)
            columns.from_purchases[n] = math.sqrt(links.from_purchases * norm)
            looked = 1.0 * (own.recency > 0 and own.action != Action.BUY)
            columns.looked[n] = _WIDE * looked
            columns.looked_in_visit[n] = _WIDE * looked * (own.signal_age <= VISIT_SECONDS)
            columns.look_recency[n] = _WIDE * looked / max(own.recency - 1.0, 1.0)
            columns.look_freshness[n] = _WIDE * looked / (1 + own.signal_age / HOUR)
            columns.look_repeats[n] = looked * fast_log(1.0 + own.repeats)
            columns.in_cart[n] = _WIDE * (own.action == Action.CART)
            columns.looked_by_popularity[n] = looked * trend[n]
            bought, again = 1.0 * (own.orders > 0), repurchases_of(item)
            columns.bought[n] = _WIDE * bought
            columns.bought_in_visit[n] = _WIDE * bought * (own.bought_age <= VISIT_SECONDS)
            columns.bought_this_week[n] = 2 * bought / (1 + own.bought_age / _WEEK)
            columns.bought_this_season[n] = 2 * bought / (1 + own.bought_age / _SEASON)
            columns.orders[n] = bought * fast_log(max(own.orders, 1.0))
            columns.share_of_orders[n] = 2.0 * own.orders / (orders + 1)
            columns.bought_by_users_orders[n] = bought * fast_log(1.0 + orders)
            columns.repurchase_rate[n] = (
                2 * bought * (again.again + _PRIOR_AGAIN) / (again.again + again.first + _PRIOR_FIRST)
            )
            columns.bought_by_popularity[n] = bought * trend[n]
