"""Puts the items of pins at their positions."""

import numpy as np

from trainers.filters.indexed import IndexedFilter
from trainers.pipeline.component import Reranker
from trainers.pipeline.request import Pick, Request
from trainers.steering.matching import NONE_LEFT

PINNED = "pinned"  # their `source`


class Pins(IndexedFilter, Reranker):
    """A pinned item passes every filter as others do. It does so first, and so counts first towards a cap."""

    name = "pins"

    def configure(self, request: Request) -> None:
        self._pinned: dict[int, Pick] | None = None  # by index on the page

    def screen(self, request: Request) -> None:
        plan, candidates = request.plan, self.pipeline.candidates
        if self._pinned is not None or not (plan.pins and plan.matches):
            return
        self._pinned = {}
        for position, rule, item in plan.pins:
            index = position - 1 - len(request.shown)
            while 0 <= index < request.n and (n := plan.matches.take(rule, item)) != NONE_LEFT:
                key, score, _, maybe_seen, slot, *_ = candidates.item(n)
                pick = Pick(key, score, PINNED, maybe_seen)
                if self._passes(request, slot) and (kept := self.pipeline.keep(request, [pick])):
                    (self._pinned[index],) = kept
                    break

    def _passes(self, request: Request, slot: int) -> bool:
        """The filters that have yet to screen it."""
        if not (request.filters.where or request.filters.categories):
            return True
        return all(
            stage.passes(request, np.array([slot])).item() for stage in self.pipeline.all(IndexedFilter)
        )

    def rerank(self, request: Request, picks: list[Pick]) -> list[Pick]:
        if not self._pinned:
            return picks
        page = picks[: request.n - len(self._pinned)]
        for index, pick in self._pinned.items():
            page.insert(index, pick)
        return page
