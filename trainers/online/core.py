"""Runs the components over events in memory. It knows nothing of logs or of commits."""

from collections.abc import Callable, Sequence

import numpy as np

from reviewcore.contract.events import Event
from reviewcore.formats.facts import FACT, Kind
from reviewcore.formats.records import Records, is_among
from reviewcore.state.state import Rows
from reviewcore.state.table import Keys
from reviewcore.system.compiled import monomorphic
from trainers.influence.bursts import Bursts
from trainers.influence.limiter import weigh
from trainers.online import kernel
from trainers.online.ledger import admit
from trainers.online.monitor import Monitor
from trainers.pipeline.component import Batch, Component, part_in
from trainers.pipeline.pipeline import Pipeline
from trainers.pipeline.rows import PERCENT, Action, pair_keys
from trainers.pipeline.schema import STEP
from trainers.profiles.rating_stats import CountedRating
from trainers.profiles.visitors import LOOKS, Visitors

# Called with the index of a review or a signal, while the state is as it was just before it.
Observer = Callable[[int], None]

_learn = monomorphic(kernel.learn)


def own_facts(users: Keys | int, items: Keys | int, count: int) -> Records:
    """For steps that the learner takes of its own accord."""
    facts = np.zeros(count, FACT)
    facts["user"], facts["item"] = users, items
    return facts


class Core:
    def __init__(self, pipeline: Pipeline, accept: Callable[[Batch], object]) -> None:
        """`accept` gets each run of events once it is learned, to give the accepted ones their sequences."""
        self.pipeline, self._state, self._accept = pipeline, pipeline.state, accept
        self._monitor = Monitor(pipeline.state)
        self._visitors, self._bursts = pipeline.only(Visitors), pipeline.only(Bursts)
        self._pausing = pipeline.having(Component, "at_pause")

    def learn(self, events: Sequence[Event], facts: Records, observer: Observer | None = None) -> Records:
        """For any event that has an item and is no directive. Gives the steps."""
        state, (_, _, steps) = self._state, self.batch(events, facts)
        admitted = start = 0
        while start < len(facts):
            if start == admitted:
                admitted += self._visitors.events_until_due(facts[start:])
                steps["forgotten"][start:admitted] = self._visitors.forgotten(facts[start:admitted])
                admit(facts[start:admitted], steps[start:admitted], state.users.cached, state.pairs.cached)
            stop = start + weigh(self.pipeline.memory, facts[start:admitted], steps[start:admitted])
            run = Batch(events[start:stop], facts[start:stop], steps[start:stop])
            if observer:
                run.steps["observed"] = (run.steps["action"] == Action.ADD) | (
                    run.steps["action"] >= Action.VIEW
                )
            self.run(run, observer, start)
            self._monitor.record(run.facts, run.steps)
            self._accept(run)
            for component in self.pipeline.components:
                component.after_batch(run)
            self.reweigh()
            start = stop
        return steps

    def reweigh(self) -> None:
        """Changes the influence of standing reviews, if a burst has opened or was accepted."""
        if self._bursts.reweighing is None:
            return
        (item, users, muted), self._bursts.reweighing = self._bursts.reweighing, None
        users = list(dict.fromkeys(users))
        _, facts, steps = batch = self.batch([], own_facts(np.array(users, np.int64), item, len(users)))
        pairs, slots = self._state.pairs.rows, steps["pair"]
        changes = pairs["reviewed"][slots] & (pairs["ledger"]["muted"][slots] != muted)
        pairs["ledger"]["muted"][slots[changes]] = muted
        counted = part_in(pairs, CountedRating)[["stars", "weight"]][slots]
        facts["rating"] = np.where(counted["weight"] == PERCENT, counted["stars"], 0)
        facts["analysis"]["stars"] = counted["stars"]
        steps["action"][changes], steps["influence"] = Action.REWEIGH, 0 if muted else PERCENT
        steps["replaces"] = True
        self.run(batch)

    def batch(self, events: Sequence[Event], facts: Records) -> Batch:
        """Brings each event's own rows into the cache."""
        state, steps = self._state, np.zeros(len(facts), STEP)
        items, users = facts["item"].copy(), facts["user"].copy()
        personal = facts["kind"] != Kind.ITEM
        paired = personal & ~is_among(facts["kind"], LOOKS)
        steps["user"][personal], steps["pair"][paired], _ = state.load(
            Rows(state.users, users[personal]),
            Rows(state.pairs, pair_keys(users[paired], items[paired]), users[paired]),
            Rows(state.items, np.unique(items)),
        )
        steps["item"] = state.items.slots(items)
        return Batch(events, facts, steps)

    def run(self, batch: Batch, observer: Observer | None = None, first: int = 0) -> None:
        """For steps that have their actions. The observer's indexes count from `first`."""
        pipeline, (_, facts, steps) = self.pipeline, batch
        assert facts.flags.c_contiguous and steps.flags.c_contiguous
        for component in pipeline.components:
            component.before_batch(batch)
        kernel.look_ahead(pipeline.memory, facts, steps)
        n, stop = 0, kernel.Stop.ROWS_MISSING.value
        while stop != kernel.Stop.DONE:
            if stop == kernel.Stop.ROWS_MISSING:
                self._state.fetch_missing()
            else:
                if observer and steps[n]["observed"]:
                    observer(first + n)
                for component in self._pausing:
                    component.at_pause(batch, n)
            n, stop = _learn(pipeline.memory, facts, steps, n)
