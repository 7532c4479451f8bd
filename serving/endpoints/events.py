from collections.abc import Mapping
from itertools import compress
from typing import Annotated

from msgspec import Meta, Struct, json

from reviewcore.contract.api import Failure, NotLearned, Receipt
from reviewcore.contract.events import DeleteUser, Event
from reviewcore.errors import BadInput, Unavailable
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
        200: "With `wait`: every answer shows the outcome. `not_learned` names an erased user's events.",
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
    visible = query.wait and await service.intake.wait_until_visible(sent)
    not_learned = []
    if visible:
        try:
            not_learned = await _of_erased_users(service, events)
        except Unavailable:
            visible = False  # the events are durable all the same
    return Reply(200 if visible else 202, encode(Receipt(len(events), visible, not_learned)))


async def _of_erased_users(service: Service, events: list[Event]) -> list[NotLearned]:
    """Not those that came before their user's erasure in the same request: they were learned."""
    users = {index: user for index, event in enumerate(events) if (user := getattr(event, "user", None))}
    asked = list(set(users.values()))
    erased = set(compress(asked, await service.on_store.here(service.recommender.erased, asked)))
    erased_at = {event.user: index for index, event in enumerate(events) if type(event) is DeleteUser}
    return [
        NotLearned(index, "user was erased, and their events are refused until an admin lifts that")
        for index, user in users.items()
        if user in erased and index > erased_at.get(user, -1)
    ]


def _reason_for(refusal: Refusal | BadInput) -> str:
    """Without positions and counts, so that like faults are counted together."""
    if isinstance(refusal, BadInput):
        return "the body is not JSON, or holds too many events"
    first = json.decode(refusal.reply.body, type=Failure).errors[0]
    return f"{first.field} {first.problem}"
