"""Gathers what the writer needs from one commit."""

import copy
from collections.abc import Sequence

import numpy as np

from reviewcore.contract.answers import Side
from reviewcore.contract.events import Event
from reviewcore.formats.analysed import Reject
from reviewcore.formats.outbox import Outgoing, Profiles
from reviewcore.formats.records import Records, take
from reviewcore.state.head import Checkpoint
from trainers.pipeline.component import Batch, part_in
from trainers.pipeline.rows import Action
from trainers.profiles.feast_sums import ProfileChange

_SIDES: tuple[Side, ...] = ("user", "item")
_PROFILE_ACTIONS = (Action.ADD, Action.REDATE, Action.REANALYSE, Action.DELETE)


class _History:
    """Of the profiles of one side."""

    def __init__(self) -> None:
        self.ids: list[str] = []
        self.rows, self.sequences = bytearray(), bytearray()


class Handover:
    def __init__(self) -> None:
        self.rejects: list[Reject] = []
        self._events: list[Event] = []
        self._facts, self._replaced = bytearray(), bytearray()
        self._before = {side: bytearray() for side in _SIDES}
        self._after = {side: _History() for side in _SIDES}

    def add(self, batch: Batch, accepted: Records) -> None:
        events, facts, steps = batch
        self._events += [events[n] for n in accepted.tolist()]
        self._facts += _bytes_of(facts, accepted)
        self._replaced += _bytes_of(steps["replaces"], accepted)
        profiles, changed = (
            part_in(steps, ProfileChange),
            np.flatnonzero(np.isin(steps["action"], _PROFILE_ACTIONS)),
        )
        for side in _SIDES:
            self._before[side] += _bytes_of(profiles[f"{side}_before"], accepted)
            ids = [getattr(events[n], side) for n in changed.tolist()]
            self.add_profiles(side, ids, take(profiles[f"{side}_after"], changed), facts["sequence"][changed])

    def add_profiles(self, side: Side, ids: Sequence[str], profiles: Records, sequences: Records) -> None:
        history = self._after[side]
        history.ids += ids
        history.rows += profiles.view(np.uint8).data
        history.sequences += sequences.tobytes()

    def outgoing(self, checkpoint: Checkpoint) -> Outgoing | None:
        if not (self._events or self.rejects):
            return None
        users, items = (Profiles(h.ids, bytes(h.rows), bytes(h.sequences)) for h in self._after.values())
        users_before, items_before = map(bytes, self._before.values())
        return Outgoing(
            copy.deepcopy(checkpoint),
            self._events,
            bytes(self._facts),
            users_before,
            items_before,
            users,
            items,
            self.rejects,
            bytes(self._replaced),
        )


def _bytes_of(records: Records, chosen: Records) -> memoryview:
    return take(records, chosen).view(np.uint8).data
