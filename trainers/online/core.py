"""Learns a run of events in memory. It knows nothing of logs or of commits."""

from collections.abc import Callable, Sequence

import numpy as np

from reviewcore.contract.events import Directive, Event
from reviewcore.formats.facts import FACT, Kind
from reviewcore.formats.records import Records
from reviewcore.state.keys import PAIR_FIELD_BYTES, ROW_FIELD, home_of
from reviewcore.state.state import Rows
from trainers.online import kernel
from trainers.online.ledger import admit
from trainers.online.monitor import Monitor
from trainers.pipeline.component import Batch, Component, part_in
from trainers.pipeline.pipeline import Pipeline
from trainers.pipeline.rows import Action, pair_keys
from trainers.pipeline.schema import STEP
from trainers.profiles.history import Latest

# Called with a review's index, while the state is as it was just before that review.
Observer = Callable[[int], None]


class Core:
    def __init__(self, pipeline: Pipeline) -> None:
        self._pipeline, self._state = pipeline, pipeline.state
        self._monitor = Monitor(pipeline.state)
        self._pausing = [
            each for each in pipeline.components if type(each).at_pause is not Component.at_pause
        ]

    def learn(self, events: Sequence[Event], facts: Records, observer: Observer | None = None) -> Batch:
        """For reviews, purchases, deletions, re-analyses and catalogue entries."""
        state, batch = self._state, self._batch(events, facts)
        admit(facts, batch.steps, state.users.cached, state.pairs.cached)
        batch.steps["observed"] = (batch.steps["action"] == Action.ADD) & (observer is not None)
        self._run(batch, observer)
        self._monitor.record(facts, batch.steps)
        return batch

    def obey(self, directive: Directive, facts: Records) -> Batch:
        """One that no component has a part in is still accepted, for the archive's readers."""
        batch = Batch([directive], facts, np.zeros(1, STEP))
        if not (directive.user and self.is_erased(facts["user"].item())):
            batch.steps["action"] = Action.OBEY
            if directive.item:
                (batch.steps["item"],) = self._state.load(Rows(self._state.items, facts["item"].copy()))
                self._state.items.mark_changed(batch.steps["item"])
            for component in self._pipeline.components:
                if component.name == directive.subject:
                    component.obey(directive)
        return batch

    def is_erased(self, user: int) -> bool:
        (slots,) = self._state.load(Rows(self._state.users, np.array([user])))
        return bool(self._state.users.rows["erased"][slots].item())

    def set_erased(self, user: int, erased: bool) -> Batch:
        """Takes back all that the user added, and leaves a mark or nothing. Gives a step for each pair."""
        state, home, keys = self._state, home_of("user", user), np.array([user])
        fields = {*state.store.read_key(home), *(name for key, name in state.uncommitted if key == home)}
        stored = np.frombuffer(b"".join(name for name in fields if len(name) == PAIR_FIELD_BYTES), np.int64)
        pairs = np.union1d(stored, state.pairs.rows["key"][state.pairs.slots_under(user)])
        users = np.full(len(pairs), user)
        slots, pair_slots = state.load(Rows(state.users, keys), Rows(state.pairs, pairs, users))
        rows = state.pairs.rows[["position", "reviewed", "seen"]][pair_slots]
        counted = np.flatnonzero(rows["reviewed"] | rows["seen"])
        counted = counted[np.argsort(rows["position"][counted])]
        facts = np.zeros(len(counted), FACT)
        facts["user"], facts["item"] = user, pair_keys(users, pairs)[counted]
        batch = self._batch([], facts)
        batch.steps["action"] = Action.ERASE
        part_in(state.users.rows, Latest)[slots] = 0
        self._run(batch, None)
        state.pairs.wipe(pair_slots)
        others = [name for name in fields if len(name) != PAIR_FIELD_BYTES and name != ROW_FIELD]
        state.uncommitted.update({(home, name): b"" for name in others})
        state.users.wipe(slots)
        state.users.rows["erased"][slots] = erased
        return batch

    def _batch(self, events: Sequence[Event], facts: Records) -> Batch:
        """Brings each event's own rows into the cache."""
        state, steps = self._state, np.zeros(len(facts), STEP)
        personal = np.flatnonzero(facts["kind"] != Kind.ITEM)
        items, users = facts["item"].copy(), facts["user"][personal]
        steps["user"][personal], steps["pair"][personal], _ = state.load(
            Rows(state.users, users),
            Rows(state.pairs, pair_keys(users, items[personal]), users),
            Rows(state.items, np.unique(items)),
        )
        steps["item"] = state.items.slots(items)
        return Batch(events, facts, steps)

    def _run(self, batch: Batch, observer: Observer | None) -> None:
        pipeline, (_, facts, steps) = self._pipeline, batch
        for component in pipeline.components:
            component.before_batch(batch)
        kernel.look_ahead(pipeline.memory, facts, steps)
        n, stop = 0, kernel.Stop.ROWS_MISSING.value
        while stop != kernel.Stop.DONE:
            if stop == kernel.Stop.ROWS_MISSING:
                self._state.fetch_missing()
            else:
                if observer and steps[n]["observed"]:
                    observer(n)
                for component in self._pausing:
                    component.at_pause(batch, n)
            n, stop = kernel.learn(pipeline.memory, facts, steps, n)
