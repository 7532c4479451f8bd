"""The kept rejects, numbered from 1, and finding an erased user's among them."""

import json
import re
from collections.abc import Callable, Mapping, Sequence

import msgspec
import polars as pl

from reviewcore.archive.segments import Segments, reach
from reviewcore.formats.analysed import Reject
from reviewcore.formats.outbox import Outgoing

# For each erased user, when the erasure was lifted: for most, never.
ErasedUntil = Mapping[str, float]

REJECT_SCHEMA = pl.Schema(
    {
        "number": pl.Int64(),
        "field": pl.String(),
        "reason": pl.String(),
        "source": pl.String(),
        "offset": pl.Int64(),
        "index": pl.Int64(),
        "logged": pl.Float64(),
        "original": pl.Binary(),
        "user": pl.String(),
    }
)
_NAMED_USER = re.compile(rb"""["']user["']\s*:\s*("(?:[^"\\]|\\.)*+"|'[^']*'|\d+)""")


class KeptRejects:
    def __init__(self, segments: Segments) -> None:
        self._segments = segments

    def newest(self, most: int) -> dict[int, Reject]:
        """Oldest first, by their numbers, as the other readers give them."""
        return _rejects_of(self._scan().tail(most))

    def after(self, number: int, most: int) -> dict[int, Reject]:
        return _rejects_of(self._scan().slice(number, most))

    def of_user(self, user: str) -> dict[int, Reject]:
        return _rejects_of(self._scan().filter(pl.col("user") == user))

    def append(self, entries: Sequence[Outgoing], erased: Callable[[], ErasedUntil]) -> None:
        latest = self._segments.latest()
        covered, new = latest.checkpoint, []
        for entry in entries:
            if reach(entry.checkpoint) > reach(covered):
                for reject in entry.rejects:
                    if (reject.offset, reject.index) >= covered.sources.get(reject.source, (0, 0)):
                        new.append(reject)
                covered = entry.checkpoint
        if new:
            erased_until = erased()
            rows = [
                (number, *msgspec.structs.astuple(_unless_erased(reject, erased_until)))
                for number, reject in enumerate(new, latest.through + 1)
            ]
            self._segments.append(pl.DataFrame(rows, REJECT_SCHEMA, orient="row"), covered, rows[-1][0])

    def blank(self, erased_until: ErasedUntil) -> None:
        """Empties these users' rejects, and those of no known user that contain one of the ids."""
        hints = {user: _anywhere(user) for user in erased_until}
        is_suspect = pl.col("user").is_null() | pl.col("user").is_in(list(hints))
        for segment in self._segments.tidy():
            rows, numbers = self._segments.read(segment), []
            suspects = rows.filter(is_suspect, pl.col("original").bin.size() > 0)
            for batch in suspects.select("number", "user", "logged", "original").collect_batches(
                chunk_size=1000
            ):
                for number, user, logged, original in batch.iter_rows():
                    users = [user] if user else [name for name in hints if hints[name].search(original)]
                    if any(logged <= erased_until[name] for name in users):
                        numbers.append(number)
            if numbers:
                blanked = pl.when(pl.col("number").is_in(numbers)).then(pl.lit(b"")).otherwise("original")
                self._segments.write(segment, rows.with_columns(original=blanked))

    def _scan(self) -> pl.LazyFrame:
        rows = self._segments.scan(0)
        return pl.LazyFrame(schema=REJECT_SCHEMA) if rows is None else rows


def _rejects_of(rows: pl.LazyFrame) -> dict[int, Reject]:
    return {number: Reject(*fields) for number, *fields in rows.collect().iter_rows()}


def _unless_erased(reject: Reject, erased_until: ErasedUntil) -> Reject:
    """Blanks a new reject that names an erased user, even if it is not JSON."""
    users = map(_unquoted, _NAMED_USER.findall(reject.original)) if reject.user is None else [reject.user]
    if any(reject.logged <= erased_until.get(user, -1) for user in users):
        return msgspec.structs.replace(reject, original=b"")
    return reject


def _unquoted(value: bytes) -> str:
    try:
        return msgspec.json.decode(value, type=str)
    except ValueError:
        return value.strip(b"\"'").decode("latin-1")


def _anywhere(user: str) -> re.Pattern[bytes]:
    """The id as a whole word, in each way that a producer may have spelled it."""
    spellings = {json.dumps(user, ensure_ascii=escaped)[1:-1].encode() for escaped in (True, False)}
    spellings |= {user.encode(), user.encode("latin-1", "backslashreplace")}
    return re.compile(rb"(?<![0-9A-Za-z])(?:%b)(?![0-9A-Za-z])" % b"|".join(map(re.escape, spellings)))
