from collections.abc import Mapping

from features.insights import issues as rising
from features.insights import opinions
from features.insights import reviews as finding
from reviewcore.contract.insights import (
    Comparison,
    ComparisonQuery,
    Issues,
    IssuesQuery,
    Reviews,
    ReviewsQuery,
    Standings,
    StandingsQuery,
    Trend,
    TrendQuery,
)
from reviewcore.system.access import Denied, Level
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal
from serving.service import Service


@endpoint("GET", "/v1/issues", Level.READ)
async def issues(service: Service, query: IssuesQuery) -> Issues:
    """List the items and aspects whose complaints are rising, the best-founded first

    The days end at the shop's newest review, or at `until`.
    """
    return await service.insights.ask(rising.issues, query)


@endpoint("GET", "/v1/aspects/trend", Level.READ)
async def trend(service: Service, query: TrendQuery) -> Trend:
    """Give an aspect's mentions and sentiment over time, for an item, a category or the shop"""
    return await service.insights.ask(opinions.trend, query)


@endpoint("GET", "/v1/aspects/standings", Level.READ)
async def standings(service: Service, query: StandingsQuery) -> Standings:
    """List the best and the worst items on an aspect, in a category or the shop"""
    return await service.insights.ask(opinions.standings, query)


@endpoint("GET", "/v1/aspects/comparison", Level.READ, statuses={404: "No such item."})
async def comparison(service: Service, query: ComparisonQuery) -> Comparison:
    """Compare an item with the others of its category, aspect by aspect

    With no `category`, it takes the item's smallest one that has other items, or else the whole shop.
    """
    if found := await service.insights.ask(opinions.comparison, query):
        return found
    raise Refusal(404, "no such item")


@endpoint("GET", "/v1/reviews", Level.READ)
async def reviews(service: Service, query: ReviewsQuery, headers: Mapping[bytes, bytes]) -> Reviews:
    """List the reviews behind a number, newest first

    Only with the admin key does each name its `user`. The texts are not screened as quotes are.
    """
    try:
        service.gate.check(headers, Level.ADMIN)
        is_admin = True
    except Denied:
        is_admin = False
    return await service.insights.ask(finding.reviews, service.insights.source, query, is_admin)
