"""Brings a store that lost data, or is new, up to the archive. The log then supplies the rest."""

import time
from collections.abc import Callable

import structlog

from reviewcore.archive import Archive
from reviewcore.archive.segments import reach
from reviewcore.backends import open_storage
from reviewcore.monitoring.progress import Written
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store import Store
from streams.upgrade import upgrade_state
from trainers.online.learner import Learner

WAIT_SECONDS = 0.02


def recover(
    learner: Learner, store: Store, settings: Settings, tick: Callable[[], object] = lambda: None
) -> bool:
    """Call it after every claim. It says whether the store was behind, and resumes where it was cut short.

    A state that an earlier release stored is upgraded first.

    `tick` is called after each batch and while the outbox is full. It may raise to stop the recovery.
    """
    archive = Archive(open_storage(settings))
    if learner.needs_upgrade:
        upgrade_state(learner, store, archive, tick)
    stored, archived = learner.head.checkpoint, archive.checkpoint()
    if reach(archived) <= reach(stored):
        return False
    structlog.get_logger().warning(
        "replaying the archive", stored=stored.sequence, archived=archived.sequence
    )
    for events, facts, checkpoint in archive.replay(stored.sequence):
        if checkpoint is not None and reach(checkpoint) < reach(learner.head.checkpoint):
            continue
        learner.restore(events, facts, checkpoint)
        tick()
        while _outbox_is_full(learner.head, store, settings):
            time.sleep(WAIT_SECONDS)
            tick()
    return True


def _outbox_is_full(head: Head, store: Store, settings: Settings) -> bool:
    ahead = head.checkpoint.sequence - Written.read(store).archived
    return ahead >= settings.pipeline.outbox and store.outbox_length() > 1
