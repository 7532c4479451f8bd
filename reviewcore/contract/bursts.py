"""Suspicious bursts of reviews as an admin sees and judges them, shared by the server and the client."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from reviewcore.contract.insights import Count, Cursor, FoundReview, Name

BurstState = Literal["open", "accepted", "removed"]
BurstId = Annotated[int, Meta(ge=1, le=2**53, description="The burst's `id`.")]


class BurstsQuery(Struct):
    state: BurstState = "open"
    item: Name | None = None
    n: Count = 20


class BurstReviewsQuery(Struct):
    burst: BurstId
    n: Count = 20
    cursor: Cursor | None = None


class BurstVerdict(Struct, forbid_unknown_fields=True):
    burst: BurstId
    action: Literal["remove", "accept"]


class Burst(Struct):
    id: int
    item: str
    title: str | None
    state: BurstState
    opened: float  # the time of the review that made it suspicious
    reviews: int
    reasons: list[str]
    samples: list[FoundReview]  # a few of the newest that stand


class Bursts(Struct):
    bursts: list[Burst]  # the latest first
    total: int  # with those beyond `n`
