"""Paces the writer: woken by the learner's commits, and idle in between."""

import time

from reviewcore.store import Store
from streams.workers import IDLE_SECONDS
from streams.writer import Writer

# A write to Feast costs about the same for one review as for a hundred, so a trickle is batched.
FEW_EVENTS = 200
LINGER_SECONDS = 0.025


class Writing:
    def __init__(self, writer: Writer, store: Store) -> None:
        self._writer, self._store = writer, store

    @property
    def standby(self) -> bool:
        return self._writer.standby

    @property
    def ready(self) -> bool:
        return self._writer.registered

    def step(self) -> int:
        before = self._writer.events
        worked = self._writer.step()
        events = self._writer.events - before
        if self.standby:
            time.sleep(IDLE_SECONDS)
        elif 0 < events < FEW_EVENTS:
            time.sleep(LINGER_SECONDS)
        elif not worked:
            # While entries remain, the writer has its own timers and its archiving to look after.
            self._store.wait_for_outbox(LINGER_SECONDS if self._store.outbox_length() else IDLE_SECONDS)
        return events
