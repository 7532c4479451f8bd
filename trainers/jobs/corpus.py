"""What the background jobs read from the archive."""

import polars as pl

from reviewcore.archive import Archive
from reviewcore.formats.facts import Kind

IS_REVIEW = pl.col("kind") == Kind.REVIEW.value
IS_ERASURE = pl.col("kind") == Kind.DELETE_USER.value
# As Review.words.
WORDS = (
    pl.when(pl.col("title") != "")
    .then(pl.col("title") + "\n" + pl.col("text"))
    .otherwise("text")
    .alias("words")
)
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


def erased_since(archive: Archive, sequence: int) -> bool:
    return bool(archive.scan(sequence).select(IS_ERASURE.any()).collect(engine="streaming").item())
