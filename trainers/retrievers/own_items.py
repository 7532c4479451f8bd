"""The user's own items: what they have bought, and what they looked at lately."""

from collections.abc import Iterator

import numpy as np
from pydantic import Field

from reviewcore.formats.records import Float32, Int32, Record, UInt8
from reviewcore.settings.section import Section
from reviewcore.state.state import Rows, State
from reviewcore.state.table import MISSING, Keys
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Retriever, getter
from trainers.pipeline.pool import Entry, enter, offer, offer_strongest
from trainers.pipeline.request import Request
from trainers.pipeline.rows import DAY, Action, SettingsRow, UserRow
from trainers.pipeline.shop import Shop
from trainers.profiles.purchases import MOST_PURCHASES, Purchases, purchases_table
from trainers.profiles.seeds import seeds_of
from trainers.profiles.signals import LATEST_SIGNALS, signals_of

_HALF_STRENGTH_AGE = 90 * DAY


class OwnItemsSettings(Section):
    candidates: int = Field(
        100, ge=0, le=MOST_PURCHASES, description="The most purchases that a list considers."
    )


class OwnEvidence(Record):
    bought_age: Float32  # in seconds
    signal_age: Float32
    orders: Int32  # in which it was bought
    recency: UInt8  # its place among the latest signals, from 1; 0 if it has none
    action: UInt8
    repeats: UInt8


own_evidence_of = getter(Entry, OwnEvidence)
_settings = getter(SettingsRow, OwnItemsSettings)


def bought_by(state: State, user: int) -> Keys:
    """Their latest MOST_PURCHASES items."""
    table = state.tables[Purchases.__name__]
    (slots,) = state.load(Rows(table, np.array([user])))
    return np.trim_zeros(table.rows["items"][slots].ravel(), "b")


class OwnItems(Retriever):
    """Repeat consumption goes by recency and frequency (Anderson, Kumar, Tomkins and Vassilvitskii 2014):

        strength(j) = orders(j) / (1 + age(j) / 90 days)

    Whether this shop's users come back for the same thing is for the ranker to learn.
    """

    name = "own-items"
    settings = OwnItemsSettings
    parts = {Entry: OwnEvidence}
    most_entries = MOST_PURCHASES + LATEST_SIGNALS

    def more(self, request: Request) -> Iterator[Keys]:
        if request.filters.owned == "only" and len(items := bought_by(self.state, request.user)):
            yield items

    @staticmethod
    @inner
    def retrieve(shop: Shop, user: UserRow) -> bool:
        pool, seeds, clock = shop.work.pool, seeds_of(shop.work), shop.model.clock
        for n in range(LATEST_SIGNALS if seeds.has_signals else 0):
            signal = signals_of(user).latest[n]
            if signal.item:
                number = enter(pool, signal.item)
                evidence = own_evidence_of(pool.entries[number])
                evidence.recency, evidence.action, evidence.repeats = n + 1, signal.action, signal.repeats
                evidence.signal_age = max(0.0, clock - signal.time)
                if signal.action != Action.BUY and _settings(shop.settings).candidates:
                    offer(pool, number)
        if seeds.purchases != MISSING:
            bought = purchases_table(shop.tables).rows[seeds.purchases]
            for n in range(MOST_PURCHASES):
                if bought.items[n] == 0:
                    break
                entry = pool.entries[enter(pool, bought.items[n])]
                evidence = own_evidence_of(entry)
                evidence.orders, evidence.bought_age = bought.counts[n], max(0.0, clock - bought.times[n])
                entry.strength = evidence.orders / (1 + evidence.bought_age / _HALF_STRENGTH_AGE)
            offer_strongest(pool, _settings(shop.settings).candidates)
        return True
