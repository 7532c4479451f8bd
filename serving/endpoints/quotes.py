from features.insights.quotes import hiding
from features.insights.table import HIDING
from reviewcore.contract.api import Receipt
from reviewcore.contract.insights import QuoteChoice
from reviewcore.system.access import Level
from serving.directives import send_and_wait
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal, Reply, encode
from serving.service import Service


@endpoint(
    "POST",
    "/v1/admin/quotes",
    Level.ADMIN,
    answer=Receipt,
    statuses={
        200: "Every answer shows it.",
        202: "The order is durable, and the learner has yet to reach it.",
        404: "The item has no such quote or review.",
    },
)
async def hide_quote(service: Service, body: QuoteChoice) -> Reply:
    """Hide one of an item's quotes, or all those of a user's review

    Give either `quote`, as it is shown, or `user`. The next best takes its place. To undo it, set
    `hidden` to false.
    """
    order = await service.insights.ask(hiding, body)
    if order is None:
        raise Refusal(404, f"that item has no such {'review' if body.quote is None else 'quote'}")
    done = await send_and_wait(service, HIDING, [order], body.item, body.user)
    return Reply(200 if done else 202, encode(Receipt(1, done)))
