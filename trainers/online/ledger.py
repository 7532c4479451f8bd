"""Decides which events count. A pair has one review: the latest, and of a tie the last to arrive."""

from reviewcore.formats.facts import Fact, Kind
from reviewcore.formats.records import Vector
from reviewcore.state.table import Cached, change
from reviewcore.system.compiled import compiled, inner
from trainers.pipeline.rows import Action, LedgerEntry, PairRow, Status, Step, UserRow
from trainers.profiles.visitors import is_repeat, note_look


@inner
def _action(fact: Fact, entry: LedgerEntry) -> int:
    is_stale = entry.status != Status.NONE and fact.time < entry.time
    is_same = entry.status == Status.STANDING and fact.digest == entry.digest
    if fact.kind == Kind.SEEN:
        return Action.IGNORE if entry.seen else Action.SEE
    if fact.kind == Kind.PURCHASE:
        return Action.IGNORE if entry.bought and fact.time <= entry.bought_time else Action.BUY
    if fact.kind == Kind.REANALYSIS:
        return Action.REANALYSE if is_same and fact.analysis.revision > entry.revision else Action.IGNORE
    if is_stale:
        return Action.IGNORE if is_same else Action.OUTDATED
    if fact.kind == Kind.DELETE_REVIEW:
        return Action.IGNORE if entry.status == Status.DELETED and fact.time == entry.time else Action.DELETE
    if not is_same or (fact.verified and not entry.verified):
        return Action.ADD
    return Action.REDATE if fact.time > entry.time else Action.IGNORE


@inner
def _record(fact: Fact, step: Step, entry: LedgerEntry) -> None:
    step.replaces = step.action in (Action.ADD, Action.REDATE) and entry.status == Status.STANDING
    step.has_bought = entry.seen or entry.bought
    entry.seen |= step.action == Action.SEE
    if step.action == Action.BUY:
        entry.bought, entry.bought_time = True, fact.time
    if step.action in (Action.ADD, Action.REDATE, Action.DELETE):
        entry.time = fact.time
    if step.action in (Action.ADD, Action.REANALYSE):
        entry.revision = fact.analysis.revision
    if step.action == Action.ADD:
        entry.status, entry.digest, entry.verified = Status.STANDING, fact.digest, fact.verified
        step.scored = fact.rating > 0 and not entry.scored
        entry.scored |= step.scored
    if step.action == Action.DELETE:
        entry.status, entry.digest, entry.revision, entry.verified = Status.DELETED, 0, 0, False


@compiled
def admit(facts: Vector[Fact], steps: Vector[Step], users: Cached[UserRow], pairs: Cached[PairRow]) -> None:
    """Gives each event of a user its action."""
    for n in range(len(facts)):
        fact, step = facts[n], steps[n]
        if fact.user == 0 or step.forgotten:
            continue
        if users.rows[step.user].erased:
            step.action = Action.IGNORE if fact.kind == Kind.REANALYSIS else Action.REFUSE
            continue
        if fact.kind in (Kind.VIEW, Kind.CART):
            if not is_repeat(users.rows[step.user], fact):
                step.action = Action.VIEW if fact.kind == Kind.VIEW else Action.CART
                note_look(change(users, step.user), fact)
            continue
        step.action = _action(fact, pairs.rows[step.pair].ledger)
        if step.action >= Action.ADD:
            _record(fact, step, change(pairs, step.pair).ledger)
