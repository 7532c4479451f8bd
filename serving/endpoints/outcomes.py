import time
from typing import Annotated

from msgspec import Meta, Struct

from reviewcore.contract.outcomes import ExperimentResults, Outcomes
from reviewcore.contract.steering import Name, PlacementName
from reviewcore.errors import Unavailable
from reviewcore.monitoring.counting import Counted
from reviewcore.state.head import Head
from reviewcore.system.access import Level
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal
from serving.intake import wait_until
from serving.service import Service
from trainers.outcomes.experiments import result_of
from trainers.outcomes.reports import read_outcomes
from trainers.steering.stored import read_policy

# Without a report in this long no writer is counting, or it is too busy to be waited for.
REPORTING_SECONDS = 60.0


class OutcomesQuery(Struct):
    days: Annotated[int, Meta(ge=1, le=3660, description="The last days by UTC, with today.")] = 30
    placement: Annotated[PlacementName, Meta(description="Only this placement.")] | None = None


class ExperimentsQuery(Struct):
    name: Annotated[Name, Meta(description="Only this experiment.")] | None = None


@endpoint("GET", "/v1/outcomes", Level.READ)
async def outcomes(service: Service, query: OutcomesQuery) -> Outcomes:
    """Count the lists that were shown, and the clicks, carts and purchases that they earned

    By placement, source and position, with the hit rate beside that of a trending list. It waits a few
    seconds for the latest lists and events to be counted.
    """
    counted = await _caught_up(service)
    head = await service.on_store.here(Head.read, service.store)
    found = await service.from_files(read_outcomes, service.served, head.items, query.days, query.placement)
    found.dropped, found.counted_until = service.tally.dropped, counted.time
    return found


@endpoint("GET", "/v1/admin/experiments", Level.ADMIN, statuses={404: "No experiment has that name."})
async def experiments(service: Service, query: ExperimentsQuery) -> ExperimentResults:
    """Give each experiment's results, newest first

    The intervals and the verdict stay valid however often you look.
    """
    policy = await service.on_store.here(read_policy, service.store)
    asked = [each for each in reversed(policy.experiments) if query.name in (None, each.name)]
    if query.name and not asked:
        raise Refusal(404, f"no experiment is named {query.name!r}")
    await _caught_up(service)

    def read() -> ExperimentResults:
        units, _ = service.served.units.read()
        return ExperimentResults([result_of(experiment, units) for experiment in asked])

    return await service.from_files(read)


async def _caught_up(service: Service) -> Counted:
    """Waits until this server's lists and the learned events are counted, as long as they are being."""
    if service.storage.problem:
        raise Unavailable(service.storage.problem)
    await service.recorder.hand_over()
    handed_over, store = service.recorder.handed_over, service.store
    sequence = (await service.on_store.here(Head.read, store)).checkpoint.sequence

    def is_over() -> bool:
        counted = Counted.read(store)
        if counted.time is None or counted.time < time.time() - REPORTING_SECONDS:
            return True
        return counted.time >= handed_over and counted.sequence >= sequence

    await wait_until(is_over, service.on_store, service.settings.server.wait_seconds)
    return await service.on_store.here(Counted.read, store)
