"""Which rules each item matches. An item is tested once, and then costs a look-up however many rules hold."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from reviewcore.contract.conditions import parse_where
from reviewcore.contract.steering import Rule
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Vector
from reviewcore.state.table import Keys
from reviewcore.system.compiled import brief, inner
from trainers.pipeline.rows import ItemRow
from trainers.pipeline.shop import Work
from trainers.profiles.catalogue import listing_of
from trainers.retrievers.shelves import Shelves

if TYPE_CHECKING:
    from trainers.pipeline.pipeline import Pipeline

Bits = NDArray[np.uint8]  # for each slot, a bit for each rule
Table = NDArray[np.float64]

BOOST, BURY = 5.0, 1e9  # the default factors. That of a bury puts its items behind the other candidates
NONE_LEFT = -1
_BYTE = 8
_SWEPT_AT_ONCE = 1024
_LEAST_SCORE = 1e-200


def factor_of(rule: Rule) -> float:
    factors = {"boost": rule.factor or BOOST, "bury": 1 / (rule.factor or BURY), "block": 0.0, "pin": 1.0}
    return factors[rule.action]


def factor_table(rules: Mapping[int, Rule]) -> Table:
    """For each byte of an item's bits, and each value of that byte, the product of those rules' factors."""
    factors = np.ones((max(rules) // _BYTE + 1, 1, _BYTE))
    factors.flat[list(rules)] = list(map(factor_of, rules.values()))
    is_set = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little")
    table: Table = np.where(is_set, factors, 1.0).prod(axis=2)
    return table


@inner
def _stamp(item: ItemRow, follows_reviews: bool) -> int:
    """Changes with the item in the slot, and with all that a rule can ask about it."""
    return item.key + item.edition + (item.revised << 24 if follows_reviews else 0)


@brief
def _untested(rows: Vector[ItemRow], stamps: Keys, follows_reviews: bool, slots: Keys) -> tuple[Keys, Keys]:
    """Those of the slots, with the stamps that they are to have."""
    now = np.array([_stamp(rows[slot], follows_reviews) for slot in slots], np.int64)
    is_stale = now != stamps[slots]
    return slots[is_stale], now[is_stale]


@brief
def _apply(
    works: Vector[Work], rows: Vector[ItemRow], stamps: Keys, follows_reviews: bool, bits: Bits, table: Table
) -> bool:
    """False, with nothing changed, if a candidate has yet to be tested."""
    pool = works[0].pool
    for n in range(pool.count):
        slot = pool.candidates[n].slot
        if slot >= len(stamps) or stamps[slot] != _stamp(rows[slot], follows_reviews):
            return False
    for n in range(pool.count):
        candidate, factor = pool.candidates[n], 1.0
        for byte in range(len(table)):
            factor *= table[byte, bits[candidate.slot, byte]]
        if factor > 0 and pool.logits[n] > -np.inf:
            candidate.score *= min(factor, 1 / _LEAST_SCORE)
            pool.logits[n] = math.log(max(candidate.score, _LEAST_SCORE))
        else:
            pool.logits[n] = -np.inf
    return True


@brief
def _take(works: Vector[Work], rows: Vector[ItemRow], bits: Bits, rule: int, item: int) -> int:
    pool, best = works[0].pool, NONE_LEFT
    for n in range(pool.count):
        candidate = pool.candidates[n]
        is_meant = (
            candidate.item == item if item else bits[candidate.slot, rule // _BYTE] >> rule % _BYTE & 1 > 0
        )
        is_better = is_meant and pool.logits[n] > (-np.inf if best == NONE_LEFT else pool.logits[best])
        if is_better and not listing_of(rows[candidate.slot]).unavailable:
            best = n
    if best != NONE_LEFT:
        pool.logits[best] = -np.inf
    return best


class RuleMatches:
    def __init__(self, pipeline: "Pipeline", rules: list[Rule]) -> None:
        self._pipeline, self._items, self._rules = pipeline, pipeline.state.items, rules
        self._shelves = pipeline.only(Shelves)
        self.wheres = [parse_where(rule.where) for rule in rules]
        self.named = [np.array(list(map(id_key, rule.items)), np.int64) for rule in rules]
        self._follows_reviews = any(condition.aspect for where in self.wheres for condition in where)
        self._stamps: Keys = np.zeros(0, np.int64)
        self._bits: Bits = np.zeros((0, len(rules) // _BYTE + 1), np.uint8)
        self._generation = 0  # of the cache
        self._swept = 0  # the slots before this one have been tested

    def number_of(self, rule: Rule) -> int:
        return next(number for number, each in enumerate(self._rules) if each is rule)

    def apply(self, table: Table) -> None:
        """Multiplies each candidate's score by its factors, and drops those that are blocked."""
        pipeline = self._pipeline
        if (generation := getattr(pipeline.state, "generation", 0)) != self._generation:
            self._stamps[:], self._generation = 0, generation
        while not _apply(
            pipeline.works, self._items.cached.rows, self._stamps, self._follows_reviews, self._bits, table
        ):
            self._test(pipeline.candidates["slot"][: pipeline.pool["count"]].astype(np.int64))

    def take(self, rule: int, item: int) -> int:
        """After `apply`: takes out the best available candidate that matches, and gives its index."""
        return _take(self._pipeline.works, self._items.cached.rows, self._bits, rule, item)

    def of(self, slots: Keys) -> NDArray[np.bool_]:
        """A row for each slot, and a column for each rule."""
        self._test(slots)
        return np.unpackbits(self._bits[slots], axis=1, bitorder="little").view(np.bool_)

    def _test(self, slots: Keys) -> None:
        """A test costs much the same for many items as for one, so it takes other cached items along."""
        items = self._items
        if (room := len(items.rows) - len(self._stamps)) > 0:
            self._stamps, self._bits = (
                np.pad(self._stamps, (0, room)),
                np.pad(self._bits, ((0, room), (0, 0))),
            )
        if not len(_untested(items.cached.rows, self._stamps, self._follows_reviews, slots)[0]):
            return
        start = self._swept if self._swept <= items.size else 0
        self._swept = min(start + _SWEPT_AT_ONCE, items.size)
        along = np.concatenate([slots, np.arange(start, self._swept)])
        slots, stamps = _untested(items.cached.rows, self._stamps, self._follows_reviews, along)
        keys, found = items.rows["key"][slots], np.ones((len(slots), len(self._rules)), np.bool_)
        for number, (where, named) in enumerate(zip(self.wheres, self.named, strict=True)):
            if where:
                found[:, number] = self._shelves.matches(where, slots)
            if len(named):
                found[:, number] &= np.isin(keys, named)
        packed = np.packbits(found, axis=1, bitorder="little")
        self._bits[slots, : packed.shape[1]], self._stamps[slots] = packed, stamps
