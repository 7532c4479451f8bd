from functools import partial
from typing import Annotated, Literal

from msgspec import Meta, Struct

from reviewcore.contract.answers import Page, UserPages
from reviewcore.contract.api import MAX_USERS
from reviewcore.contract.conditions import MAX_CAPS, MAX_CONDITIONS, check_aspects, parse_caps, parse_where
from reviewcore.contract.steering import PlacementName
from reviewcore.system.access import Level
from serving.endpoints.ids import Id, JsonId
from serving.http.endpoint import endpoint
from serving.http.replies import Reply, encode
from serving.service import Service
from trainers.pipeline.request import (
    MAX_CATEGORIES,
    MAX_EXCLUDED,
    MAX_N,
    MAX_RANKED,
    MAX_VIEWED,
    Filters,
    Similarity,
)
from trainers.profiles.history import RECENT

USERS_A_TURN = 25


class Shown(Struct, kw_only=True):
    placement: Annotated[PlacementName, Meta(description="Where it is shown, such as home.")] | None = None
    debug: Annotated[bool, Meta(description="Give each item's sources, main features and rules.")] = False
    record: Annotated[bool, Meta(description="Count the list as shown.")] = True


class FirstPageQuery(Shown, kw_only=True):
    n: Annotated[int, Meta(ge=1, le=MAX_N, description="How many items.")] = 10
    category: Annotated[
        list[Id], Meta(max_length=MAX_CATEGORIES, description="Only items in any of these categories.")
    ] = []
    exclude: Annotated[list[Id], Meta(max_length=MAX_EXCLUDED, description="Items to leave out.")] = []
    min_stars: Annotated[float, Meta(ge=0, le=5, description="Least expected stars.")] | None = None
    include_unavailable: Annotated[bool, Meta(description="List unavailable items too.")] = False
    where: Annotated[
        list[str],
        Meta(
            max_length=MAX_CONDITIONS,
            description="Conditions that all hold, such as price<=50 or brand!=Acme.",
        ),
    ] = []
    most_per: Annotated[
        list[str], Meta(max_length=MAX_CAPS, description="Caps on a page, such as brand:2.")
    ] = []
    variants: Annotated[
        Literal["one", "all"], Meta(description="How many items of a family a list may show.")
    ] = "one"
    owned: (
        Annotated[
            Literal["exclude", "only"],
            Meta(description="What the user bought. By default, if it is bought again."),
        ]
        | None
    ) = None

    def filters(self, service: Service) -> Filters:
        where = parse_where(self.where) if self.where else ()
        if where:
            check_aspects(where, service.text.get().aspect_names)
        return Filters(
            tuple(self.category),
            tuple(self.exclude),
            self.min_stars,
            self.include_unavailable,
            self.owned,
            where,
            parse_caps(self.most_per) if self.most_per else (),
            self.variants == "all",
            placement=self.placement,
            debug=self.debug,
            record=self.record,
        )


class ListQuery(FirstPageQuery, kw_only=True):
    cursor: Annotated[str, Meta(description="From the last page, to get the next.")] | None = None


class Users(FirstPageQuery, forbid_unknown_fields=True):
    users: Annotated[list[JsonId], Meta(max_length=MAX_USERS)]


class RecommendQuery(ListQuery):
    user: Id | None = None
    viewed: Annotated[list[Id], Meta(max_length=MAX_VIEWED, description="Items just viewed.")] = []


class SimilarQuery(ListQuery):
    item: Annotated[list[Id], Meta(min_length=1, max_length=RECENT, description="One item, or a cart's.")]
    user: Annotated[Id, Meta(description="Whose reviewed and seen items to leave out.")] | None = None
    kind: Annotated[Similarity, Meta(description="Like these, or bought together with them.")] = "like"


class Candidates(Shown):
    items: Annotated[list[JsonId], Meta(max_length=MAX_RANKED)]
    user: JsonId | None = None
    viewed: Annotated[list[JsonId], Meta(max_length=MAX_VIEWED)] = []


@endpoint("GET", "/v1/recommend", Level.READ)
async def recommend(service: Service, query: RecommendQuery) -> Page:
    """List the items that a user is likely to choose next and like

    What they have reviewed or seen does not come back, unless they have bought it since their review.
    What they have bought comes back where this shop's buyers buy the same thing again.
    An unknown user gets trending items, and an
    anonymous visitor may pass the items that they viewed.
    """
    if not (query.viewed or query.cursor):
        return await service.first_pages.submit((query.user, query.n, query.filters(service)))
    ask = partial(
        service.recommender.recommend,
        viewed=query.viewed,
        filters=query.filters(service),
        cursor=query.cursor,
    )
    return await service.on_store.here(ask, query.user, query.n)


@endpoint("POST", "/v1/recommend", Level.READ, answer=UserPages)
async def recommend_many(service: Service, body: Users) -> Reply:
    """List items for each of many users, in their order"""
    users, filters = [*map(str, body.users)], body.filters(service)

    async def encoded(start: int) -> bytes:
        part = users[start : start + USERS_A_TURN]
        pages = await service.on_store.here(service.recommender.recommend_each, part, body.n, filters)
        return encode(pages)[1:-1]

    parts = await service.bulk.map(encoded, range(0, len(users), USERS_A_TURN))
    return Reply(200, b'{"lists":[%b]}' % b",".join(parts))


@endpoint("GET", "/v1/similar", Level.READ)
async def similar(service: Service, query: SimilarQuery) -> Page:
    """List items that are like some items, or are bought together with them"""
    ask = partial(
        service.recommender.similar,
        user=query.user,
        kind=query.kind,
        filters=query.filters(service),
        cursor=query.cursor,
    )
    return await service.on_store.here(ask, query.item, query.n)


@endpoint("POST", "/v1/rank", Level.READ)
async def rank(service: Service, body: Candidates) -> Page:
    """Order candidates of your own, such as search results"""
    filters = Filters(placement=body.placement, debug=body.debug, record=body.record)
    ask = partial(service.recommender.rank, viewed=[*map(str, body.viewed)], filters=filters)
    user = None if body.user is None else str(body.user)
    return await service.on_store.here(ask, user, [*map(str, body.items)])
