"""The changes of profiles in the outbox, and the time from which each counts as served.

Feast's join takes an entity's latest row up to and including the time asked for. So a change is stamped a
microsecond after its event, and a join at a review's own time never counts that review.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from features.feast.layout import View
from reviewcore.formats.facts import FACT, PROFILE, Kind
from reviewcore.formats.outbox import Outgoing
from reviewcore.formats.records import Records
from reviewcore.monitoring.accuracy import LIVE_SECONDS
from reviewcore.system.compiled import compiled

# Times are in microseconds since 1970.
NEVER = -1
_LIVE_MICROSECONDS = LIVE_SECONDS * 10**6


def has_history(entry: Outgoing) -> bool:
    """An entry of format version 1 has only each entity's last profile."""
    return all(part.sequences or not part.ids for part in (entry.users, entry.items))


class Changes(NamedTuple):
    """Of one view's rows, in order. Each field but `before` has an element for each change."""

    ids: pl.Series
    after: Records
    before: Records  # for each event
    events: Records  # places in `before`
    sequences: Records
    times: Records
    logged: Records
    kinds: Records
    is_new: Records
    # The entity's last row is not what stood before this review: there is none, or it has an older version.
    needs_opening: Records

    @classmethod
    def of(cls, entries: Sequence[Outgoing], view: View, after: int) -> "Changes":
        parts, is_user = view.changes_in(entries), view.side == "user"
        events, is_new, first_event = [np.empty(0, np.int64)], [np.empty(0, bool)], 0
        for entry, part in zip(entries, parts, strict=True):
            of_changes, of_events = np.frombuffer(part.sequences, "<i8"), np.frombuffer(entry.facts, FACT)
            events.append(first_event + np.searchsorted(of_events["sequence"], of_changes))
            # A store that went back in time repeats itself, also within one call.
            is_new.append(of_changes > after)
            first_event, after = first_event + len(of_events), max(after, entry.checkpoint.sequence)

        places, records = np.concatenate(events), view.records(parts)
        facts = np.frombuffer(b"".join(entry.facts for entry in entries), FACT)
        kinds = facts["kind"][places]
        before, needs_opening = records[:0], np.zeros(len(places), bool)
        if view.group == "profile":
            before = np.frombuffer(
                b"".join(e.users_before if is_user else e.items_before for e in entries), PROFILE
            )
            replaced = np.frombuffer(b"".join(e.replaced or bytes(len(e.events)) for e in entries), bool)
            needs_opening = (kinds == Kind.REVIEW) & (replaced | (before["reviews"] == 0))[places]
        # An erased user's rows are about to be removed, so they need none that ends them.
        is_tombstone = np.isin(kinds, (Kind.DELETE_USER, Kind.LIFT_ERASURE)) & is_user
        return cls(
            pl.Series(view.side, [id_ for part in parts for id_ in part.ids], pl.String),
            records,
            before,
            places,
            facts["sequence"][places],
            (facts["time"][places] * 1e6).round().astype(np.int64),
            (facts["logged"][places] * 1e6).round().astype(np.int64),
            kinds,
            np.concatenate(is_new) & ~is_tombstone,
            needs_opening,
        )


STAMP = np.dtype(
    [
        ("time", "<i8"),
        ("is_live", "?"),
        ("is_kept", "?"),  # no later change of its entity has the same stamp
        ("opens", "?"),  # it also gets a row at its own time, with what stood before
    ],
    align=True,
)


def stamped(changes: Changes, latest: pl.DataFrame) -> Records:
    """A STAMP for each change. `latest` has the `last` and `last_live` stamps of entities, by `id`."""
    hashes = changes.ids.hash().to_numpy()
    distinct, entities = np.unique(hashes, return_inverse=True)
    last, last_live = np.full((2, len(distinct)), NEVER)
    known = np.searchsorted(distinct, latest["id"].hash().to_numpy())
    last[known], last_live[known] = latest["last"], latest["last_live"]
    stamps = np.zeros(len(entities), STAMP)
    stamps["opens"], stamps["is_kept"] = changes.needs_opening & changes.is_new, changes.is_new
    _stamp(stamps, entities, changes.times, changes.logged, changes.kinds == Kind.REANALYSIS, last, last_live)
    return stamps


@compiled
def _stamp(
    stamps: Records,
    entities: Records,
    times: Records,
    logged: Records,
    is_reanalysis: Records,
    last: Records,
    last_live: Records,
) -> None:
    """An entity's stamps never fall, so a late event does not alter the past.

    One that is older than a live change of its entity was served from its arrival. Within a backfill the time
    of arrival says nothing, so there it counts from the entity's latest change.
    """
    previous = np.full(len(last), -1)
    for n in np.flatnonzero(stamps["is_kept"]):
        stamp, entity, due = stamps[n], entities[n], times[n] + 1
        stamp.opens &= times[n] > last[entity]
        stamp.is_live = 0 <= logged[n] - times[n] < _LIVE_MICROSECONDS
        # A re-analysis has its review's time, and comes after that review.
        if due - is_reanalysis[n] < last_live[entity]:
            due, stamp.is_live = logged[n], True
        if due <= last[entity] and previous[entity] >= 0:
            stamps[previous[entity]].is_kept = False
        stamp.time = last[entity] = max(due, last[entity])
        previous[entity] = n
        if stamp.is_live:
            last_live[entity] = stamp.time
