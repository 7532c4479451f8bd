"""Boosts, buries and blocks the candidates that an admin's rules match."""

import numpy as np

from reviewcore.contract.conditions import parse_where
from reviewcore.contract.events import Directive
from reviewcore.state.table import Keys
from trainers.filters.indexed import IndexedFilter
from trainers.index.bitmaps import Bitmap, Flags
from trainers.pipeline.request import NO_KEYS, Request
from trainers.retrievers.shelves import Shelves
from trainers.steering import stored
from trainers.steering.matching import RuleMatches


class Rules(IndexedFilter):
    """A candidate's score is multiplied by the factor of each rule that it matches. A block's is 0."""

    name = stored.SUBJECT
    screens_given = True

    def warm_up(self) -> None:
        matches = RuleMatches(self.pipeline, [])
        matches.of(NO_KEYS)
        matches.apply(np.ones((0, 0)))
        matches.take(0, 1)

    def obey(self, directive: Directive) -> None:
        stored.obey(self.state, directive)

    def applies(self, request: Request) -> bool:
        return request.plan.matches is not None

    def screen(self, request: Request) -> None:
        if request.plan.matches:
            request.plan.matches.apply(request.plan.factors)

    def passes(self, request: Request, slots: Keys) -> Flags:
        plan = request.plan
        if not (plan.matches and plan.blocks):
            return np.ones(len(slots), np.bool_)
        return np.logical_not(plan.matches.of(slots)[:, plan.blocks].any(axis=1))

    def narrow(self, request: Request, allowed: Bitmap) -> None:
        plan = request.plan
        for number in plan.blocks:
            where = parse_where(plan.rules[number].where)
            if not (plan.rules[number].items or any(condition.aspect for condition in where)):
                allowed &= ~self.pipeline.only(Shelves).bitmap(where)
