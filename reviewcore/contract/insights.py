"""What the insights are asked and what they answer, shared by the server and the client."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from reviewcore.contract.events import MAX_ID_CHARS, MAX_TEXT_CHARS

MAX_ANSWERS = 100
MAX_POINTS = 2_000

Name = Annotated[str, Meta(min_length=1, max_length=MAX_ID_CHARS)]
Moment = Annotated[str, Meta(max_length=64, description="Unix seconds or milliseconds, or ISO 8601.")]
Count = Annotated[int, Meta(ge=1, le=MAX_ANSWERS, description="How many.")]
Cursor = Annotated[str, Meta(max_length=64, description="From the page before.")]
Interval = Literal["day", "week", "month", "year"]
Polarity = Literal["negative", "neutral", "positive"]


class IssuesQuery(Struct):
    days: Annotated[float, Meta(gt=0, le=36_500, description="How long ago a rise may have begun.")] = 30
    item: Name | None = None
    category: Name | None = None
    until: Moment | None = None
    n: Count = 20


class TrendQuery(Struct):
    aspect: Name
    item: Name | None = None
    category: Name | None = None
    every: Interval = "month"
    since: Moment | None = None
    until: Moment | None = None


class StandingsQuery(Struct):
    aspect: Name
    category: Name | None = None
    min_reviews: Annotated[int, Meta(ge=1, le=2**31, description="That mention the aspect.")] = 3
    since: Moment | None = None
    until: Moment | None = None
    n: Count = 10


class ComparisonQuery(Struct):
    item: Name
    category: Name | None = None
    since: Moment | None = None
    until: Moment | None = None


class ReviewsQuery(Struct):
    item: Name | None = None
    category: Name | None = None
    aspect: Name | None = None
    sentiment: Polarity | None = None
    since: Moment | None = None
    until: Moment | None = None
    n: Count = 20
    cursor: Cursor | None = None


class QuoteChoice(Struct, forbid_unknown_fields=True):
    """One of an item's quotes by its text, or all those of a user's review of it."""

    item: Name
    quote: Annotated[str, Meta(min_length=1, max_length=MAX_TEXT_CHARS)] | None = None
    user: Name | None = None
    hidden: bool = True  # False lets them be shown again


class Period(Struct):
    since: float  # the time of its first review
    reviews: int  # with text
    complaints: int  # those of them that fault the aspect


class Issue(Struct):
    item: str
    title: str | None
    aspect: str
    evidence: float  # log10 of how much likelier the reviews are after a rise than at a steady rate
    before: Period
    after: Period
    quotes: list[str]


class Issues(Struct):
    issues: list[Issue]  # the best-founded first
    total: int  # with those beyond `n`
    until: float | None  # where the days end; None while there is no review


class Tally(Struct):
    """What some reviews say of one aspect."""

    reviews: int  # that mention it
    mentions: int
    sentiment: float | None  # the mean over the mentions, from -1 to 1
    praise: int  # reviews
    complaints: int


class TrendPoint(Tally):
    since: float
    until: float


class Trend(Struct):
    aspect: str
    points: list[TrendPoint]  # oldest first


class Standing(Tally):
    item: str
    title: str | None


class Standings(Struct):
    aspect: str
    overall: Tally
    best: list[Standing]  # best first
    worst: list[Standing]  # worst first


class ComparedAspect(Struct):
    name: str
    item: Tally
    others: Tally
    verdict: Literal["better", "worse", "unclear"]


class Comparison(Struct):
    item: str
    title: str | None
    category: str | None  # None where the others are the whole shop
    aspects: list[ComparedAspect]  # the most mentioned first


class FoundReview(Struct, omit_defaults=True):
    item: str
    time: float
    rating: float | None
    title: str
    text: str
    aspects: dict[str, float]  # the sentiment of each that it mentions
    user: str | None = None  # only for an admin


class Reviews(Struct):
    reviews: list[FoundReview]  # newest first
    total: int  # on all pages
    cursor: str | None  # gives the next page; None on the last
