"""Keeps the embedded mode's files small, and free of what was erased."""

import threading
from contextlib import suppress

from reviewcore.archive import Archive
from reviewcore.errors import Unavailable
from reviewcore.log import source_of
from reviewcore.log.sqlite import SqliteLog
from reviewcore.state.head import Head
from reviewcore.store.sqlite import SqliteStore

TRIM_SECONDS = 5.0


def enforce_retention(log: SqliteLog, store: SqliteStore, archive: Archive, stop: threading.Event) -> None:
    stopped = False
    while not stopped:
        stopped = stop.wait(TRIM_SECONDS)
        with suppress(Unavailable):
            trim(log, store, archive)


def trim(log: SqliteLog, store: SqliteStore, archive: Archive) -> None:
    """Drops the messages that both the store and the archive have, so either can be lost and restored."""
    checkpoint = Head.read(store).checkpoint
    if store.outbox_length():
        checkpoint = min(checkpoint, archive.checkpoint(), key=lambda candidate: candidate.offset)
    offset, _ = checkpoint.sources.get(source_of(log.identity("reviews"), 0), (0, 0))
    log.trim("reviews", offset)
    if checkpoint.log == log.identity("analysed"):
        log.trim("analysed", checkpoint.offset)
    # Nothing can subscribe to this topic here. Rejects are listed from the archive, which erasure reaches.
    log.trim("rejected", log.spans("rejected")[0].end)
    log.database.scrub()
    store.database.scrub()
