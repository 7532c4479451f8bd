import asyncio
from contextlib import suppress

from msgspec import Struct
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from reviewcore.contract.answers import Stats
from reviewcore.errors import ReviewstreamError, Unavailable
from reviewcore.monitoring import progress
from reviewcore.monitoring.counting import Counted
from reviewcore.state.head import Head
from reviewcore.system.access import Level
from serving.http.endpoint import endpoint
from serving.http.replies import Refusal, Reply
from serving.metrics import Scrape
from serving.outcome_metrics import outcome_metrics
from serving.recent import Recent, read_recent
from serving.service import Service
from serving.status import NEEDED_ROLES, Status, read_status, stalled_roles

_FILES_SECONDS = 3


class Health(Struct):
    ok: bool = True


@endpoint("GET", "/v1/stats", Level.READ)
async def stats(service: Service) -> Stats:
    """Count reviews, users, items, rejects and what is pending

    `pending` is 0 once all that was accepted is learned and in Feast. It is never 0 while Kafka is down.
    """
    await service.on_store.here(Head.read, service.store)  # so that a store that is down is found at once
    pending = await service.pending()
    # Read last, so that with nothing pending the counts are final.
    head = await service.on_store.here(Head.read, service.store)
    return Stats(head.reviews, head.users, head.items, sum(head.checkpoint.rejected.values()), pending)


@endpoint("GET", "/v1/status", Level.READ)
async def status(service: Service) -> Status:
    """Give the errors over time, lag, workers and models, as the dashboard shows them"""
    return await _status(service, with_history=True)


@endpoint("GET", "/v1/recent", Level.READ)
async def recent(service: Service) -> Recent:
    """Name a few recently active users and items, and the reasons for the latest rejects"""
    found = await service.from_files(read_recent, service.archive)
    erased = await service.on_store.here(lambda: set(filter(service.recommender.is_erased, found.users)))
    return Recent([user for user in found.users if user not in erased], found.items, found.rejects)


@endpoint("GET", "/metrics", Level.READ, answer=str)
async def metrics(service: Service) -> Reply:
    """Give the metrics in Prometheus's text format"""
    scrape = Scrape(
        service.tally, None, service.insights.counts, not service.insights.problem, service.storage.is_up
    )
    with suppress(Unavailable):
        scrape.status = await _status(service, with_history=False)
        counted = await service.on_store.here(Counted.read, service.store)
        with suppress(ReviewstreamError, TimeoutError):  # the other metrics must still show
            async with asyncio.timeout(_FILES_SECONDS):
                scrape.outcomes = await service.from_files(
                    outcome_metrics, service.served, counted, scrape.status.items
                )
    return Reply(200, await asyncio.to_thread(scrape.text), CONTENT_TYPE_PLAIN_0_0_4.encode())


@endpoint("GET", "/healthz", Level.PUBLIC, statuses={503: "A restart is needed."})
async def liveness(service: Service) -> Health:
    """Say whether this process should go on running

    An embedded service fails this when one of its own workers has stalled. A server for Kafka and Redis
    answers for itself alone, since restarting it would cure neither them nor another role.
    """
    if service.settings.embedded:
        beats = await service.on_store.here(progress.heartbeats, service.store)
        own = [beat for beat in beats if beat.time >= service.started]  # not those of a run that was killed
        if stalled := [role for role in stalled_roles(own) if role in NEEDED_ROLES]:
            raise Refusal(503, f"the {stalled[0]} makes no progress")
    return Health()


@endpoint("GET", "/readyz", Level.PUBLIC, statuses={503: "The store does not answer, or `up` is loading."})
async def readiness(service: Service) -> Health:
    """Say whether this server can answer queries

    It makes a real prediction. It stays ready while Kafka is down, because reads go on. Under `up`, it is
    not ready until the workers have loaded.
    """
    if service.workers_are_loading():
        raise Refusal(503, "the workers are loading")
    try:
        await service.predictions.submit(("probe", "probe"))
    except Unavailable:
        raise Refusal(503, "the store does not answer") from None  # its address is not for the public
    return Health()


async def _status(service: Service, with_history: bool) -> Status:
    found = await service.on_store.aside(read_status, service.store, service.text.get().version, with_history)
    try:
        found.lag = await service.on_both.aside(progress.lag, service.log, service.store)
        found.pending = await service.pending() if any(found.lag.values()) else 0
    except Unavailable as error:
        found.problems.insert(0, str(error))
    if outage := service.storage.problem:
        found.problems = [outage, *(problem for problem in found.problems if outage not in problem)]
    elif service.insights.problem:
        found.problems.append(service.insights.problem)
    return found
