"""Decides which events count. A pair has one review, and event time settles which."""

import struct

from reviewcore.formats.facts import Kind, Records
from reviewcore.state.rows import Row
from reviewcore.system.compiled import compiled, inner
from trainers.online.steps import ADD, DELETE, IGNORE, REANALYSE, REDATE, REFUSE, SEE
from trainers.scoring.cells import home_of
from trainers.scoring.state import State
from trainers.scoring.table import Cached, change

NOTHING, LIVE, DELETED = range(3)
_TIE = -1
_REVIEW, _SEEN, _DELETE, _REANALYSIS = (
    int(kind) for kind in (Kind.REVIEW, Kind.SEEN, Kind.DELETE_REVIEW, Kind.REANALYSIS)
)


@inner
def _verdict(fact: Row, pair: Row) -> int:
    later = pair.standing == NOTHING or fact.time > pair.time
    live, same = pair.standing == LIVE, fact.digest == pair.digest
    if fact.kind == _SEEN:
        return IGNORE if pair.seen_admitted else SEE
    if fact.kind == _DELETE:
        return DELETE if later or (live and fact.time == pair.time) else IGNORE
    if fact.kind == _REANALYSIS:
        return REANALYSE if live and same and fact.analysis.revision > pair.has_aspects else IGNORE
    if later:
        return REDATE if live and same else ADD
    return _TIE if live and not same and fact.time == pair.time else IGNORE


@compiled
def _admit(facts: Records, steps: Records, users: Records, pairs: Cached, start: int, is_new: bool) -> int:
    """Stops at another version of a review at the very same time. `is_new` settles that one."""
    for n in range(start, len(facts)):
        fact, step = facts[n], steps[n]
        if fact.user == 0:
            continue
        step.verdict = REFUSE if users[step.user].erased else _verdict(fact, pairs.rows[step.pair])
        if step.verdict == REFUSE and fact.kind == _REANALYSIS:
            step.verdict = IGNORE
        if step.verdict == _TIE:
            if not (is_new and n == start):
                step.verdict = IGNORE
                return n
            step.verdict = ADD
        if step.verdict >= ADD:
            pair = change(pairs, step.pair)
            if step.verdict == SEE:
                pair.seen_admitted = 1
            if step.verdict == ADD or step.verdict == REANALYSE:
                pair.has_aspects = min(fact.analysis.revision, 255)
            if step.verdict == DELETE:
                pair.standing, pair.time, pair.digest, pair.has_aspects = DELETED, fact.time, 0, 0
            elif fact.kind == _REVIEW:
                pair.standing, pair.time, pair.digest = LIVE, fact.time, fact.digest
    return len(facts)


def admit(state: State, facts: Records, steps: Records) -> None:
    """Gives each event of a user its verdict."""
    tie = _admit(facts, steps, state.users.rows, state.pairs.cached, 0, False)
    while tie < len(facts):
        is_new = _note_version(state, facts[tie], state.pairs.rows[steps["pair"][tie]])
        tie = _admit(facts, steps, state.users.rows, state.pairs.cached, tie + (not is_new), is_new)


def _note_version(state: State, fact: Row, pair: Row) -> bool:
    """Whether this version is new at its time. If so, the one that it replaces is remembered."""
    name = struct.pack("<cqdq", b"v", pair["key"], fact["time"], fact["digest"])
    home = home_of("user", int(fact["user"]))
    if state.read([(home, name)])[0]:
        return False
    state.uncommitted[home, name[:-8] + struct.pack("<q", pair["digest"])] = b"1"
    return True
