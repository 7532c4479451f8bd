"""Where each event falls in time, whether or not its row says."""

from array import array
from collections.abc import Iterator
from itertools import repeat
from operator import attrgetter

import numpy as np

from reviewcore.contract.events import DeleteReview, Event, Item, Review
from streams.files.ordering import Sorter, encode, tie_breaks
from streams.files.summary import Versions

CATALOGUE_TIME = 0.0  # of item events that have none
FIRST_MADE_TIME = 946_684_800.0  # 2000-01-01
VERSION_STEP = 0.001  # seconds


class Timeline:
    """Gives a time to each event that has none: the same at every reading, so a resend changes nothing."""

    def __init__(self) -> None:
        self.sorter, self.versions = Sorter(), Versions()
        self._latest = FIRST_MADE_TIME
        self._timed = self._untimed = self._untimed_items = 0
        # Pairs whose last row is a deletion with no time, and the time that it got.
        self._deleted: dict[tuple[str, str], float] = {}
        self._timed_items: set[str] = set()
        # The hash of each row's pair, for as long as no row but an item has had a time.
        self._pairs: array[int] | None = array("q")

    def extend(self, events: list[Event]) -> None:
        """Takes them in the file's order."""
        if not events:
            return
        users, items = (map(getattr, events, repeat(side), repeat("")) for side in ("user", "item"))
        pairs = list(map("\t".join, zip(users, items, strict=True)))
        places, times = tie_breaks(pairs), np.array(list(map(attrgetter("time"), events)), np.float64)
        if np.isnan(times).any() or self._deleted or Item in set(map(type, events)):
            first_item = self._untimed_items
            is_placed = [type(event) is Item and event.time is None for event in events]
            times = np.fromiter(map(self._time_of, events, pairs), np.float64)
            places[is_placed] = np.arange(first_item, self._untimed_items)
        else:
            self._timed, self._latest = self._timed + len(events), max(self._latest, float(times.max()))
            self._pairs = None
        encoded = list(map(encode, events))
        self.sorter.extend(
            encoded, np.maximum(times, CATALOGUE_TIME) + 0.0, places
        )  # or -0.0 would sort last
        self.versions.extend(events, pairs, encoded, times)

    def _time_of(self, event: Event, pair: str) -> float:
        """Gives the event a time if it has none. An item's is then below 0, to keep the file's order."""
        if event.time is not None:
            time = event.time
            self._timed += 1
            if type(event) is Item:
                self._timed_items.add(event.item)
            else:
                self._pairs = None
        elif type(event) is Item:
            event.time = CATALOGUE_TIME
            self._untimed_items += 1
            time = -1 / self._untimed_items
        else:
            # Among real times the step is small, so that made ones stay in the past.
            time = event.time = round(self._latest + (VERSION_STEP if self._timed else 1), 3)
            self._untimed += 1
            if self._pairs is not None:
                self._pairs.append(hash(pair))
            if type(event) is DeleteReview:
                self._deleted[event.user, event.item] = time
        if (
            self._deleted
            and type(event) is Review
            and time > self._deleted.get((event.user, event.item), time)
        ):
            del self._deleted[event.user, event.item]
        if time > self._latest:
            self._latest = time
        return time

    def for_service(self, saved_at: float) -> Iterator[list[Event]]:
        """Replaces made-up times that would let what a service already holds override the file.

        A file without times speaks as of when it was saved, so the newer of two wins whatever their lengths.
        Only the earlier rows of one pair step back from that time.
        """
        steps = _later_equals(self._pairs) if self._pairs else None
        for batch in self.sorter.batches():
            for event in batch if steps or self._deleted or self._untimed_items else ():
                is_last_word = self._is_last_word(event)
                if steps and type(event) is not Item:
                    event.time = round(max(saved_at, FIRST_MADE_TIME) - VERSION_STEP * next(steps), 3)
                if is_last_word:
                    event.time = None
            yield batch

    def _is_last_word(self, event: Event) -> bool:
        if type(event) is DeleteReview:
            return self._deleted.get((event.user, event.item)) == event.time
        return type(event) is Item and event.item not in self._timed_items

    def notes(self) -> list[str]:
        if self._untimed and self._timed:
            return [f"{self._untimed:,} rows have no time, and each follows the rows above it"]
        return ["no time column, so the file's own order is kept"] if self._untimed else []


def _later_equals(values: "array[int]") -> Iterator[int]:
    """For each value, how many times it comes again."""
    order = np.argsort(values, kind="stable")
    ordered, counts = np.asarray(values)[order], np.empty(len(order), np.int64)
    counts[order] = np.searchsorted(ordered, ordered, "right") - np.arange(1, len(order) + 1)
    return map(int, counts)
