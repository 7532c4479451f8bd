"""Keeps the items for which enough stars are expected."""

from itertools import compress

import numpy as np

from trainers.pipeline.component import Filter
from trainers.pipeline.request import Pick, Request
from trainers.ratings.pooling import pooled_ratings


class MinStars(Filter):
    name = "min stars"

    def applies(self, request: Request) -> bool:
        return request.filters.min_stars is not None

    def keep(self, request: Request, picks: list[Pick]) -> list[Pick]:
        if not picks:
            return picks
        users, items = np.full(len(picks), request.user), np.array([pick.item for pick in picks])
        expected = pooled_ratings(self.pipeline.rating_model, users, items)["expected"]
        return list(compress(picks, expected >= (request.filters.min_stars or 0)))
