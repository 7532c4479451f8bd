"""Finds the reviews of suspicious bursts, and carries out an admin's verdicts on them."""

import time
from functools import partial

import numpy as np

from features.insights.reviews import page_of
from features.insights.source import Source
from features.insights.view import Rows, View
from reviewcore.contract.bursts import Burst, BurstReviewsQuery, Bursts, BurstsQuery
from reviewcore.contract.events import DeleteReview, Event
from reviewcore.contract.insights import Reviews
from serving.directives import send_and_wait
from serving.http.replies import Refusal
from serving.insights import still_standing
from serving.service import Service
from trainers.influence import bursts as record
from trainers.influence.bursts import StoredBurst, Verdict

SAMPLES = 5
_SAMPLED_FROM = 50  # of a burst's latest suspects
_USERS_A_TURN = 250  # on the event loop
_USERS_A_DIRECTIVE = 5_000


async def list_bursts(service: Service, query: BurstsQuery) -> Bursts:
    stored = await service.on_store.here(service.recommender.bursts)
    chosen = [burst for burst in stored if burst.state == query.state and query.item in (None, burst.item)]
    if query.state == "open":
        chosen = await service.insights.ask(still_standing, chosen)
    return Bursts([await _describe(service, burst) for burst in chosen[: query.n]], len(chosen))


async def reviews_of(service: Service, query: BurstReviewsQuery) -> Reviews:
    rows, _ = await _members(service, await find(service, query.burst))
    return await service.insights.ask(page_of, service.insights.source, rows, query.n, query.cursor, True)


async def find(service: Service, number: int) -> StoredBurst:
    for burst in await service.on_store.here(service.recommender.bursts):
        if burst.first == number:
            return burst
    raise Refusal(404, "no such burst")


async def accept(service: Service, burst: StoredBurst) -> tuple[int, bool]:
    """Gives how many reviews it held, and whether every answer shows the change."""
    _, users = await _members(service, burst)
    starts = range(0, max(len(users), 1), _USERS_A_DIRECTIVE)
    verdicts = [
        Verdict(burst.first, "accepted", users[start : start + _USERS_A_DIRECTIVE]) for start in starts
    ]
    return len(users), await send_and_wait(service, record.Bursts.name, verdicts, burst.item)


async def remove(service: Service, burst: StoredBurst) -> tuple[int, bool]:
    """As `accept`. The burst stays open until its reviews are gone, or they would count for a moment."""
    rows, _ = await _members(service, burst)
    deletions = await service.insights.ask(_deletions, service.insights.source, rows)
    if deletions and not await service.intake.wait_until_visible(await service.intake.send(deletions)):
        return len(rows), False
    return len(rows), await send_and_wait(
        service, record.Bursts.name, [Verdict(burst.first, "removed")], burst.item
    )


async def _members(service: Service, burst: StoredBurst, latest: int = 0) -> tuple[Rows, list[int]]:
    """Its standing reviews, and their writers' keys. Established writers of the same hours are not of it."""

    def suspects(view: View) -> tuple[Rows, list[int]]:
        rows = view.suspects(burst.item, burst.first, burst.last)[-latest:]
        return rows, view.table.user[rows].tolist()

    rows, users = await service.insights.ask(suspects)
    if burst.state == "accepted" or not users:  # none of them is muted any more
        return rows, users
    parts = [users[start : start + _USERS_A_TURN] for start in range(0, len(users), _USERS_A_TURN)]
    are_muted = partial(service.recommender.muted, burst.item)
    muted = await service.bulk.map(lambda part: service.on_store.here(are_muted, part), parts)
    chosen = np.flatnonzero(np.concatenate(muted))
    return rows[chosen], [users[at] for at in chosen]


async def _describe(service: Service, burst: StoredBurst) -> Burst:
    rows, _ = await _members(service, burst, _SAMPLED_FROM)

    def describe(view: View) -> Burst:
        catalogue, count = view.table.catalogue, burst.reviews
        if burst.state == "open":  # the shop may have deleted some itself
            count = min(count, len(view.suspects(burst.item, burst.first, burst.last)))
        samples = page_of(view, service.insights.source, rows, SAMPLES, None, names_writers=True).reviews
        title = catalogue.title(catalogue.number(burst.item))
        return Burst(
            burst.first, burst.item, title, burst.state, burst.opened, count, _reasons(burst), samples
        )

    return await service.insights.ask(describe)


def _reasons(burst: StoredBurst) -> list[str]:
    counts = {
        "Reviews beyond the item's usual pace, from accounts with little history": burst.reviews,
        "Reviews whose stars go against the item's past": burst.contrary,
        "Near copies of another review": burst.copies,
    }
    return [f"{reason}: {count:,}" for reason, count in counts.items() if count]


def _deletions(view: View, source: Source, rows: Rows) -> list[Event]:
    """A deletion that is older than its review would change nothing."""
    moment = max(time.time(), view.table.latest_time)
    found = source.find(view.table.sequence[rows].tolist(), ("sequence", "user", "item"))
    pairs = {(user, item): None for events in found for _, user, item in events.iter_rows()}
    return [DeleteReview(user, item, moment) for user, item in pairs]
