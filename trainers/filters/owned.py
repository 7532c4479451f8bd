"""With `owned=only`, keeps what the user has bought. The filter Unseen does `owned=exclude`."""

from trainers.pipeline.component import Filter
from trainers.pipeline.request import Pick, Request
from trainers.retrievers.own_items import bought_by


class OnlyOwned(Filter):
    name = "owned"

    def configure(self, request: Request) -> None:
        self._owned = (
            set(bought_by(self.state, request.user).tolist()) if request.filters.owned == "only" else None
        )

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        return picks if self._owned is None else [pick for pick in picks if pick.item in self._owned]
