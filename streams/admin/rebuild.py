"""Makes the state and Feast's online store anew from the archive."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from tqdm import tqdm

from features.feast.online import open_online
from reviewcore.archive import Archive
from reviewcore.backends import holding_data_dir, open_storage
from reviewcore.errors import BadInput, Unavailable
from reviewcore.log import Log
from reviewcore.monitoring.progress import STALLED_SECONDS
from reviewcore.settings import Settings
from reviewcore.state.head import Head
from reviewcore.store import Store
from streams.admin.checks import backends, existing_archive, learner_runs
from streams.recovery import WAIT_SECONDS, recover
from streams.writer import Writer


def rebuild(settings: Settings, force: bool = False) -> Head:
    """Nothing is cleared until the archive is known to be whole. `force` accepts one that lacks events."""
    archive = existing_archive(settings)
    with without_learner(settings) as (log, store):
        with closing(Writer(settings, log, store)) as writer:
            _drain(writer, store)
        lacking = archive.missed() + max(
            0, Head.read(store).checkpoint.sequence - archive.checkpoint().sequence
        )
        if lacking and not force:
            raise BadInput(
                f"the archive lacks {lacking:,} events that the state has learned: check --data-dir "
                "or --storage, restore a backup, or give --force to lose them"
            )
        read_through(archive)
        clear(settings, store)
        return refill(settings, log, store)


@contextmanager
def without_learner(settings: Settings) -> Iterator[tuple[Log, Store]]:
    with holding_data_dir(settings), backends(settings) as (log, store):
        Head.read(store)  # refuses a later release's state
        store.has_lost_cells()  # and a Redis that may evict
        if not settings.embedded and learner_runs(store):
            raise BadInput("a learner is running: stop it first, and any standby")
        yield log, store


def read_through(archive: Archive) -> None:
    """Raises DamagedArchive unless every event can be read."""
    with tqdm(desc="checking", total=archive.checkpoint().sequence, unit=" events", disable=None) as bar:
        for events, _, _ in archive.replay():
            bar.update(len(events))


def clear(settings: Settings, store: Store) -> None:
    """The store goes first: after a crash, the next learner finds it empty and recovers."""
    store.clear()
    with closing(open_online(settings)) as online:
        online.clear()


def refill(settings: Settings, log: Log, store: Store) -> Head:
    from trainers.online.learner import Learner

    learner = Learner(store, settings)
    learner.claim()
    total = Archive(open_storage(settings)).checkpoint().sequence
    with (
        closing(Writer(settings, log, store)) as writer,
        tqdm(desc="learning", total=total, unit=" events", disable=None) as bar,
    ):

        def tick() -> None:
            writer.step()
            bar.update(learner.head.checkpoint.sequence - bar.n)

        recover(learner, store, settings, tick)
        _drain(writer, store)
    return learner.head


def _drain(writer: Writer, store: Store) -> None:
    """Where another writer is at work, ours stands by and this waits for that one."""
    waiting, deadline = 0, 0.0
    while left := store.outbox_length():
        if left != waiting:
            waiting, deadline = left, time.monotonic() + STALLED_SECONDS
        elif writer.standby and time.monotonic() > deadline:
            raise Unavailable("the running writer does not empty the outbox: stop it first")
        if not writer.step():
            time.sleep(WAIT_SECONDS)
