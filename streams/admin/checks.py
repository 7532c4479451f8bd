"""What must hold before stored data is touched."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from features.feast.repo import uses_redis
from reviewcore.archive import Archive
from reviewcore.backends import STORE_FILE, holding_data_dir, open_log, open_storage, open_store
from reviewcore.errors import BadInput, ReviewstreamError
from reviewcore.log import Log
from reviewcore.monitoring.progress import BEAT_SECONDS, heartbeats
from reviewcore.settings import Settings
from reviewcore.store import Store

# A learner that was killed leaves its last heartbeat behind.
SILENT_SECONDS = 5 * BEAT_SECONDS


def existing_archive(settings: Settings) -> Archive:
    """A mistyped folder must not pass for an empty one."""
    storage = open_storage(settings)
    archive = Archive(storage, aspects=settings.text.aspects)
    # A service that has only just started has no archive yet.
    if storage.is_remote and not storage.exists():
        raise BadInput(f"{storage} holds no archive: give the service's --storage and --name")
    if not (storage.is_remote or (storage / "archive").exists() or storage.entry(STORE_FILE)):
        raise BadInput(f"{settings.data_dir} holds no archive: give the service's --data-dir or --storage")
    archive.checkpoint()  # refuses a later release's
    return archive


def check_mode(settings: Settings) -> None:
    if settings.embedded and uses_redis(settings.data_dir):
        raise BadInput(
            f"{settings.data_dir} belongs to a service on Kafka and Redis: give --kafka and --redis"
        )


@contextmanager
def backends(settings: Settings) -> Iterator[tuple[Log, Store]]:
    check_mode(settings)
    with closing(open_store(settings)) as store, closing(open_log(settings)) as log:
        yield log, store


def service_runs(settings: Settings) -> bool:
    """Whether `up` holds the data folder. It does so before its learner has loaded."""
    try:
        with holding_data_dir(settings):
            return False
    except ReviewstreamError:
        return True


def learner_runs(store: Store) -> bool:
    """Watches for a heartbeat, since another machine's clock says little."""
    first = _learner_beats(store)
    deadline = time.monotonic() + SILENT_SECONDS
    while first and time.monotonic() < deadline:
        time.sleep(BEAT_SECONDS / 10)
        if _learner_beats(store) - first:
            return True
    return False


def _learner_beats(store: Store) -> set[tuple[str, float]]:
    return {(beat.instance, beat.time) for beat in heartbeats(store) if beat.role == "learner"}
