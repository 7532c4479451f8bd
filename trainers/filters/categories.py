"""Keeps the items of the categories that the caller names."""

from typing import Annotated

import numpy as np

from reviewcore.contract.conditions import CATEGORY
from reviewcore.errors import BadInput
from reviewcore.formats.records import Int64, Record, Vector
from reviewcore.state.table import Keys
from reviewcore.system.compiled import inner
from trainers.filters.indexed import IndexedFilter
from trainers.index.bitmaps import Bitmap, Flags
from trainers.index.codes import text_code
from trainers.pipeline.component import getter, part_in
from trainers.pipeline.pool import Candidate
from trainers.pipeline.request import MAX_CATEGORIES, Request
from trainers.pipeline.rows import UserRow
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.catalogue import Carded, category_code, is_in, listing_of
from trainers.retrievers.shelves import Shelves


class AskedCategories(Record):
    count: Int64
    codes: Annotated[Vector[Int64], MAX_CATEGORIES]


asked_categories = getter(Work, AskedCategories)


class InCategories(IndexedFilter):
    name = "categories"
    parts = {Work: AskedCategories}

    def configure(self, request: Request) -> None:
        names = request.filters.categories
        if len(names) > MAX_CATEGORIES:
            raise BadInput(f"a list takes at most {MAX_CATEGORIES} categories")
        self.work["count"] = len(names)
        if names:
            self.work["codes"][: len(names)] = [category_code(name) for name in names]

    def passes(self, request: Request, slots: Keys) -> Flags:
        codes = part_in(self.state.items.rows, Carded)["listing"]["categories"][slots]
        asked = self.work["codes"][: self.work["count"]]
        return np.isin(codes, asked).sum(axis=1) >= min(len(asked), 1)  # type: ignore[no-any-return]

    def narrow(self, request: Request, allowed: Bitmap) -> None:
        if codes := [text_code(name) for name in request.filters.categories]:
            shelves = self.pipeline.only(Shelves)
            allowed &= np.bitwise_or.reduce([shelves.having(CATEGORY, code, code) for code in codes])

    @staticmethod
    @inner
    def admits(shop: Shop, user: UserRow, candidate: Candidate) -> bool:
        asked = asked_categories(shop.work)
        for n in range(asked.count):
            if is_in(listing_of(shop.items.rows[candidate.slot]), asked.codes[n]):
                return True
        return asked.count == 0
