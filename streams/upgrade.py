"""Upgrades a state that an earlier release stored, from the archive and the outbox."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import chain

import msgspec
import numpy as np
import structlog

from reviewcore.archive import Archive
from reviewcore.contract.events import Event
from reviewcore.errors import Unavailable
from reviewcore.formats.facts import FACT
from reviewcore.formats.outbox import unpack
from reviewcore.formats.records import Records, take
from reviewcore.monitoring.progress import Written
from reviewcore.store import Store
from trainers.online.learner import Learner
from trainers.online.upgrade import check_known, upgrade

REPORT_SECONDS = 2.0

_log = structlog.get_logger(__name__)


def upgrade_state(learner: Learner, store: Store, archive: Archive, tick: Callable[[], object]) -> None:
    """Nothing is changed until all of the state's events are known to be at hand."""
    check_known(learner.state)
    last = learner.head.checkpoint.sequence
    # The outbox is read first: what leaves it from now on is in the archive by the time that is read.
    entries = [unpack(entry)[0] for _, entry in store.outbox(0, store.outbox_length() or 1)]
    waiting = [(entry.events, np.frombuffer(entry.facts, FACT)) for entry in entries]
    archived = archive.checkpoint().sequence
    in_outbox = {n for _, facts in waiting for n in facts["sequence"].tolist() if archived < n <= last}
    if lacking := archive.missed() + max(0, last - archived - len(in_outbox)):
        raise Unavailable(
            f"cannot upgrade the stored state, since the archive lacks {lacking:,} of its events: check "
            "--data-dir, restore a backup, or run `reviewstream rebuild --force` to lose them"
        )
    if learner.head.upgrade is None:
        for _ in archive.replay():  # a damaged segment raises
            tick()

    def history(after: int) -> Iterator[tuple[Sequence[Event], Records]]:
        stored = ((events, facts) for events, facts, _ in archive.replay(after))
        for events, facts in chain(stored, waiting):
            chosen = np.flatnonzero((facts["sequence"] > after) & (facts["sequence"] <= last))
            if len(chosen):
                after = int(facts["sequence"][chosen].max())
                yield [events[n] for n in chosen.tolist()], take(facts, chosen)

    report_at = time.monotonic() + REPORT_SECONDS

    def report() -> None:
        nonlocal report_at
        tick()
        if time.monotonic() > report_at:
            report_at = time.monotonic() + REPORT_SECONDS
            _log.info("upgrading the stored state", done=f"{learner.head.upgraded_share:.0%}", events=last)

    _log.info("upgrading the stored state", done="0%", events=last)
    upgrade(learner, history, report)
    # A writer starts over when its note changes. One of an earlier release then refuses the state.
    store.set_note("writer", msgspec.msgpack.encode(Written.read(store)))
    _log.info("upgraded the stored state", events=last)
