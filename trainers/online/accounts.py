"""What is done to a whole account: erasing it, and joining a visitor to it."""

from collections.abc import Sequence

import msgspec
import numpy as np

from reviewcore.contract.events import Event
from reviewcore.formats.facts import COUNTS, Counts, Kind, id_key
from reviewcore.formats.records import Records, is_among, take
from reviewcore.state.keys import PAIR_FIELD_BYTES, VISITOR_FIELD, alias_cell, home_of, visitor_cell
from reviewcore.state.owned import OwnedState
from reviewcore.state.state import Rows
from reviewcore.state.table import Keys
from trainers.online.core import Core, own_facts
from trainers.online.ledger import admit
from trainers.pipeline.component import Batch, part_in
from trainers.pipeline.rows import Action, pair_keys
from trainers.profiles.history import Latest
from trainers.profiles.signals import LatestSignals
from trainers.profiles.visitors import are_repeats

# An identified visitor's events of these kinds are their user's.
_REDIRECTED = (Kind.VIEW, Kind.CART, Kind.PURCHASE, Kind.IDENTIFY)


class Accounts:
    def __init__(self, core: Core, state: OwnedState) -> None:
        self._core, self._state = core, state

    def row_of(self, user: int) -> Records:
        """Good until the next fetch."""
        (slots,) = self._state.load(Rows(self._state.users, np.array([user])))
        row: Records = self._state.users.rows[slots.item()]
        return row

    def is_erased(self, user: int) -> bool:
        return bool(self.row_of(user)["erased"])

    def visitors_of(self, user: int) -> list[str]:
        cells = self._cells_of(user).items()
        return sorted(
            v.decode() for name, v in cells if name.startswith(VISITOR_FIELD) and len(name) > PAIR_FIELD_BYTES
        )

    def set_erased(self, user: int, erased: bool) -> Batch:
        """Takes back the user's interactions, and leaves a mark or nothing. Gives a step for each."""
        state, fields = self._state, self._cells_of(user)
        items, slots = self._pairs_of(user)
        rows = state.pairs.rows[["position", "reviewed", "seen"]][slots]
        counted = np.flatnonzero(rows["reviewed"] | rows["seen"])
        batch = self._core.batch(
            [], own_facts(user, items[counted[np.argsort(rows["position"][counted])]], len(counted))
        )
        batch.steps["action"] = Action.ERASE
        part_in(self.row_of(user), Latest)["interactions"] = 0
        self._core.run(batch)
        state.model["users"] -= self.row_of(user)["signals"] > 0
        state.pairs.wipe(slots)
        for table in state.tables.values():
            if not table.spec.shared and table.spec.field:
                table.wipe(*state.load(Rows(table, np.array([user]))))
                fields.pop(table.spec.field, None)
        home = home_of("user", user)
        state.uncommitted.update({(home, name): b"" for name in fields if len(name) != PAIR_FIELD_BYTES})
        self.row_of(user)["erased"] = erased
        return batch

    def redirected(self, events: Sequence[Event], facts: Records) -> Sequence[Event]:
        """Puts the user in place of each identified visitor, in the facts too."""
        chosen = np.flatnonzero(is_among(facts["kind"], _REDIRECTED))
        if not len(chosen):
            return events
        (slots,) = self._state.load(Rows(self._state.users, facts["user"][chosen]))
        # What the visitor did before, and is now sent again, stays theirs, and so is known for a repeat.
        is_new = ~are_repeats(self._state.users.cached.rows, slots, take(facts, chosen))
        chosen, events = chosen[is_new & (self._state.users.rows["alias"][slots] != 0)], list(events)
        names = self._state.read([alias_cell(visitor) for visitor in facts["user"][chosen].tolist()])
        for n, name in zip(chosen.tolist(), names, strict=True):
            if name:
                events[n] = msgspec.structs.replace(events[n], user=name.decode())
                facts["user"][n] = id_key(name.decode())
        return events

    def identify(self, user: str, visitor: str) -> bool:
        """Says whether that is news. What the visitor did counts for the user, and not again for items."""
        state, user_key, visitor_key = self._state, id_key(user), id_key(visitor)
        slots, *_ = state.load(Rows(state.users, np.array([user_key, visitor_key])))
        own, theirs = (state.users.rows[slot] for slot in slots)
        if user == visitor or theirs["alias"] == user_key or theirs["erased"]:
            return False
        is_first, is_new = not theirs["alias"], not (own["begun"] or own["signals"] or own["unit"])
        if is_first and is_new:
            own["unit"] = theirs["unit"] or visitor_key
        theirs["alias"], theirs["unit"] = user_key, own["unit"] or user_key
        state.uncommitted[alias_cell(visitor_key)] = user.encode()
        state.uncommitted[visitor_cell(user_key, visitor_key)] = visitor.encode()
        state.users.mark_changed(slots)
        if is_first:
            for name in COUNTS.names or ():
                part_in(own, Counts)[name] += part_in(theirs, Counts)[name]
            self._adopt(user_key, visitor_key)
        return True

    def _adopt(self, user: int, visitor: int) -> None:
        """The visitor's reviews stay their own, and count for the user as seen."""
        state, (items, slots) = self._state, self._pairs_of(visitor)
        theirs, done = self.row_of(visitor), []
        for item, time, action, _ in part_in(theirs, LatestSignals)["latest"].tolist()[::-1]:
            if item and action != Action.BUY:
                done.append((time, Kind.VIEW if action == Action.VIEW else Kind.CART, item))
        state.model["users"] -= theirs["signals"] > 0 and not theirs["interactions"]
        theirs["signals"] = part_in(theirs, LatestSignals)["latest"] = 0
        pairs = state.pairs.rows[["reviewed", "seen", "bought", "first_time", "bought_time"]][slots].tolist()
        for item, (reviewed, seen, bought, first_time, bought_time) in zip(
            items.tolist(), pairs, strict=True
        ):
            done += [(first_time, Kind.SEEN, item)] * (reviewed or seen) + [
                (bought_time, Kind.PURCHASE, item)
            ] * bought
        facts = own_facts(user, 0, len(done))
        facts[["time", "kind", "item"]] = sorted(done, key=lambda event: event[0]) or 0
        batch = self._core.batch([], facts)
        admit(facts, batch.steps, state.users.cached, state.pairs.cached)
        batch.steps["adopted"] = True
        self._core.run(batch)

    def _cells_of(self, user: int) -> dict[bytes, bytes]:
        return self._state.read_key(home_of("user", user))

    def _pairs_of(self, user: int) -> tuple[Keys, Keys]:
        """Their items and slots."""
        table, names = self._state.pairs, self._cells_of(user)
        stored = np.frombuffer(b"".join(name for name in names if len(name) == PAIR_FIELD_BYTES), np.int64)
        keys = np.union1d(stored, table.rows["key"][table.slots_under(user)])
        users = np.full(len(keys), user)
        (slots,) = self._state.load(Rows(table, keys, users))
        return pair_keys(users, keys), slots
