"""Keeps a page from holding more than so many items of one brand, or of any other attribute."""

from collections import Counter

from reviewcore.contract.conditions import CATEGORY, Cap
from trainers.filters.indexed import IndexedFilter
from trainers.index.bitmaps import Bitmap
from trainers.index.codes import text_code
from trainers.pipeline.request import Pick, Request
from trainers.profiles.catalogue import Card, cards_of, terms_of
from trainers.retrievers.shelves import Shelves


class Caps(IndexedFilter):
    """It counts what it keeps, so it must be the last filter."""

    name = "most per"

    def applies(self, request: Request) -> bool:
        return bool(request.filters.most_per)

    def begin(self, request: Request) -> None:
        self._counts: Counter[tuple[Cap, int]] = Counter()

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        kept = []
        for pick, card in zip(picks, cards_of(self.state, [pick.item for pick in picks]), strict=True):
            groups = _groups(card, request.filters.most_per) if card else set()
            if all(self._counts[cap, code] < cap.most for cap, code in groups):
                self._counts.update(groups)
                kept.append(pick)
        return kept

    def narrow(self, request: Request, allowed: Bitmap) -> None:
        for (cap, code), count in self._counts.items() if request.filters.most_per else ():
            if count >= cap.most:
                allowed &= ~self.pipeline.only(Shelves).having(cap.name, code, code)


def _groups(card: Card, caps: tuple[Cap, ...]) -> set[tuple[Cap, int]]:
    terms = terms_of(card)
    if card.categories:  # only the narrowest counts, since all items may share the widest
        terms[CATEGORY] = {text_code(card.categories[-1])}
    return {(cap, code) for cap in caps for code in terms.get(cap.name, ())}
