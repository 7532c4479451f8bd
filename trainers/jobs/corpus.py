"""What the background jobs read from the archive."""

import polars as pl

from reviewcore.archive import Archive
from reviewcore.archive.rows import WORDS as WORDS
from reviewcore.formats.facts import Kind

IS_REVIEW = pl.col("kind") == Kind.REVIEW.value
IS_ERASURE = pl.col("kind") == Kind.DELETE_USER.value
# With less text than this, a tower is a bias model, and the blend has one.
LEAST_WRITTEN_SHARE = 0.02
_BEFORE = ("user_reviews", "user_mean_rating", "item_reviews", "item_mean_rating")


def changes(archive: Archive, after: int, most: int) -> pl.DataFrame:
    """The latest reviews, edits and deletions after a sequence."""
    kinds = [Kind.REVIEW.value, Kind.DELETE_REVIEW.value, Kind.DELETE_USER.value]
    # Finding the start first spares reading the text of all that is older.
    start = (
        archive.scan(after).filter(pl.col("kind").is_in(kinds)).select(pl.col("sequence").tail(most).min())
    )
    first = start.collect(engine="streaming").item()
    rows = archive.scan(after if first is None else first - 1).filter(pl.col("kind").is_in(kinds))
    return rows.select("sequence", "kind", "user", "item", "rating", WORDS, "time", *_BEFORE).collect()


def standing(rows: pl.DataFrame) -> pl.DataFrame:
    """Of some changes, the reviews that still stand: not replaced, deleted or erased."""
    erased_at = pl.when(IS_ERASURE).then("sequence").max().over("user").fill_null(0)
    latest = pl.struct("user", "item").is_last_distinct()
    return rows.filter(IS_REVIEW & latest & (pl.col("sequence") > erased_at))


def has_text(archive: Archive, most: int) -> bool:
    """Whether enough of the latest `most` events' reviews have words for a tower to learn from."""
    latest = archive.scan(max(archive.checkpoint().sequence - most, 0)).filter(IS_REVIEW)
    share = latest.select((WORDS != "").mean()).collect(engine="streaming").item()
    return bool(share and share >= LEAST_WRITTEN_SHARE)


def erased_since(archive: Archive, sequence: int) -> bool:
    return bool(archive.scan(sequence).select(IS_ERASURE.any()).collect(engine="streaming").item())
