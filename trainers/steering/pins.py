"""Puts the items of pins at their positions."""

import numpy as np

from trainers.filters.indexed import IndexedFilter
from trainers.pipeline.component import Reranker
from trainers.pipeline.request import Pick, Request
from trainers.steering.matching import NONE_LEFT
from trainers.steering.plan import Pin

PINNED = "pinned"  # their `source`


class Pins(IndexedFilter, Reranker):
    """A pinned item passes every filter as others do. It does so first, and so counts first towards a cap."""

    name = "pins"

    def applies(self, request: Request) -> bool:
        return bool(request.plan.pins)

    def begin(self, request: Request) -> None:
        self._pinned: dict[int, Pick] | None = None  # by index on the page

    def screen(self, request: Request) -> None:
        if self._pinned is not None:
            return
        self._pinned = {}
        first = len(request.shown) + 1
        pins = {
            pin.position - first: pin for pin in request.plan.pins if 0 <= pin.position - first < request.n
        }
        while tried := {index: pick for index, pin in pins.items() if (pick := self._next(request, pin))}:
            kept = {pick.item: pick for pick in self.pipeline.keep(request, [*tried.values()])}
            self._pinned.update(
                {index: kept[pick.item] for index, pick in tried.items() if pick.item in kept}
            )
            pins = {index: pins[index] for index in tried if index not in self._pinned}

    def _next(self, request: Request, pin: Pin) -> Pick | None:
        matches = request.plan.matches
        while matches and (n := matches.take(pin.rule, pin.item)) != NONE_LEFT:
            key, score, _, maybe_seen, slot, *_ = self.pipeline.candidates.item(n)
            if self._passes(request, slot):
                return Pick(key, score, PINNED, maybe_seen)
        return None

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
        for index, pick in sorted(self._pinned.items()):
            page.insert(index, pick)
        return page
