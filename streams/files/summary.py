"""The account of a reading: what became of every row."""

from array import array
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from reviewcore.contract.events import Event, Item, Review
from streams.files.ordering import encode

_REVIEW_CONTENT = attrgetter("rating", "title", "text", "verified")
_BUCKETS = 2**22


class Summary(msgspec.Struct, frozen=True):
    """`read` is the sum of `new`, `repeated`, `edited`, `rejected` and `left_out`. Empty rows are none."""

    layout: str
    columns: dict[str, str]  # event field to the file's column
    read: int
    new: int
    repeated: int  # says what the version before it said
    edited: int  # another version of a (user, item) pair's review, or of an item
    rejected: int
    left_out: int  # sound rows that are not learned from, such as spam
    left_out_because: str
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
        if self.left_out:
            counts += f", {self.left_out:,} left out ({self.left_out_because})"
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

    def extend(
        self,
        events: Sequence[Event],
        pairs: Sequence[str],
        encoded: Sequence[bytes],
        times: NDArray[np.float64],
    ) -> None:
        if set(map(type, events)) == {Review}:
            for column, values in ((self._subjects, pairs), (self._contents, map(_REVIEW_CONTENT, events))):
                column.frombytes(np.fromiter(map(hash, values), np.int64, len(events)).tobytes())
        else:
            for event, pair, whole in zip(events, pairs, encoded, strict=True):
                if type(event) is Review:
                    subject, content = hash(pair), hash(_REVIEW_CONTENT(event))
                elif type(event) is Item:
                    subject, content = hash(pair), hash(encode(msgspec.structs.replace(event, time=None)))
                else:
                    subject, content = hash(whole), 0
                self._subjects.append(subject)
                self._contents.append(content)
        self._times.frombytes(times.tobytes())

    def counts(self) -> Counts:
        total, ordered = len(self._subjects), np.sort(self._subjects)
        # Most subjects come once, and need no sorting by time.
        comes_again = np.zeros(_BUCKETS, bool)
        comes_again[ordered[1:][ordered[1:] == ordered[:-1]] % _BUCKETS] = True
        rows = np.flatnonzero(comes_again[np.asarray(self._subjects) % _BUCKETS])
        columns = [np.asarray(column)[rows] for column in (self._contents, self._times, self._subjects)]
        order = np.lexsort(columns)
        same_content, same_time, same_subject = (np.diff(column[order]) == 0 for column in columns)
        later, repeats = int(same_subject.sum()), same_subject & same_content
        repeated = int(repeats.sum())
        return Counts(total - later, repeated, later - repeated, total - int(same_time[repeats].sum()))


def described(columns: Mapping[str, str]) -> str:
    return ", ".join(f"{field}={column!r}" for field, column in sorted(columns.items()))
