from collections.abc import Mapping
from typing import Annotated

from msgspec import Meta, Struct

from reviewcore.contract.api import Receipt
from reviewcore.contract.events import DeleteUser
from reviewcore.system.access import Level
from serving.endpoints.event_schema import BODY_SCHEMA
from serving.http.endpoint import endpoint
from serving.http.replies import Reply, encode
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
        200: "With `wait`: every answer shows the outcome. An erased user's events are rejected by then.",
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
    events = await read_events(body)
    if any(type(event) is DeleteUser for event in events):
        service.gate.check(headers, Level.ADMIN)
    sent = await service.intake.send(events)
    visible = query.wait and await service.intake.wait_until_visible(sent)
    return Reply(200 if visible else 202, encode(Receipt(len(events), visible)))
