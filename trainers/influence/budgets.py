"""How much the shared models take from one item or account: a token bucket for each."""

from reviewcore.formats.records import Float32, Float64, Int64, Record
from reviewcore.system.compiled import inner
from trainers.pipeline.component import getter
from trainers.pipeline.rows import DAY, HOUR, PERCENT, Entity, UserRow
from trainers.profiles.history import VISIT_SECONDS

_CAPACITY = 16.0  # events
_REFILL_A_DAY, _REFILL_PER_OTHER_EVENT = 50.0, 0.1
# Where events have no real times, this many of the shop's part two visits.
_EVENTS_BETWEEN_VISITS = 5000
# A visitor's looks count in full at first, and all of a flood together for under thirty.
_USUAL_LOOKS, _LOOKS_HALF_LIFE = 25.0, 2 * HOUR


class Budget(Record):
    time: Float64  # of its latest event to arrive
    count: Int64  # the shop's, at that event
    spent: Float32


class Account(Record):
    visits: Float32
    looks: Float32  # decayed


budget_of = getter(Entity, Budget)
account_of = getter(UserRow, Account)


@inner
def seconds_since(entity: Entity, time: float) -> float:
    """Either way in time, so that a backfill is judged by its own pace."""
    return abs(time - budget_of(entity).time)


@inner
def note_visit(user: UserRow, time: float, count: int) -> None:
    budget, account, seconds = budget_of(user), account_of(user), seconds_since(user, time)
    account.visits += (
        budget.count == 0 or seconds > VISIT_SECONDS or count - budget.count > _EVENTS_BETWEEN_VISITS
    )
    account.looks *= 0.5 ** (seconds / _LOOKS_HALF_LIFE) if account.looks else 0.0


@inner
def look_influence(user: UserRow) -> int:
    account = account_of(user)
    account.looks += 1
    return round(PERCENT / (1 + (account.looks / _USUAL_LOOKS) ** 4))


@inner
def refill(entity: Entity, time: float, count: int) -> bool:
    """Says whether it has a token."""
    budget = budget_of(entity)
    earned = _REFILL_A_DAY * seconds_since(entity, time) / DAY + _REFILL_PER_OTHER_EVENT * (
        count - budget.count - 1
    )
    budget.time, budget.count, budget.spent = time, count, max(0.0, budget.spent - earned)
    return budget.spent + 1 <= _CAPACITY
