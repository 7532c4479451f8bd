"""Gathers what the writer needs from one commit."""

import copy
from collections.abc import Sequence

import numpy as np

from reviewcore.contract.answers import Side
from reviewcore.contract.events import Event
from reviewcore.formats.analysed import Reject
from reviewcore.formats.outbox import Outgoing, Profiles
from reviewcore.formats.records import Records, is_among, take
from reviewcore.state.head import Checkpoint
from trainers.pipeline.component import Batch, part_in
from trainers.pipeline.rows import Action
from trainers.profiles.feast_counts import CountsAfter
from trainers.profiles.feast_sums import ProfileChange

_SIDES: tuple[Side, ...] = ("user", "item")
_PROFILE_ACTIONS = (Action.ADD, Action.REDATE, Action.REANALYSE, Action.DELETE)


class History:
    """Records of users or of items, just after each change."""

    def __init__(self) -> None:
        self._ids: list[str] = []
        self._rows, self._sequences = bytearray(), bytearray()

    def add(self, ids: Sequence[str], records: Records, sequences: Records) -> None:
        self._ids += ids
        self._rows += records.tobytes()
        self._sequences += sequences.tobytes()

    def packed(self) -> Profiles:
        return Profiles(self._ids, bytes(self._rows), bytes(self._sequences))


class Handover:
    def __init__(self) -> None:
        self.rejects: list[Reject] = []
        self.profiles = {side: History() for side in _SIDES}
        self.counts = {side: History() for side in _SIDES}
        self._events: list[Event] = []
        self._facts, self._replaced = bytearray(), bytearray()
        self._before = {side: bytearray() for side in _SIDES}

    def add(self, batch: Batch, accepted: Records) -> None:
        events, facts, steps = batch
        self._events += [events[n] for n in accepted.tolist()]
        self._facts += take(facts, accepted).tobytes()
        self._replaced += steps["replaces"][accepted].tobytes()
        profiles, counts = part_in(steps, ProfileChange), part_in(steps, CountsAfter)
        of_reviews, of_signals = is_among(steps["action"], _PROFILE_ACTIONS), steps["action"] >= Action.VIEW
        for side in _SIDES:
            self._before[side] += take(profiles[f"{side}_before"], accepted).tobytes()
            for history, records, changed in (
                (self.profiles[side], profiles[f"{side}_after"], of_reviews),
                (self.counts[side], counts[side], counts["is_customer"] if side == "user" else of_signals),
            ):
                if len(chosen := np.flatnonzero(changed)):
                    ids = [getattr(events[n], side) for n in chosen.tolist()]
                    history.add(ids, take(records, chosen), facts["sequence"][chosen])

    def outgoing(self, checkpoint: Checkpoint) -> Outgoing | None:
        if not (self._events or self.rejects):
            return None
        return Outgoing(
            copy.deepcopy(checkpoint),
            self._events,
            bytes(self._facts),
            users_before=bytes(self._before["user"]),
            items_before=bytes(self._before["item"]),
            users=self.profiles["user"].packed(),
            items=self.profiles["item"].packed(),
            rejects=self.rejects,
            replaced=bytes(self._replaced),
            user_counts=self.counts["user"].packed(),
            item_counts=self.counts["item"].packed(),
        )
