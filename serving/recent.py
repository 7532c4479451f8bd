"""A few real users, items and rejects from the end of the archive, for the dashboard to offer and show."""

import polars as pl
from msgspec import Struct

from reviewcore.archive import Archive
from reviewcore.formats.facts import Kind

REVIEWS_READ = 500
WIDENING = 16
IDS_OFFERED = 5
REJECTS_SHOWN = 8


class RejectReason(Struct):
    field: str
    reason: str  # never quotes the event
    logged: float


class Recent(Struct):
    users: list[str]
    items: list[str]
    rejects: list[RejectReason]


def read_recent(archive: Archive) -> Recent:
    """Of the latest reviews' users and items, those with the most reviews, which have the most to show."""
    reviews = _latest_reviews(archive)
    users, items = (
        reviews.sort(f"{side}_reviews", side, descending=True)[side]
        .unique(maintain_order=True)
        .head(IDS_OFFERED)
        for side in ("user", "item")
    )
    rejects = [RejectReason(each.field, each.reason, each.logged) for each in archive.rejects(REJECTS_SHOWN)]
    return Recent(users.to_list(), items.to_list(), rejects)


def _latest_reviews(archive: Archive) -> pl.DataFrame:
    """Looks ever further back, as re-analyses or a catalogue may follow the last review."""
    end, window = archive.checkpoint().sequence, REVIEWS_READ
    while True:
        reviews = (
            archive.scan(max(0, end - window))
            .filter(pl.col("kind") == Kind.REVIEW.value)
            .select("user", "item", "user_reviews", "item_reviews")
            .tail(REVIEWS_READ)
            .collect()
        )
        if len(reviews) >= IDS_OFFERED or window >= end:
            return reviews
        window *= WIDENING
