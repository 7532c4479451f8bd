"""A few real users, items and rejects from the end of the archive, for the dashboard to offer and show."""

import polars as pl
from msgspec import Struct

from reviewcore.archive import Archive
from reviewcore.formats.facts import Kind

EVENTS_READ = 500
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
    events = archive.scan(max(0, archive.checkpoint().sequence - EVENTS_READ))
    reviews = (
        events.filter(pl.col("kind") == Kind.REVIEW.value)
        .select("user", "item", "user_reviews", "item_reviews")
        .collect()
    )
    users, items = (
        reviews.sort(f"{side}_reviews", side, descending=True)[side]
        .unique(maintain_order=True)
        .head(IDS_OFFERED)
        for side in ("user", "item")
    )
    rejects = [RejectReason(each.field, each.reason, each.logged) for each in archive.rejects(REJECTS_SHOWN)]
    return Recent(users.to_list(), items.to_list(), rejects)
