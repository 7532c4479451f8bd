from reviewcore.contract.aspects import AspectOrder, AspectsChanged
from reviewcore.errors import BadInput
from reviewcore.monitoring import reading
from reviewcore.system.access import Level
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal, Reply, encode
from serving.intake import wait_until
from serving.service import Service


@endpoint(
    "POST",
    "/v1/admin/aspects",
    Level.ADMIN,
    answer=AspectsChanged,
    statuses={
        200: "The change is made. History is read again in the background.",
        202: "The order is stored, and the trainer has yet to reach it.",
        409: "The models are pinned.",
    },
)
async def change_aspects(service: Service, body: AspectOrder) -> Reply:
    """Add, rename, merge, hide or show an aspect, choose them all afresh, or roll the text model back"""
    if service.settings.learning.pinned:
        raise Refusal(409, "the text model cannot change while learning.pinned is set")
    order_id = await service.on_store.aside(reading.place_order, service.store, body)

    def is_over() -> bool:
        outcome = reading.outcome_of(service.store, order_id)
        if outcome and outcome.refusal:
            raise BadInput(outcome.refusal)
        return outcome is not None and service.text.get().version >= outcome.version

    done = await wait_until(is_over, service.on_store, service.settings.server.wait_seconds)
    model = service.text.get()
    return Reply(200 if done else 202, encode(AspectsChanged(done, model.aspects, model.version)))
