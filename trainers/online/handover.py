"""Gathers what the writer needs from one commit."""

import copy
from collections.abc import Iterable, Sequence

import numpy as np

from reviewcore.contract.events import Event
from reviewcore.formats.analysed import Reject
from reviewcore.formats.facts import Records, take
from reviewcore.formats.outbox import Outgoing, Profiles
from trainers.online.steps import ADD, DELETE, REANALYSE, Batch
from trainers.scoring.state import State
from trainers.scoring.table import Table


class Handover:
    def __init__(self) -> None:
        self.rejects: list[Reject] = []
        self.users: dict[int, str] = {}  # by key: those whose profile changed
        self.items: dict[int, str] = {}
        self._events: list[Event] = []
        self._records: tuple[list[Records], ...] = ([], [], [])

    def add(self, events: Sequence[Event], batch: Batch, accepted: Records) -> None:
        self._events += [events[n] for n in accepted.tolist()]
        for parts, records in zip(
            self._records, (batch.facts, batch.users_before, batch.items_before), strict=True
        ):
            parts.append(take(records, accepted))
        verdicts = batch.steps["verdict"]
        changed = np.flatnonzero((verdicts == ADD) | (verdicts == REANALYSE) | (verdicts == DELETE))
        for side, ids in (("user", self.users), ("item", self.items)):
            names = [getattr(events[n], side) for n in changed.tolist()]
            ids.update(zip(batch.facts[side][changed].tolist(), names, strict=True))

    def outgoing(self, state: State) -> Outgoing | None:
        if not (self._events or self.rejects):
            return None
        facts, users_before, items_before = (_joined(parts) for parts in self._records)
        users, items = _profiles(state.users, self.users), _profiles(state.items, self.items)
        return Outgoing(
            copy.deepcopy(state.head.checkpoint),
            self._events,
            facts,
            users_before,
            items_before,
            users,
            items,
            self.rejects,
        )


def _joined(parts: Iterable[Records]) -> bytes:
    return b"".join(part.view(np.uint8).data for part in parts)


def _profiles(table: Table, ids: dict[int, str]) -> Profiles:
    slots = table.slots(np.fromiter(ids, np.int64, len(ids)))
    return Profiles(list(ids.values()), take(table.rows["side"]["profile"], slots).tobytes())
