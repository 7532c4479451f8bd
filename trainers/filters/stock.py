"""Keeps out what cannot be had."""

from reviewcore.formats.records import Bool, Record
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Filter, getter
from trainers.pipeline.pool import Candidate
from trainers.pipeline.request import Request
from trainers.pipeline.rows import UserRow, is_known
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.catalogue import listing_of


class AskedStock(Record):
    include_unavailable: Bool


_asked = getter(Work, AskedStock)


class InStock(Filter):
    name = "stock"
    parts = {Work: AskedStock}

    def configure(self, request: Request) -> None:
        self.work["include_unavailable"] = request.filters.include_unavailable

    @staticmethod
    @inner
    def admits(shop: Shop, user: UserRow, candidate: Candidate) -> bool:
        item = shop.items.rows[candidate.slot]
        return is_known(item) and (_asked(shop.work).include_unavailable or not listing_of(item).unavailable)
