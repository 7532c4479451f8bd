"""With `owned=only`, keeps what the user has bought. The filter Unseen does `owned=exclude`."""

from reviewcore.formats.records import Bool, Record
from reviewcore.system.compiled import inner
from trainers.pipeline.component import Filter, getter
from trainers.pipeline.pool import enter
from trainers.pipeline.request import Pick, Request
from trainers.pipeline.rows import UserRow
from trainers.pipeline.shop import Shop, Work
from trainers.profiles.signals import signals_of
from trainers.retrievers.own_items import bought_by


class OwnedWanted(Record):
    is_asked: Bool


_wanted = getter(Work, OwnedWanted)


class OnlyOwned(Filter):
    name = "owned"
    parts = {Work: OwnedWanted}

    def applies(self, request: Request) -> bool:
        return request.filters.owned == "only"

    def configure(self, request: Request) -> None:
        self.work["is_asked"] = self.applies(request)

    def begin(self, request: Request) -> None:
        self._owned = set(bought_by(self.state, request.user).tolist())

    @staticmethod
    @inner
    def prepare(shop: Shop, user: UserRow) -> bool:
        """Other lists leave out the user's very latest item."""
        pool, latest = shop.work.pool, signals_of(user).latest[0].item
        if latest and _wanted(shop.work).is_asked:
            pool.entries[enter(pool, latest)].closed = False
        return True

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        return [pick for pick in picks if pick.item in self._owned]
