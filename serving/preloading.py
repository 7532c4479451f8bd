"""Has the recommender fill its cache at the start, and again whenever a flood of events has passed."""

import asyncio
from contextlib import suppress

from reviewcore.errors import Unavailable
from serving.service import Service

LOOK_SECONDS = 1.0
FLOOD_EVENTS = 2000  # between two looks
PAUSE_SECONDS = 0.001  # between steps, for the requests


async def keep_preloaded(service: Service) -> None:
    last, is_cold = None, True
    while True:
        await asyncio.sleep(LOOK_SECONDS)
        with suppress(Unavailable):
            sequence = await service.on_store.here(service.recommender.sequence)
            is_flood, last = last is not None and abs(sequence - last) > FLOOD_EVENTS, sequence
            if is_cold and not is_flood:
                steps = service.recommender.preload()
                while await service.on_store.here(next, steps, True) is None:
                    await asyncio.sleep(PAUSE_SECONDS)
                last = None
            is_cold = is_flood
