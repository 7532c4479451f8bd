"""Keeps out what the caller excludes or has just viewed, and what this page or an earlier one has met."""

from reviewcore.contract.cursors import short_key
from reviewcore.formats.facts import id_key
from trainers.pipeline.component import Filter
from trainers.pipeline.request import Pick, Request


class NotExcluded(Filter):
    name = "excluded"

    def configure(self, request: Request) -> None:
        self._left_out = set(request.shown)
        for item in (*request.viewed, *request.filters.exclude):
            self._left_out.add(short_key(id_key(item)))

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        keys = [short_key(pick.item) for pick in picks]
        fresh = [pick for pick, key in zip(picks, keys, strict=True) if key not in self._left_out]
        self._left_out.update(keys)
        return fresh
