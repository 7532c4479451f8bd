from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct, json

from reviewcore.contract.api import Failure, Receipt
from reviewcore.contract.events import DeleteUser
from reviewcore.errors import BadInput
from reviewcore.system.access import Level
from serving.endpoints.event_schema import BODY_SCHEMA
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal, Reply, encode
from serving.intake import read_events
from serving.service import Service


class SendQuery(Struct):
    wait: Annotated[bool, Meta(description="Answer only once the events have been dealt with.")] = False


@endpoint(
    "POST",
    "/v1/events",
    Level.WRITE,
    answer=Receipt,
    body_schema=BODY_SCHEMA,
    statuses={
        200: "With `wait`: every answer shows the outcome. `not_learned` names those that changed nothing.",
        202: "The events are durable in the log.",
        422: "No event was taken. `errors` names each bad index and field.",
        429: "The backlog is full. Send the same again after `Retry-After` seconds.",
    },
)
async def send_events(
    service: Service, query: SendQuery, body: bytes, headers: Mapping[bytes, bytes]
) -> Reply:
    """Send one event or an array of them

    Reviews, catalogue entries, purchases and deletions. `delete_user` needs the admin key.
    """
    try:
        events = await read_events(body)
    except (Refusal, BadInput) as refusal:
        service.refused.add(_reason_for(refusal))
        raise
    if any(type(event) is DeleteUser for event in events):
        service.gate.check(headers, Level.ADMIN)
    sent = await service.intake.send(events)
    not_learned = await service.intake.outcome(sent, events) if query.wait else None
    visible = not_learned is not None
    return Reply(200 if visible else 202, encode(Receipt(len(events), visible, not_learned or [])))


def _reason_for(refusal: Refusal | BadInput) -> str:
    """Without positions and counts, so that like faults are counted together."""
    if isinstance(refusal, BadInput):
        return "the body is not JSON, or holds too many events"
    first = json.decode(refusal.reply.body, type=Failure).errors[0]
    return f"{first.field} {first.problem}"
