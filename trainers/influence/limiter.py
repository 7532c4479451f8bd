"""Gives each event its influence, before anything learns from it."""

import math
from typing import Annotated

from reviewcore.formats.facts import Fact
from reviewcore.formats.records import Bool, Float32, Float64, Int32, Int64, Record, Vector
from reviewcore.state.table import change
from reviewcore.system.compiled import compiled, inner
from trainers.influence.budgets import (
    Account,
    Budget,
    account_of,
    budget_of,
    look_influence,
    note_visit,
    refill,
)
from trainers.influence.copies import are_near, signature_of
from trainers.pipeline.component import Component, getter
from trainers.pipeline.rows import (
    DAY,
    PERCENT,
    Action,
    Entity,
    ItemRow,
    ModelRow,
    Step,
    UserRow,
    is_signal,
    liking_of,
)
from trainers.pipeline.shop import Memory, Update, shop_in

OPENS_AT, _MOST_SUSPICION = 12.0, 24.0  # in reviews from new accounts
_DOUBTFUL_ABOVE = 3.0
_CONTRARY_COST = 4.0  # of its item's budget, as a surprise moves the shared weights most
MOST_SUSPECTS = 16
# An item may draw this many times its own usual pace, and so many reviews a day whatever its past.
_TOLERANCE, _FREE_A_DAY = 4.0, 3.0
_TIME_HALF_LIFE, _COUNT_HALF_LIFE = 90 * DAY, 3000.0  # of the memory of an item's pace
_LEAST_AGE = 7 * DAY  # a younger item's pace is spread over this, or its first reviews would set it
# An account is unproven up to the first number of visits, and as good as a verified one from the second.
_UNPROVEN_VISITS, _PROVEN_VISITS = 6.0, 14.0
_CONTRARY_GAP = 0.6  # between a review's liking and its item's usual one, from which it counts double
_PRIOR_LIKING, _LEAST_MEMORY = 0.75, 10.0  # reviews
_SIGNATURES = 6
# A stream counts as sorted by item while at least this share of its last few runs had several reviews.
_SORTED_SHARE, _RUNS_REMEMBERED = 0.3, 16.0


class Pace(Record):
    """Of an item's reviews. Within a batch, it is ahead of the rest of its row."""

    time: Float64  # of the latest to arrive
    first_time: Float64
    latest_time: Float64
    count: Int64  # the shop's reviews, at the latest; 0 until it has one
    by_time: Float32  # its reviews with influence, decayed to `latest_time`
    by_count: Float32  # and to `count`
    liking: Float32  # a moving mean
    suspicion: Float32
    in_burst: Bool
    is_accepted: Bool  # an admin has accepted the burst
    suspects: Int32  # since the suspicion was last zero
    since: Int64  # the sequence of the first of them
    burst: Int64  # `since`, as of the latest burst
    users: Annotated[Vector[Int64], MOST_SUSPECTS]  # of the latest suspects
    signatures: Annotated[Vector[Int64], _SIGNATURES]  # of the latest texts


class Traffic(Record):
    """Within a batch, it is ahead of the rest of its row."""

    events: Int64
    reviews: Int64
    items: Int64  # with a review
    last_item: Int64
    run: Int64  # its reviews in a row
    runs: Float64
    long_share: Float64  # of the latest runs


class Judgement(Record):
    is_first_suspect: Bool
    is_doubtful: Bool  # a burst may be starting, and what is shared cannot be taken back
    in_burst: Bool  # it is muted as part of one
    opens_burst: Bool
    is_contrary: Bool
    is_copy: Bool


_pace = getter(ItemRow, Pace)
_traffic = getter(ModelRow, Traffic)
_judgement = getter(Step, Judgement)


@inner
def _follow_runs(traffic: Traffic, item: int) -> None:
    if item != traffic.last_item and traffic.run:
        traffic.runs = min(traffic.runs + 1, _RUNS_REMEMBERED)
        traffic.long_share += ((traffic.run > 1) - traffic.long_share) / traffic.runs
        traffic.run = 0
    traffic.last_item, traffic.run = item, traffic.run + 1


@inner
def _remembered(length: float, half_life: float) -> float:
    """What a decayed sum comes to after this length of one a unit."""
    return half_life / math.log(2) * (1 - math.pow(0.5, length / half_life))


@inner
def _advance(pace: Pace, traffic: Traffic, time: float) -> float:
    """Gives how many reviews the item could honestly have drawn since its last."""
    traffic.reviews += 1
    if not pace.count:
        traffic.items += 1
        pace.time = pace.first_time = pace.latest_time = time
        pace.count, pace.liking = traffic.reviews, _PRIOR_LIKING
    seconds, reviews = abs(time - pace.time), traffic.reviews - pace.count
    rate = pace.by_time / _remembered(max(pace.latest_time - pace.first_time, _LEAST_AGE), _TIME_HALF_LIFE)
    share = max(pace.by_count / _remembered(traffic.reviews, _COUNT_HALF_LIFE), 1 / traffic.items)
    pace.by_time *= 0.5 ** (max(0.0, time - pace.latest_time) / _TIME_HALF_LIFE)
    pace.by_count *= 0.5 ** (reviews / _COUNT_HALF_LIFE)
    pace.time, pace.latest_time, pace.count = time, max(time, pace.latest_time), traffic.reviews
    return _TOLERANCE * max(rate * seconds, share * reviews) + _FREE_A_DAY * seconds / DAY


