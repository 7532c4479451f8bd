"""Keeps the items of the categories that the caller names."""

from typing import Annotated

from reviewcore.errors import BadInput
from reviewcore.formats.records import Int64, Record, Vector
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Filter, getter
from trainers.pipeline.pool import Candidate
from trainers.pipeline.request import MAX_CATEGORIES, Request
from trainers.pipeline.rows import UserRow
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.catalogue import category_code, is_in, listing_of


class AskedCategories(Record):
    count: Int64
    codes: Annotated[Vector[Int64], MAX_CATEGORIES]


asked_categories = getter(Work, AskedCategories)


class InCategories(Filter):
    name = "categories"
    parts = {Work: AskedCategories}

    def configure(self, request: Request) -> None:
        names = request.filters.categories
        if len(names) > MAX_CATEGORIES:
            raise BadInput(f"a list takes at most {MAX_CATEGORIES} categories")
        self.work["count"] = len(names)
        if names:
            self.work["codes"][: len(names)] = [category_code(name) for name in names]

    @staticmethod
    @inner
    def admits(shop: Shop, user: UserRow, candidate: Candidate) -> bool:
        asked = asked_categories(shop.work)
        for n in range(asked.count):
            if is_in(listing_of(shop.items.rows[candidate.slot]), asked.codes[n]):
                return True
        return asked.count == 0
