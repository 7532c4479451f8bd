"""The kept rejects, numbered from 1 and bounded by age and size, and finding an erased user's among them."""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence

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
_BORDER = "\u0100"  # no byte decodes to it
_BORDERED = [chr(n) if bytes([n]).isalnum() else f"{_BORDER}{chr(n)}{_BORDER}" for n in range(256)]
_SEARCHED_AT_ONCE = 1000
_ROW_BYTES = 200  # what a reject takes beside its original
_SIZE = pl.col("original").bin.size().cast(pl.Int64) + _ROW_BYTES
_KEPT_SHARE = 0.9


class KeptRejects:
    def __init__(self, segments: Segments) -> None:
        self._segments = segments
        self._bytes: int | None = None  # known to the one who writes, from the first `expire`

    def newest(self, most: int) -> dict[int, Reject]:
        """Oldest first, by their numbers, as the other readers give them."""
        return _rejects_of(self._scan().tail(most))

    def after(self, number: int, most: int) -> dict[int, Reject]:
        rows = self._scan(number)
        # The numbers have no gaps, and a slice reads less than a filter does.
        first = rows.select(pl.col("number").first()).collect().item() or 1
        return _rejects_of(rows.slice(max(0, number + 1 - first), most))

    def of_user(self, user: str) -> dict[int, Reject]:
        return _rejects_of(self._scan().filter(pl.col("user") == user))

    def reasons(self, most: int) -> list[tuple[str, float]]:
        """Of the newest, each with when it was logged."""
        return self._scan().select("reason", "logged").tail(most).collect().rows()

    def users(self) -> list[str]:
        return self._scan().select(pl.col("user").drop_nulls().unique()).collect()["user"].to_list()

    def append(self, entries: Sequence[Outgoing], erased: Callable[[], ErasedUntil]) -> None:
        latest = self._segments.latest()
        covered, new = latest.checkpoint, []
        for entry in entries:
            if reach(entry.checkpoint) > reach(covered):
                # After Kafka lost its tail, new messages have offsets that were already covered.
                positions = covered.sources if covered.lost == entry.checkpoint.lost else {}
                for reject in entry.rejects:
                    if (reject.offset, reject.index) >= positions.get(reject.source, (0, 0)):
                        new.append(reject)
                covered = entry.checkpoint
        if new:
            erased_until = erased()
            rows = [
                (number, *msgspec.structs.astuple(_unless_erased(reject, erased_until)))
                for number, reject in enumerate(new, latest.through + 1)
            ]
            frame = pl.DataFrame(rows, REJECT_SCHEMA, orient="row")
            self._segments.append(frame, covered, rows[-1][0])
            if self._bytes is not None:
                self._bytes += frame.select(_SIZE.sum()).item()

    def may_exceed(self, most_bytes: int) -> bool:
        return self._bytes is None or self._bytes > most_bytes

    def expire(self, logged_before: float, most_bytes: int) -> None:
        """Drops the oldest. Past the size it drops a little more, so that it is not needed again at once."""
        parts = [
            self._segments.read(segment).select("number", "logged", size=_SIZE).collect(engine="streaming")
            for segment in self._segments.tidy()
        ]
        self._bytes = 0
        if not parts:
            return
        rows = pl.concat(parts).filter((pl.col("logged") >= logged_before).cum_max())
        if rows["size"].sum() > most_bytes:
            rows = rows.filter(pl.col("size").cum_sum(reverse=True) <= _KEPT_SHARE * most_bytes)
        first = rows["number"][0] if rows.height else self._segments.latest().through + 1
        self._segments.delete(pl.col("number") < first)
        self._bytes = int(rows["size"].sum())

    def blank(self, erased_until: ErasedUntil) -> None:
        """Empties these users' rejects, and those of no known user that contain one of the ids."""
        until = pl.col("user").replace_strict(erased_until, default=None, return_dtype=pl.Float64)
        lifted = {user: moment for user, moment in erased_until.items() if moment < math.inf}
        # Users whose erasure is lifted already are sought together, up to the last of those lifts.
        searches = [
            (_IdSearch(erased_until.keys() - lifted.keys()), math.inf),
            (_IdSearch(lifted), max(lifted.values(), default=-math.inf)),
        ]
        for segment in self._segments.tidy_again():
            rows = self._segments.read(segment)
            filled = rows.filter(pl.col("original").bin.size() > 0)
            numbers = filled.filter(pl.col("logged") <= until).select("number").collect()["number"].to_list()
            unknown = filled.filter(pl.col("user").is_null()).select("number", "logged", "original")
            for batch in unknown.collect_batches(chunk_size=_SEARCHED_AT_ONCE):
                for search, moment in searches:
                    numbers += search.numbers_in(batch.filter(pl.col("logged") <= moment))
            if numbers:
                blanked = pl.when(pl.col("number").is_in(numbers)).then(pl.lit(b"")).otherwise("original")
                self._segments.write(segment, rows.with_columns(original=blanked))

    def _scan(self, after: int = 0) -> pl.LazyFrame:
        rows = self._segments.scan(after)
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


class _IdSearch:
    """Finds any of many ids as a whole word in one pass (Aho-Corasick), however a producer spelled it."""

    def __init__(self, users: Iterable[str]) -> None:
        spellings = {
            spelling
            for user in users
            for spelling in (
                *(json.dumps(user, ensure_ascii=escaped)[1:-1].encode() for escaped in (True, False)),
                user.encode(),
                user.encode("latin-1", "backslashreplace"),
            )
        }
        self._spellings = _as_text(spellings).to_list()
        self._words = _with_borders(self._spellings).to_list()

    def numbers_in(self, rejects: pl.DataFrame) -> list[int]:
        if rejects.is_empty() or not self._spellings:
            return []
        texts = _as_text(rejects["original"].to_list())
        is_suspect = texts.str.contains_any(self._spellings)
        is_found = _with_borders(texts.filter(is_suspect)).str.contains_any(self._words)
        return rejects["number"].filter(is_suspect).filter(is_found).to_list()


def _as_text(values: Iterable[bytes]) -> pl.Series:
    return pl.Series([value.decode("latin-1") for value in values], dtype=pl.String)


def _with_borders(texts: Iterable[str]) -> pl.Series:
    """Marks each place at which a word may begin or end, so that a plain search finds only whole words."""
    return pl.Series([f"{_BORDER}{text.translate(_BORDERED)}{_BORDER}" for text in texts], dtype=pl.String)
