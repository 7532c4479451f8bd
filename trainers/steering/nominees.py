"""Makes candidates of the items that pins and boosts are about, where no other retriever has."""

import time
from itertools import chain, islice, zip_longest
from typing import Annotated

import numpy as np

from reviewcore.contract.conditions import parse_where
from reviewcore.contract.steering import Rule
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Int64, Record, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Filter, Retriever, getter
from trainers.pipeline.pool import enter, offer
from trainers.pipeline.request import Request
from trainers.pipeline.rows import UserRow
from trainers.pipeline.shop import Shop, Work
from trainers.retrievers.shelves import Shelves
from trainers.steering.matching import factor_of
from trainers.steering.plan import Plan

MOST_FOR_PINS, MOST_FOR_BOOSTS = 128, 12
_SPARE = 5  # for each pin, in case the filters drop some
# While events arrive, looking for the items takes at most this share of the time, and is done every second.
_SHARE_OF_TIME, _LONGEST_SECONDS = 0.01, 1.0


class Nominated(Record):
    count: Int64
    items: Annotated[Vector[Int64], MOST_FOR_PINS + MOST_FOR_BOOSTS]


_nominated = getter(Work, Nominated)


class Nominees(Retriever, Filter):
    """The items that a rule names, or else the most chosen of those that it matches."""

    name = "rule"
    parts = {Work: Nominated}
    most_entries = MOST_FOR_PINS + MOST_FOR_BOOSTS
    _offered: object = None

    def applies(self, request: Request) -> bool:
        return bool(request.plan.rules)

    def begin(self, request: Request) -> None:
        if request.plan.nominated_at != self.state.head.checkpoint.sequence:
            self._nominate(request.plan)
            self.configure(request)

    def configure(self, request: Request) -> None:
        plan = request.plan
        if plan.nominees is not self._offered:
            self._offered, self.work["count"] = plan.nominees, len(plan.nominees)
            self.work["items"][: len(plan.nominees)] = plan.nominees

    @staticmethod
    @inner
    def retrieve(shop: Shop, user: UserRow) -> bool:
        pool, nominated = shop.work.pool, _nominated(shop.work)
        for n in range(nominated.count):
            offer(pool, enter(pool, nominated.items[n]))
        return True

    def _nominate(self, plan: Plan) -> None:
        if (started := time.monotonic()) < plan.nominate_after:
            return
        spent, rules = time.thread_time(), plan.rules.values()
        pinned = [self._items(rule, (rule.count or 1) + _SPARE) for rule in rules if rule.action == "pin"]
        boosts = sorted((rule for rule in rules if rule.action == "boost"), key=factor_of, reverse=True)
        boosted = [
            self._items(rule, MOST_FOR_BOOSTS // len(boosts) or 1) for rule in boosts[:MOST_FOR_BOOSTS]
        ]
        plan.nominees = np.array(
            _in_turn(pinned, MOST_FOR_PINS) + _in_turn(boosted, MOST_FOR_BOOSTS), np.int64
        )
        plan.nominated_at = self.state.head.checkpoint.sequence
        plan.nominate_after = started + min((time.thread_time() - spent) / _SHARE_OF_TIME, _LONGEST_SECONDS)

    def _items(self, rule: Rule, most: int) -> list[int]:
        if rule.items:
            return list(map(id_key, rule.items[:MOST_FOR_PINS]))
        found: list[int] = self.pipeline.only(Shelves).best(parse_where(rule.where), most).tolist()
        return found


def _in_turn(lists: list[list[int]], most: int) -> list[int]:
    return list(islice(filter(None, chain.from_iterable(zip_longest(*lists))), most))
