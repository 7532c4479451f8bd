from reviewcore.contract.api import Receipt
from reviewcore.contract.bursts import BurstReviewsQuery, Bursts, BurstsQuery, BurstVerdict
from reviewcore.contract.insights import Reviews
from reviewcore.system.access import Level
from serving import moderation
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal, Reply, encode
from serving.service import Service


@endpoint("GET", "/v1/admin/bursts", Level.ADMIN)
async def bursts(service: Service, query: BurstsQuery) -> Bursts:
    """List suspicious bursts of reviews, with their reasons and a few of the reviews

    While a burst is open, its reviews move no prediction or list, and count in no insight or quote.
    """
    return await moderation.list_bursts(service, query)


@endpoint("GET", "/v1/admin/bursts/reviews", Level.ADMIN, statuses={404: "No such burst."})
async def burst_reviews(service: Service, query: BurstReviewsQuery) -> Reviews:
    """List all the standing reviews of a burst, newest first"""
    return await moderation.reviews_of(service, query)


@endpoint(
    "POST",
    "/v1/admin/bursts",
    Level.ADMIN,
    answer=Receipt,
    statuses={
        200: "Every answer shows it. `accepted` counts the reviews.",
        202: "The learner has yet to reach it. After a removal, call again to close the burst.",
        404: "No such burst.",
        409: "The burst has had the other verdict.",
    },
)
async def judge_burst(service: Service, body: BurstVerdict) -> Reply:
    """Remove a burst, which deletes its reviews, or accept them at full weight"""
    burst = await moderation.find(service, body.burst)
    state, carry_out = {"remove": ("removed", moderation.remove), "accept": ("accepted", moderation.accept)}[
        body.action
    ]
    if burst.state not in ("open", state):
        raise Refusal(409, f"that burst has been {burst.state} already")
    reviews, done = await carry_out(service, burst)
    return Reply(200 if done else 202, encode(Receipt(reviews, done)))
