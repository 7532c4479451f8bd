"""Shows one item of each family. The family has the sum of its items' scores."""

import math
from functools import cached_property

import numpy as np
from msgspec.structs import replace

from reviewcore.contract.cursors import short_key
from reviewcore.formats.facts import id_key
from reviewcore.formats.records import Bool, Int64, Record, Vector
from reviewcore.state.state import Rows
from reviewcore.state.table import Keys
from reviewcore.system.compiled import brief, inner
from trainers.filters.indexed import IndexedFilter
from trainers.filters.unseen import Unseen
from trainers.index.bitmaps import Flags
from trainers.pipeline.component import Filter, getter
from trainers.pipeline.pool import Candidate
from trainers.pipeline.request import Pick, Request
from trainers.pipeline.rows import ItemRow, UserRow
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.families import families_of, have_same_reviews, kin_of, listed_members, members_of

_STAND_INS_A_PLACE = 3  # bounds the families for which another variant is looked for


class Folding(Record):
    is_on: Bool
    met: Int64  # candidates with a family


_folding = getter(Work, Folding)


@inner
def may_be_replaced(work: Work, item: ItemRow) -> bool:
    """Whether a filter should admit it anyway, so that a variant that passes can have its place."""
    return _folding(work).is_on and kin_of(item).family != 0


@brief
def _fold(works: Vector[Work], items: Vector[ItemRow], adds_up: bool) -> Keys:
    """Leaves each family's best candidate, and gives the positions of those."""
    pool = works[0].pool
    leaders, families, count = np.empty(pool.count, np.int64), np.empty(pool.count, np.int64), 0
    for n in range(pool.count):
        kin, at = kin_of(items[pool.candidates[n].slot]), 0
        if kin.family == 0 or pool.logits[n] == -math.inf:
            continue
        while at < count and families[at] != kin.family:
            at += 1
        if at == count:
            leaders[count], families[count] = n, kin.family
            count += 1
        elif pool.logits[n] > pool.logits[leaders[at]]:
            leaders[at] = n
    for at in range(count if count < _folding(works[0]).met else 0):
        leader, total = pool.candidates[leaders[at]], 0.0
        for n in range(pool.count):
            kin = kin_of(items[pool.candidates[n].slot])
            if n != leaders[at] and kin.family == families[at]:
                if adds_up and kin.is_declared and not have_same_reviews(kin, kin_of(items[leader.slot])):
                    total += math.exp(pool.logits[n] - pool.logits[leaders[at]])
                pool.logits[n] = -math.inf
        pool.logits[leaders[at]] += math.log1p(total)
        leader.score *= 1 + total
    return leaders[:count]


def _folds(request: Request) -> bool:
    """The ranker learns from requests for no items, and it learns of each variant by itself."""
    return request.n > 0 and not request.filters.all_variants and request.filters.owned != "only"


class FoldFamilies(IndexedFilter):
    """Screens before the other filters, so that a sold-out or filtered-out variant hands its place on."""

    name = "fold"
    parts = {Work: Folding}

    def warm_up(self) -> None:
        _fold(self.pipeline.works, self.state.items.cached.rows, True)
        self.pipeline.only(Unseen).first_unseen(id_key(""), np.zeros(0, np.int64), 0)

    def applies(self, request: Request) -> bool:
        return _folds(request)

    def configure(self, request: Request) -> None:
        self.work["is_on"] = _folds(request)

    @staticmethod
    @inner
    def prepare(shop: Shop, user: UserRow) -> bool:
        _folding(shop.work).met = 0
        return True

    @staticmethod
    @inner
    def admits(shop: Shop, user: UserRow, candidate: Candidate) -> bool:
        _folding(shop.work).met += may_be_replaced(shop.work, shop.items.rows[candidate.slot])
        return True

    def screen(self, request: Request) -> None:
        if not self.work["met"]:
            return
        pipeline, state = self.pipeline, self.state
        leaders = _fold(pipeline.works, state.items.cached.rows, not request.similarity)
        slots = pipeline.candidates["slot"][leaders].astype(np.int64)
        failing = leaders[~self._pass_all(request, slots)]
        failing = failing[np.argsort(-pipeline.logits[failing], kind="stable")]
        logits, pipeline.logits[failing] = pipeline.logits[failing], -np.inf
        if not len(sought := failing[: _STAND_INS_A_PLACE * request.n]):
            return
        members = members_of(state, families_of(state, pipeline.candidates["slot"][sought]))
        ends = np.cumsum([len(slots) for slots in members])
        passes = np.split(self._pass_all(request, np.concatenate(members)), ends)
        for n, logit, slots, passing in zip(sought, logits, members, passes, strict=False):
            if passing.any():
                candidate, slot = pipeline.candidates[n], slots[passing.argmax()]
                candidate["item"], candidate["slot"] = state.items.rows["key"][slot], slot
                candidate["maybe_seen"], pipeline.logits[n] = True, logit

    def _pass_all(self, request: Request, slots: Keys) -> Flags:
        passes: Flags = np.logical_and.reduce([stage.passes(request, slots) for stage in self._judges])
        return passes

    @cached_property
    def _judges(self) -> list[IndexedFilter]:
        return self.pipeline.all(IndexedFilter)


class OneVariant(Filter):
    """Keeps out a family that the list has shown, or of which the user has had or just viewed an item."""

    name = "variants"

    def applies(self, request: Request) -> bool:
        return _folds(request)

    def begin(self, request: Request) -> None:
        self._left_out: set[int] | None = None

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        if not (self._folding["met"] and picks):
            return picks
        if self._left_out is None:
            named = np.array([id_key(item) for item in (*request.viewed, *request.filters.exclude)], np.int64)
            self._left_out = {*request.shown, *map(short_key, self._families(named).tolist())}
        families = self._families(np.array([pick.item for pick in picks]))
        had, kept = self._had(request.user, families[families != 0]), []
        for pick, family in zip(picks, families.tolist(), strict=True):
            if not family:
                kept.append(pick)
            elif family not in had and short_key(family) not in self._left_out:
                self._left_out.add(short_key(family))
                kept.append(replace(pick, family=family))
        return kept

    def _had(self, user: int, families: Keys) -> set[int]:
        listed = listed_members(self.state, families)
        items = listed[listed != 0]
        seen = set(items.tolist()).difference(self._unseen.first_unseen(user, items, len(items)))
        return set(self._families(np.array(list(seen))).tolist()) if seen else set()

    def _families(self, items: Keys) -> Keys:
        return families_of(self.state, *self.state.load(Rows(self.state.items, items)))

    @cached_property
    def _unseen(self) -> Unseen:
        return self.pipeline.only(Unseen)

    @cached_property
    def _folding(self) -> np.void:
        folding: np.void = self.pipeline.only(FoldFamilies).work
        return folding
