"""What the service answers, shared by the server and the client."""

from typing import Literal

from msgspec import UNSET, Struct, UnsetType

Side = Literal["user", "item"]


class Prediction(Struct):
    user: str
    item: str
    expected: float  # the mean: least RMSE
    stars: int  # the median: least MAE
    probabilities: list[float]  # of 1 to 5 stars
    model_version: str
    known_user: bool
    known_item: bool


class Debug(Struct):
    sources: list[str]  # every retriever that proposed the item
    features: dict[str, float]  # how far each of the main ones moves its logit from the average candidate's
    rules: list[str]  # that touched it


class Listed(Struct):
    item: str
    title: str | None
    score: float
    expected: float
    source: str
    available: bool = True
    debug: Debug | UnsetType = UNSET


class Page(Struct):
    items: list[Listed]
    cursor: str | None  # gives the next page; None on the last
    model_version: str
    known_user: bool | None = None
    known_item: bool | None = None
    request: str = ""  # an id for the events that the list leads to
    variant: str | None = None  # of the running experiment


class UserPage(Page):
    user: str = ""


class UserPages(Struct):
    lists: list[UserPage]


class AspectOpinion(Struct):
    name: str
    mentions: int
    sentiment: float  # -1 to 1


class Profile(Struct, omit_defaults=True):
    reviews: int
    mean_rating: float | None
    sentiment: float | None
    aspects: list[AspectOpinion]
    views: int = 0
    carts: int = 0
    purchases: int = 0


class ExplainedAspect(AspectOpinion):
    """How an item's reviewers feel about an aspect."""

    user_mentions: int  # how often the asking user writes about it
    quotes: list[str]  # praise and complaint, whichever there are
    praise: str | None
    complaint: str | None


class Reason(Struct):
    """One of the user's own items that leads to the explained one."""

    item: str
    title: str | None
    link: Literal["co-occurrence", "similar-text"]


class Explanation(Struct):
    item: str
    title: str | None
    aspects: list[ExplainedAspect]
    because: list[Reason]


class Aspect(Struct):
    name: str
    words: list[str]
    # Either way it keeps its place in Feast's arrays, and is in no other answer.
    hidden: bool = False
    merged_into: str | None = None


class Opinion(Struct):
    aspect: str
    sentiment: float


class Sentence(Struct):
    text: str
    aspect: str | None  # the one of its opinions that its sentiment is most true of
    sentiment: float
    opinions: list[Opinion] = []


class TextAnalysis(Struct):
    sentiment: float
    expected: float
    sentences: list[Sentence]
    model_version: int
    reader: Literal["compiled", "careful"] = "compiled"


class Stats(Struct):
    reviews: int
    users: int
    items: int
    rejected: int
    pending: int  # 0 once all that was accepted is learned and in Feast
