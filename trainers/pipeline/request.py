"""What a caller asks of a list, and what the stages hand on to each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from msgspec import Struct

from reviewcore.contract.conditions import Cap, Where
from reviewcore.state.table import MISSING, Keys
from trainers.steering.plan import NO_PLAN, Plan

Similarity = Literal["like", "together"]

NO_KEYS: Keys = np.zeros(0, np.int64)

MAX_N = 100
MAX_VIEWED = 50
MAX_EXCLUDED = 1000
MAX_RANKED = 1000
MAX_CATEGORIES = 8


class Filters(Struct, frozen=True):
    categories: tuple[str, ...] = ()  # any one of them will do
    exclude: tuple[str, ...] = ()
    min_stars: float | None = None  # the least `expected`
    include_unavailable: bool = False
    owned: Literal["exclude", "only"] | None = None  # what the user has bought; by default the ranker decides
    where: Where = ()
    most_per: tuple[Cap, ...] = ()
    all_variants: bool = False  # otherwise a list shows one item of a family
    placement: str | None = None
    debug: bool = False
    record: bool = True


NO_FILTERS = Filters()


@dataclass(slots=True)
class Request:
    user: int  # their row must be in the cache
    n: int
    filters: Filters = NO_FILTERS
    viewed: Sequence[str] = ()
    shown: Sequence[int] = ()  # the short keys of the items on earlier pages
    similarity: Similarity | None = None  # to the viewed items, in place of the ranker
    plan: Plan = NO_PLAN  # what an admin's rules and the user's variant ask
    slot: int = MISSING  # of the user's row, if the caller knows it


class Pick(Struct, frozen=True, gc=False):
    """A candidate on its way to the page."""

    item: int
    score: float
    source: str
    maybe_seen: bool = False
    family: int = 0  # where it stands for one
