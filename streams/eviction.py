"""What the learner does about a store that has evicted or lost part of the state."""

import structlog

from reviewcore.archive import Archive
from reviewcore.backends import open_storage
from reviewcore.errors import Unavailable
from reviewcore.monitoring.progress import Written
from reviewcore.settings import Settings
from reviewcore.store import Store


def drop_partial_state(store: Store, settings: Settings) -> None:
    """Call it before every claim. Nothing tells which cells are gone, so recovery must start from none."""
    if not store.has_lost_cells():
        return
    archive = Archive(open_storage(settings))
    if archive.missed() or Written.read(store).archived > archive.checkpoint().sequence:
        raise Unavailable(
            "Redis has lost keys, and the archive lacks events to make the state again: check --data-dir "
            "or --storage, restore a backup, or accept the loss with `reviewstream rebuild --force`"
        )
    structlog.get_logger().warning("Redis has lost keys; making the state again", role="learner")
    store.clear()
