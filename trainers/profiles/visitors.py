"""Tells a view or a cart that was sent before, and forgets the visitors who only look.

A view or a cart has no pair's row, so a visitor is one row, which is quick to find and to drop.
"""

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.facts import Fact, Kind
from reviewcore.formats.records import Bool, Float64, Int64, Record, Records, UInt32, Vector, is_among
from reviewcore.state.keys import visitor_page_cell
from reviewcore.state.state import Rows
from reviewcore.state.table import Keys
from reviewcore.system.compiled import compiled, inner
from trainers.pipeline.component import Batch, Component, getter, part_in
from trainers.pipeline.rows import DAY, Action, ModelRow, Step, UserRow
from trainers.pipeline.shop import Shop, Update

IDLE_DAYS = 30
LOOKS = (Kind.VIEW, Kind.CART)
_REMEMBERED = 32  # of each user's looks. One that is older than all of them is taken for a repeat
_PAGE = 256  # visitors, who are forgotten together
# A look that was logged no later than this after a sweep is no repeat: its partition merely lagged.
_SAME_SENDING_SECONDS = 2.0
_SETTLING_SECONDS = 60.0
_QUEUED = np.dtype([("user", "<i8"), ("clock", "<f8")])


class LookLedger(Record):
    """Within a batch, it is ahead of the rest of its row."""

    floor: Float64  # the latest time among those that have left
    items: Annotated[Vector[UInt32], _REMEMBERED]  # a hash of the item and the kind
    times: Annotated[Vector[Float64], _REMEMBERED]
    active: Float64  # the stream's time at their latest look. This one is not ahead


class Horizon(Record):
    time: Float64  # of the latest look that is forgotten
    logged: Float64  # of the event at which it was


class VisitorQueue(Record):
    """Pages of the visitors who were active, in the order of the stream's time."""

    first_page: Int64
    last_page: Int64  # 0 until there is one
    earliest: Float64  # of the looks that are forgotten
    horizon: Horizon
    settled: Horizon  # an earlier one, which holds while sweeps follow each other closely


class Queued(Record):
    is_queued: Bool
    clock: Float64


_ledger = getter(UserRow, LookLedger)
_queued = getter(Step, Queued)


@inner
def _hash(fact: Fact) -> int:
    return ((fact.item + fact.kind) & 0xFFFFFFFF) or 1


@inner
def is_repeat(user: UserRow, fact: Fact) -> bool:
    ledger = _ledger(user)
    for n in range(_REMEMBERED):
        if ledger.items[n] == _hash(fact) and ledger.times[n] == fact.time:
            return True
    # An event that got its time on arrival was not sent before.
    return ledger.floor > 0 and fact.time <= ledger.floor and fact.time != fact.logged


@compiled
def are_repeats(users: Vector[UserRow], slots: Keys, facts: Any) -> NDArray[np.bool_]:
    found = np.empty(len(slots), np.bool_)
    for n in range(len(slots)):
        found[n] = facts[n].kind in (Kind.VIEW, Kind.CART) and is_repeat(users[slots[n]], facts[n])
    return found


@inner
def note_look(user: UserRow, fact: Fact) -> None:
    ledger, at = _ledger(user), 0
    for n in range(_REMEMBERED):
        if ledger.items[n] == 0:
            at = n
            break
        if ledger.times[n] < ledger.times[at]:
            at = n
    ledger.floor = max(ledger.floor, ledger.times[at])
    ledger.items[at], ledger.times[at] = _hash(fact), fact.time


