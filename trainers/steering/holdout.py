"""Lists of trending items only: the variant against which the recommender shows what it earns."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from reviewcore.formats.records import Vector
from reviewcore.system.compiled import brief
from trainers.filters.indexed import IndexedFilter
from trainers.pipeline.component import Reranker
from trainers.pipeline.request import Pick, Request
from trainers.pipeline.rows import ItemRow, ModelRow
from trainers.pipeline.shop import Work
from trainers.retrievers.trending import WEEKS, Trending, log2_count

_LEAST_LOG = -60.0
# Items that no one has liked come in an order that is the same for all, and not as the retrievers found them.
_TIE_MASK, _TIE_STEP = 0xFF, 0.01


@brief
def _score_by_trend(works: Vector[Work], rows: Vector[ItemRow], models: Vector[ModelRow]) -> None:
    pool = works[0].pool
    for n in range(pool.count):
        item = rows[pool.candidates[n].slot]
        log_count = max(log2_count(item, WEEKS, models[0]), _LEAST_LOG - _TIE_STEP * (item.key & _TIE_MASK))
        if pool.logits[n] > -np.inf:
            pool.candidates[n].score, pool.logits[n] = 2.0**log_count, log_count * math.log(2)


class TrendingOnly(IndexedFilter, Reranker):
    """Orders the candidates by how much they were liked in the last weeks. Filters and rules still hold."""

    name = "trending only"
    screens_given = True

    def warm_up(self) -> None:
        self._score()

    def applies(self, request: Request) -> bool:
        return request.plan.trending_only

    def screen(self, request: Request) -> None:
        self._score()

    def rerank(self, request: Request, picks: list[Pick]) -> list[Pick]:
        return [replace(pick, source=Trending.name) for pick in picks]

    def _score(self) -> None:
        model: Any = self.state.model
        _score_by_trend(self.pipeline.works, self.state.items.cached.rows, model)
