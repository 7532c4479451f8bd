from typing import Annotated

from msgspec import Meta, Struct

from reviewcore.contract.answers import Explanation, Profile, Side, TextAnalysis
from reviewcore.contract.api import Aspects
from reviewcore.contract.events import MAX_TEXT_CHARS
from reviewcore.errors import BadInput
from reviewcore.system.access import Level
from serving.endpoints.ids import Id
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal
from serving.service import Service


class ExplainQuery(Struct):
    item: Id
    user: Id | None = None


class ProfileQuery(Struct):
    user: Id | None = None
    item: Id | None = None


class Text(Struct):
    text: Annotated[str, Meta(max_length=MAX_TEXT_CHARS)]


@endpoint("GET", "/v1/explain", Level.READ)
async def explain(service: Service, query: ExplainQuery) -> Explanation:
    """Say how an item's reviewers feel about each aspect, with quotes

    With a user, the aspects that they write about come first, and `because` names their own items that lead
    to this one.
    """
    of_item = await service.profile("item", query.item)
    of_user = await service.profile("user", query.user) if query.user else None
    names = service.text.get().aspect_names
    explanation = await service.on_store.here(
        service.recommender.explain, query.item, query.user, names, of_item, of_user
    )
    await service.insights.add_quotes(explanation)
    return explanation


@endpoint("GET", "/v1/profile", Level.READ, statuses={404: "No such user or item."})
async def profile(service: Service, query: ProfileQuery) -> Profile:
    """Give what Feast holds of a user or an item

    Give one of `user` and `item`. An item that is only in the catalogue has 0 reviews.
    """
    name = query.user or query.item
    if not name or (query.user and query.item):
        raise BadInput("bad query: give either `user` or `item`")
    side: Side = "user" if query.user else "item"
    if found := await service.profile(side, name):
        return found
    if side == "item" and await service.on_store.here(service.recommender.knows, side, name):
        return Profile(0, None, None, [])
    raise Refusal(404, f"no such {side}")


@endpoint("POST", "/v1/analyze", Level.READ)
async def analyze(service: Service, body: Text) -> TextAnalysis:
    """Give a text's sentiment and expected stars, and each sentence's opinions

    Sentiment runs from -1 to 1. Nothing is stored or learned. The careful reader answers where it is
    installed, and its first answer takes some seconds.
    """
    return await service.analysis.describe(body.text)


@endpoint("GET", "/v1/aspects", Level.READ)
async def aspects(service: Service) -> Aspects:
    """List the learned aspects with their words

    They are in the order of Feast's arrays, so hidden and merged ones are listed too. The list is empty until
    enough reviews have come.
    """
    return Aspects(service.text.get().aspects)