class Visitors(Component):
    name = "visitors"
    parts = {UserRow: LookLedger, ModelRow: VisitorQueue, Step: Queued}

    @staticmethod
    @inner
    def learn(shop: Shop, update: Update) -> None:
        _, step, user, _, _ = update
        if step.action in (Action.VIEW, Action.CART) and not (step.adopted or user.begun or user.has_bought):
            ledger, queued, clock = _ledger(user), _queued(step), shop.model.clock
            queued.is_queued, queued.clock = user.signals == 1 or clock // DAY > ledger.active // DAY, clock
            ledger.active = clock

    def forgotten(self, facts: Records) -> NDArray[np.bool_]:
        """The looks that are sent again after their visitors were forgotten."""
        queue, found = self._queue, np.zeros(len(facts), np.bool_)
        for time, logged in (queue["horizon"].item(), queue["settled"].item()):
            if time:
                found |= (facts["time"] <= time) & (facts["logged"] > logged + _SAME_SENDING_SECONDS)
        found &= (facts["time"] >= queue["earliest"]) & is_among(facts["kind"], LOOKS)
        return found

    def events_until_due(self, facts: Records) -> int:
        """How many may be learned before a sweep, so that no sweep depends on where a batch ends."""
        if not (self._queue["last_page"] or is_among(facts["kind"], LOOKS).any()):
            return len(facts)
        oldest, clock = self._page(self._queue["first_page"]), self.state.model["clock"].item()
        due = (oldest["clock"].max() if len(oldest) else clock) + IDLE_DAYS * DAY
        later = np.flatnonzero((facts["time"] >= due) & (facts["kind"] != Kind.ITEM))
        return int(later[0]) + 1 if len(later) else len(facts)

    def after_batch(self, batch: Batch) -> None:
        queued = part_in(batch.steps, Queued)
        chosen = np.flatnonzero(queued["is_queued"])
        if len(chosen):
            self._enqueue(batch.facts["user"][chosen].tolist(), queued["clock"][chosen].tolist())
        queue, idle_since = self._queue, self.state.model["clock"].item() - IDLE_DAYS * DAY
        while queue["first_page"] and len(page := self._page(queue["first_page"])):
            if page["clock"].max() > idle_since:
                return
            self._forget(page["user"].copy(), idle_since, batch.facts["logged"][-1])
            self.state.uncommitted[visitor_page_cell(queue["first_page"])] = b""
            queue["first_page"] += 1
            queue["last_page"] = max(queue["last_page"], queue["first_page"])

    @property
    def _queue(self) -> Any:
        (queue,) = part_in(self.state.model, VisitorQueue)
        return queue

    def _page(self, number: int) -> Records:
        (stored,) = self.state.read([visitor_page_cell(number)])
        return np.frombuffer(stored or b"", _QUEUED)

    def _enqueue(self, users: list[int], clocks: list[float]) -> None:
        queue = self._queue
        queue["first_page"], number = queue["first_page"] or 1, int(queue["last_page"]) or 1
        pages = {number: self._page(number).tolist()}
        day = self._page(number)["clock"].max(initial=0) // DAY
        for user, clock in zip(users, clocks, strict=True):
            if len(pages[number]) == _PAGE or (pages[number] and clock // DAY > day):
                number += 1
            pages.setdefault(number, []).append((user, clock))
            day = clock // DAY
        queue["last_page"] = number
        for page, entries in pages.items():
            self.state.uncommitted[visitor_page_cell(page)] = np.array(entries, _QUEUED).tobytes()

    def _forget(self, users: Records, idle_since: float, logged: float) -> None:
        table, queue = self.state.users, self._queue
        (slots,) = self.state.load(Rows(table, np.unique(users)))
        rows = table.rows[["begun", "signals", "has_bought", "alias", "unit"]][slots]
        is_idle = (part_in(table.rows, LookLedger)["active"][slots] <= idle_since) & (rows["signals"] > 0)
        slots = slots[is_idle & ~rows["has_bought"] & ((rows["begun"] | rows["alias"] | rows["unit"]) == 0)]
        if not len(slots):
            return
        times = part_in(table.rows, LookLedger)["times"][slots]
        earliest = times.min(where=times > 0, initial=np.inf)
        queue["earliest"] = min(queue["earliest"], earliest) if queue["horizon"]["time"] else earliest
        if logged > queue["settled"]["logged"] + _SETTLING_SECONDS:
            queue["settled"] = queue["horizon"]
        queue["horizon"] = max(queue["horizon"]["time"], times.max()), logged
        self.state.model["users"] -= len(slots)
        table.wipe(slots)
