from typing import Annotated, Any

from msgspec import Meta, Struct

from reviewcore.contract.api import MAX_REJECTS, Receipt, RejectedEvent
from reviewcore.log import erasure
from reviewcore.system.access import Level
from serving.endpoints.ids import Id
from serving.http.endpoint import endpoint
from serving.http.replies import Reply, encode
from serving.intake import wait_until
from serving.service import Service


class RejectsQuery(Struct):
    n: Annotated[int, Meta(ge=1, le=MAX_REJECTS, description="How many.")] = 100


class UserQuery(Struct):
    user: Id


@endpoint("GET", "/v1/admin/rejects", Level.ADMIN)
async def rejects(service: Service, query: RejectsQuery) -> list[RejectedEvent]:
    """List the latest rejected events with their content, newest first"""
    return [
        RejectedEvent(
            r.field, r.reason, r.source, r.offset, r.index, r.logged, r.original.decode(errors="replace")
        )
        for r in await service.from_files(service.archive.rejects, query.n)
    ]


@endpoint("GET", "/v1/admin/export", Level.ADMIN)
async def export_user(service: Service, query: UserQuery) -> list[dict[str, Any]]:
    """Give every archived event of a user, oldest first"""
    return await service.from_files(service.archive.export_user, query.user)


@endpoint(
    "DELETE",
    "/v1/admin/erasure",
    Level.ADMIN,
    answer=Receipt,
    statuses={
        200: "The id may send events.",
        202: "The order is durable, and the learner has yet to reach it.",
    },
)
async def lift_erasure(service: Service, query: UserQuery) -> Reply:
    """Let an erased user's id send events again

    What was erased stays erased.
    """
    await service.on_log.aside(erasure.lift, service.log, query.user)
    seconds = service.settings.server.wait_seconds
    done = await wait_until(lambda: not service.recommender.is_erased(query.user), service.on_store, seconds)
    return Reply(200 if done else 202, encode(Receipt(1, done)))
