"""Keeps the items that meet the caller's conditions."""

import numpy as np

from reviewcore.state.table import Keys
from trainers.filters.indexed import IndexedFilter
from trainers.index.bitmaps import Bitmap, Flags
from trainers.pipeline.request import Request
from trainers.retrievers.shelves import Shelves


class MeetsConditions(IndexedFilter):
    name = "where"

    def applies(self, request: Request) -> bool:
        return bool(request.filters.where)

    def passes(self, request: Request, slots: Keys) -> Flags:
        return self.pipeline.only(Shelves).matches(request.filters.where, slots)

    def narrow(self, request: Request, allowed: Bitmap) -> None:
        if request.filters.where:
            allowed &= self.pipeline.only(Shelves).bitmap(request.filters.where)

    def screen(self, request: Request) -> None:
        pipeline, count = self.pipeline, self.pipeline.pool["count"]
        passes = self.passes(request, pipeline.candidates["slot"][:count].astype(np.int64))
        pipeline.logits[:count][~passes] = -np.inf
