"""The account of a reading: what became of every row."""

from array import array
from typing import NamedTuple

import msgspec
import numpy as np

from reviewcore.contract.events import Event, Item, Review


class Summary(msgspec.Struct, frozen=True):
    """`read` is the sum of `new`, `repeated`, `edited` and `rejected`. Empty rows are not rows."""

    layout: str
    columns: dict[str, str]  # event field to the file's column
    read: int
    new: int
    repeated: int  # says what the version before it said
    edited: int  # another version of a (user, item) pair's review, or of an item
    rejected: int
    problems: list[str]  # the first few rejected rows, each with its line and reason
    rejects: str | None  # the file that holds them all
    notes: list[str]

    def __str__(self) -> str:
        counts = (
            f"{self.read:,} rows read: {self.new:,} new, {self.repeated:,} repeated, "
            f"{self.edited:,} edited, {self.rejected:,} rejected"
        )
        if self.rejected:
            counts += f" (first, {self.problems[0]}; all are in {self.rejects})"
        return "; ".join([counts, *self.notes])


class Counts(NamedTuple):
    new: int
    repeated: int
    edited: int
    distinct: int  # all but the repeats that have the same time too


class Versions:
    """Tells repeats from edits in 24 bytes an event. The hashes never leave this count."""

    def __init__(self) -> None:
        self._subjects, self._contents, self._times = array("q"), array("q"), array("d")

    def add(self, event: Event, time: float) -> None:
        if type(event) is Review:
            subject, content = hash((event.user, event.item)), hash((event.rating, event.title, event.text))
        elif type(event) is Item:
            subject, content = hash(event.item), hash(repr((event.title, event.categories, event.available)))
        else:
            subject, content = hash(repr(event)), 0
        self._subjects.append(subject)
        self._contents.append(content)
        self._times.append(time)

    def counts(self) -> Counts:
        columns = [np.asarray(column) for column in (self._contents, self._times, self._subjects)]
        order = np.lexsort(columns)
        same_content, same_time, same_subject = (np.diff(column[order]) == 0 for column in columns)
        later, repeats = int(same_subject.sum()), same_subject & same_content
        repeated = int(repeats.sum())
        return Counts(
            len(order) - later, repeated, later - repeated, len(order) - int(same_time[repeats].sum())
        )
