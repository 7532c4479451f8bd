"""Learns a run of events in memory. It knows nothing of logs or of commits."""

import struct
from collections.abc import Callable, Sequence

import numpy as np

from reviewcore.contract.events import Event
from reviewcore.formats.facts import FACT, PROFILE, Kind, Records
from reviewcore.store import Store
from trainers.online import kernel
from trainers.online.blending import new_blend_memory
from trainers.online.catalogue import update_cards
from trainers.online.factors import Factorization
from trainers.online.ledger import admit
from trainers.online.monitor import Monitor
from trainers.online.quotes import keep_quotes
from trainers.online.ranking import new_ranker_memory
from trainers.online.steps import ADD, FORGET, STEP, Batch, Desk
from trainers.scoring.cells import home_of
from trainers.scoring.model import ACTIVE, SHADOW, seated
from trainers.scoring.opinions import opinions_of
from trainers.scoring.state import Rows, State, pair_keys

# Called with an event's index, while the state is as it was just before that event.
Observer = Callable[[int], None]


class Core(State):
    def __init__(self, store: Store, cache_rows: int) -> None:
        super().__init__(store, cache_rows, owner=True)
        self.blend_memory = new_blend_memory()
        self.ranker_memory = new_ranker_memory()
        self._monitor = Monitor(self)
        self._factorization = Factorization()

    def learn(self, events: Sequence[Event], facts: Records, observer: Observer | None = None) -> Batch:
        """For any events but a user's erasure and its lifting."""
        batch = self._batch(facts)
        steps = batch.steps
        admit(self, facts, steps)
        update_cards(self, events, facts, steps)
        reviews = np.flatnonzero(steps["verdict"] == ADD)
        if len(reviews):
            self._factorization.predict_then_learn(self, facts, steps, reviews)
            seats = seated(self.model, SHADOW, ACTIVE)
            steps["opinions"][reviews] = opinions_of(
                self, seats, facts["user"][reviews], facts["item"][reviews]
            )
        self._run(batch, observer)
        keep_quotes(self, events, batch)
        self._monitor.record(facts, steps)
        return batch

    def is_erased(self, user: int) -> bool:
        (slots,) = self.load(Rows(self.users, np.array([user])))
        return bool(self.users.rows["erased"][slots[0]])

    def set_erased(self, user: int, erased: bool) -> list[int]:
        """Takes back all that the user added, leaves only a mark or nothing, and gives their items."""
        home, keys = home_of("user", user), np.array([user])
        fields = {*self.store.read_key(home), *(name for key, name in self.uncommitted if key == home)}
        stored = [struct.unpack("<q", name)[0] for name in fields if len(name) == 8]
        cached = self.pairs.rows[: self.pairs.size]
        pairs = np.union1d(np.array(stored, np.int64), cached["key"][cached["home"] == user])
        users = np.full(len(pairs), user)
        slots, pair_slots = self.load(Rows(self.users, keys), Rows(self.pairs, pairs, users))
        pairs = pairs[np.argsort(self.pairs.rows["taken_as"][pair_slots], kind="stable")]
        self.users.rows["recent"][slots] = 0
        facts = np.zeros(len(pairs), FACT)
        facts["user"], facts["item"] = user, pair_keys(users, pairs)
        batch = self._batch(facts)
        counted = (self.pairs.rows["weight"] | self.pairs.rows["seen"])[batch.steps["pair"]] > 0
        batch.steps["verdict"][counted] = FORGET
        self._run(batch, None)
        keep_quotes(self, [], batch)
        self.pairs.wipe(batch.steps["pair"])
        self.uncommitted.update({(home, name): b"" for name in fields if len(name) != 8 and name != b"r"})
        self.users.wipe(slots)
        self.users.rows["erased"][slots] = erased
        return list(facts["item"][counted].tolist())

    def _batch(self, facts: Records) -> Batch:
        """Brings each event's own rows into the cache."""
        steps = np.zeros(len(facts), STEP)
        personal = np.flatnonzero(facts["kind"] != Kind.ITEM)
        items, users = facts["item"].copy(), facts["user"][personal]
        distinct = np.unique(items)
        user_slots, pair_slots, _, _ = self.load(
            Rows(self.users, users),
            Rows(self.pairs, pair_keys(users, items[personal]), users),
            Rows(self.items, distinct),
            Rows(self.links, distinct),
        )
        steps["user"][personal], steps["pair"][personal] = user_slots, pair_slots
        steps["item"], steps["links"] = self.items.slots(items), self.links.slots(items)
        return Batch(facts, steps, np.zeros(len(facts), PROFILE), np.zeros(len(facts), PROFILE))

    def _run(self, batch: Batch, observer: Observer | None) -> None:
        count, done = len(batch.facts), 0
        kernel.learn(self._desk(), batch, 0, count, True)
        self.fetch_wanted()
        for stop in np.flatnonzero(batch.steps["verdict"] == ADD).tolist() if observer else ():
            done = self._advance(batch, done, stop)
            if observer:
                observer(stop)
        self._advance(batch, done, count)

    def _advance(self, batch: Batch, start: int, stop: int) -> int:
        while (start := kernel.learn(self._desk(), batch, start, stop, False)) < stop:
            self.fetch_wanted()
        return stop

    def _desk(self) -> Desk:
        return Desk(self.shop, self.users.cached, self.pairs.cached, self.blend_memory, self.ranker_memory)
