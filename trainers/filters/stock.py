"""Keeps out what cannot be had."""

from reviewcore.formats.records import Bool, Record
from reviewcore.state.table import Keys
from reviewcore.system.compiled import inner
from trainers.filters.indexed import IndexedFilter
from trainers.filters.variants import may_be_replaced
from trainers.index.bitmaps import Flags
from trainers.pipeline.component import getter, part_in
from trainers.pipeline.pool import Candidate
from trainers.pipeline.request import Request
from trainers.pipeline.rows import UserRow, is_known
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.catalogue import Carded, listing_of


class AskedStock(Record):
    include_unavailable: Bool


_asked = getter(Work, AskedStock)


class InStock(IndexedFilter):
    name = "stock"
    parts = {Work: AskedStock}

    def configure(self, request: Request) -> None:
        self.work["include_unavailable"] = request.filters.include_unavailable

    def passes(self, request: Request, slots: Keys) -> Flags:
        unavailable: Flags = part_in(self.state.items.rows, Carded)["listing"]["unavailable"][slots]
        return ~unavailable | request.filters.include_unavailable

    @staticmethod
    @inner
    def admits(shop: Shop, user: UserRow, candidate: Candidate) -> bool:
        item = shop.items.rows[candidate.slot]
        is_wanted = _asked(shop.work).include_unavailable or not listing_of(item).unavailable
        return is_known(item) and (is_wanted or may_be_replaced(shop.work, item))
