"""What the service says that its lists have earned."""

from msgspec import Struct

from reviewcore.contract.steering import Goal


class Counts(Struct):
    items: int  # shown
    clicks: int  # shown items that were viewed
    carts: int
    purchases: int
    value: float
    # Clicks and purchases for each list or, by source and by position, for each item. None if none was shown.
    click_through: float | None
    conversion: float | None


class HitRate(Struct):
    """How often a user's next item was on their latest list, and on a trending list of the same length."""

    lists: int
    served: float | None
    trending: float | None


class ListCounts(Counts):
    lists: int
    hit_rate: HitRate


class Outcomes(ListCounts):
    placements: dict[str, ListCounts]
    sources: dict[str, Counts]
    positions: dict[int, Counts]
    coverage: float | None  # the share of all items that were on a list
    dropped: int  # lists that this server could not record, since it started
    counted_until: float | None  # later lists and events may be missing; None if no writer has reported


class Estimate(Struct):
    """The interval holds the true value at every look at once, in 95% of experiments."""

    mean: float
    low: float
    high: float


class VariantResult(Struct):
    share: float  # as planned
    users: int
    lists: int
    # Means over users. None while there are no users.
    click_through: Estimate | None
    conversion: Estimate | None  # the share who bought anything after a list
    value: Estimate | None  # of all that they bought after a list
    difference: Estimate | None  # in the goal, from the first variant


class ExperimentResult(Struct):
    name: str
    goal: Goal
    started: float
    ended: float | None
    adopted: str | None
    variants: dict[str, VariantResult]
    winner: str | None
    verdict: str
    warnings: list[str]


class ExperimentResults(Struct):
    experiments: list[ExperimentResult]
