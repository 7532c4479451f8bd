"""What the policy means for the lists of one placement and variant, worked out ahead of the requests."""

import math
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from reviewcore.contract.steering import Rule
from reviewcore.formats.records import Records
from reviewcore.state.table import Keys

if TYPE_CHECKING:
    from trainers.steering.matching import RuleMatches


class Pin(NamedTuple):
    position: int  # from 1, over all pages
    rule: int
    item: int  # or 0 for the best that matches


@dataclass(slots=True, eq=False)
class Plan:
    settings: Records | None = None  # the components', in place of the configured ones
    trending_only: bool = False
    experiment: int | None = None
    variant: str | None = None
    # The rules that hold now, by their number among `matches`.
    rules: dict[int, Rule] = field(default_factory=dict)
    matches: "RuleMatches | None" = None  # None if no rule holds
    factors: NDArray[np.float64] = field(default_factory=lambda: np.ones((0, 0)))  # see `factor_table`
    blocks: list[int] = field(default_factory=list)
    pins: list[Pin] = field(default_factory=list)
    expires: float = math.inf  # when a rule next begins or ends
    # Items that rules add to the candidates, the sequence at which they were found, and when to look again.
    nominees: Keys = field(default_factory=lambda: np.zeros(0, np.int64))
    nominated_at: int = -1
    nominate_after: float = 0.0


NO_PLAN = Plan()
