"""Rejected events as numbered rows, and finding an erased user's among them."""

import json
import re
from collections.abc import Mapping, Sequence

import msgspec
import polars as pl

from reviewcore.analysed import Reject

SCHEMA = pl.Schema(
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
_NAMED_USER = re.compile(rb"""["']user["']\s*:\s*(?:"([^"]*)"|'([^']*)'|(\d+))""")


def to_rows(rejects: Sequence[Reject], after: int) -> pl.DataFrame:
    rows = [(number, *msgspec.structs.astuple(reject)) for number, reject in enumerate(rejects, after + 1)]
    return pl.DataFrame(rows, SCHEMA, orient="row")


def rejects_of(rows: pl.DataFrame) -> dict[int, Reject]:
    return {number: Reject(*fields) for number, *fields in rows.iter_rows()}


def without_content(reject: Reject, erased_until: Mapping[str, float]) -> Reject:
    """Blanks a new reject that names an erased user, even if it is not JSON."""
    named = [b"".join(found).decode(errors="replace") for found in _NAMED_USER.findall(reject.original)]
    users = named if reject.user is None else [reject.user]
    if any(reject.logged <= erased_until.get(user, -1) for user in users):
        return msgspec.structs.replace(reject, original=b"")
    return reject


def holding(rows: pl.LazyFrame, erased_until: Mapping[str, float]) -> list[int]:
    """The numbers of the rejects that are these users', or whose user is unknown and that contain an id."""
    patterns = {user: _anywhere(user) for user in erased_until}
    suspects = rows.filter(
        pl.col("original").bin.size() > 0, pl.col("user").is_null() | pl.col("user").is_in(list(patterns))
    )
    found = []
    for batch in suspects.select("number", "user", "logged", "original").collect_batches(chunk_size=1000):
        for number, user, logged, original in batch.iter_rows():
            users = [user] if user else [name for name, hint in patterns.items() if hint.search(original)]
            if any(logged <= erased_until[name] for name in users):
                found.append(number)
    return found


def _anywhere(user: str) -> re.Pattern[bytes]:
    """The id as a whole word, in each way that a producer may have spelled it."""
    spellings = {json.dumps(user, ensure_ascii=escaped)[1:-1].encode() for escaped in (True, False)}
    spellings |= {user.encode(), user.encode("latin-1", "backslashreplace")}
    return re.compile(rb"(?<![0-9A-Za-z])(?:%b)(?![0-9A-Za-z])" % b"|".join(map(re.escape, spellings)))