@inner
def _is_copy(pace: Pace, fact: Fact) -> bool:
    signature = signature_of(fact.analysis)
    for earlier in pace.signatures:
        if are_near(signature, earlier):
            return True
    for n in range(_SIGNATURES - 1 if signature else 0, 0, -1):
        pace.signatures[n] = pace.signatures[n - 1]
    pace.signatures[0] = signature or pace.signatures[0]
    return False


@inner
def _is_muted(traffic: Traffic, update: Update) -> bool:
    """Judges a new review."""
    fact, step, user, item, _ = update
    pace, judged, liking = _pace(item), _judgement(step), liking_of(float(fact.rating or fact.analysis.stars))
    _follow_runs(traffic, item.key)
    pace.suspicion = max(0.0, pace.suspicion - _advance(pace, traffic, fact.time))
    # In a file that is sorted by item and has no times, every item comes as a burst.
    if traffic.long_share >= _SORTED_SHARE and abs(fact.time - pace.first_time) < DAY:
        pace.suspicion = 0.0
    if pace.suspicion == 0 and pace.suspects:
        pace.in_burst, pace.is_accepted, pace.suspects = False, False, 0
        for n in range(MOST_SUSPECTS):
            pace.users[n] = 0
    is_proven = fact.verified or step.has_bought
    judged.is_copy = not is_proven and _is_copy(pace, fact)
    history = (account_of(user).visits - _UNPROVEN_VISITS) / (_PROVEN_VISITS - _UNPROVEN_VISITS)
    trust = 1.0 if is_proven else 0.0 if judged.is_copy else min(max(history, 0.0), 1.0)
    judged.is_contrary, doubt = abs(liking - pace.liking) > _CONTRARY_GAP, 1 - 2 * trust
    pace.suspicion += doubt * (2 if judged.is_contrary and doubt > 0 else 1)
    pace.suspicion = min(max(pace.suspicion, 0.0), _MOST_SUSPICION)
    if doubt > 0 and not pace.in_burst:
        judged.is_first_suspect, pace.users[pace.suspects % MOST_SUSPECTS] = pace.suspects == 0, user.key
        pace.suspects += 1
        judged.opens_burst = pace.in_burst = pace.suspicion >= OPENS_AT
    judged.is_doubtful = doubt > 0 and pace.suspicion > _DOUBTFUL_ABOVE
    judged.in_burst = doubt > 0 and pace.in_burst and not pace.is_accepted
    is_muted = judged.in_burst or (judged.is_copy and not pace.is_accepted)
    if not is_muted:
        pace.by_time, pace.by_count = pace.by_time + 1, pace.by_count + 1
    if not (is_muted or judged.is_doubtful):
        pace.liking += (liking - pace.liking) / max(pace.by_time, _LEAST_MEMORY)
    return is_muted


@compiled
def weigh(memory: Memory, facts: Vector[Fact], steps: Vector[Step]) -> int:
    """Gives how many events it has weighed. It stops after one that opens a burst."""
    shop = shop_in(memory)
    traffic = _traffic(shop.model)
    for n in range(len(facts)):
        fact, step = facts[n], steps[n]
        if not (step.action in (Action.ADD, Action.SEE) or is_signal(step)):
            continue
        user, item, pair = (
            change(shop.users, step.user),
            change(shop.items, step.item),
            shop.pairs.rows[step.pair],
        )
        traffic.events += 1
        note_visit(user, fact.time, traffic.events)
        step.influence = look_influence(user) if step.action in (Action.VIEW, Action.CART) else PERCENT
        if step.action == Action.ADD:
            if step.replaces:  # an edit keeps its influence, unless it brings proof
                pair.ledger.muted &= not (fact.verified or step.has_bought)
            else:
                pair.ledger.muted = _is_muted(traffic, Update(fact, step, user, item, pair))
            step.influence = 0 if pair.ledger.muted else PERCENT
        step.teaches = refill(user, fact.time, traffic.events) & refill(item, fact.time, traffic.events)
        step.teaches &= step.influence > 0 and not _judgement(step).is_doubtful
        budget_of(user).spent += step.teaches
        budget_of(item).spent += step.teaches * (_CONTRARY_COST if _judgement(step).is_contrary else 1.0)
        if _judgement(step).opens_burst:
            return n + 1
    return len(facts)


class Limiter(Component):
    """An influence limiter (after Resnick and Sami 2007) against push and nuke attacks (Lam and Riedl 2004).

    Each item has a CUSUM (Page 1954) of its reviews beyond its own usual pace:

        S ← max(0, S − allowance) + (1 − 2 · trust) · (2 if it goes against the item's past, else 1)

    Trust is 1 with proof of purchase, and otherwise grows with the account's visits. When S reaches 12, a
    burst opens: its unproven reviews lose their influence, the first ones too, until S is zero again.

    >>> from trainers.online.example import after_learning
    >>> honest = [(f"u{n}", f"item{n % 50}", 4 + n % 2) for n in range(500)]
    >>> with after_learning(*honest, *[(f"fake{n}", "item7", 1) for n in range(100)]) as shop:
    ...     shop.predict([("u0", "item7")])[0].expected > 4
    True
    """

    name = "limiter"
    parts = {Entity: Budget, UserRow: Account, ItemRow: Pace, ModelRow: Traffic, Step: Judgement}
