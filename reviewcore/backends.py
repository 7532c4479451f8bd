"""Opens what the settings name: Kafka, Redis and an object store, or else files in the data folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from reviewcore.errors import BadInput, ReviewstreamError
from reviewcore.log import Log
from reviewcore.settings import Settings
from reviewcore.settings.s3 import checked_url
from reviewcore.storage import Folder, as_folder
from reviewcore.store import Store

LOG_FILE = "log.sqlite"
STORE_FILE = "state.sqlite"


@contextmanager
def holding_data_dir(settings: Settings) -> Iterator[None]:
    """Keeps a second service out. The system frees the lock when its process ends, however it ends."""
    settings.data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    lock = filelock.FileLock(settings.data_dir / "service.lock")
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise ReviewstreamError(
            f"the data folder {settings.data_dir} is in use by another reviewstream: "
            "stop that one, or give another --data-dir"
        ) from None
    try:
        yield
    finally:
        lock.release()


def open_storage(settings: Settings) -> Folder:
    """Where the archive, the models and Feast's offline store and registry are, which all roles share."""
    return open_folder(
        f"{settings.storage}/{settings.name}" if settings.storage else settings.data_dir, settings
    )


def check_storage(settings: Settings) -> None:
    """Raises Unavailable, with the cause, if there is an object store and it cannot be used."""
    open_storage(settings).exists()


def open_folder(place: Path | str, settings: Settings) -> Folder:
    """A path, or an s3:// URL. Nothing is asked of the store yet."""
    if isinstance(place, Path) or "://" not in place:
        return as_folder(Path(place))
    from reviewcore.storage.s3 import S3Folder

    try:
        return S3Folder.at(checked_url(place), settings.s3)
    except ValueError as error:
        raise BadInput(f"a URL {error}") from None


def open_store(settings: Settings) -> Store:
    if settings.redis is None:
        from reviewcore.store.sqlite import SqliteStore

        return SqliteStore(settings.data_dir / STORE_FILE)
    from reviewcore.store.cluster import ClusterStore
    from reviewcore.store.redis import RedisStore
    from reviewcore.store.redis_url import RedisUrl

    url = settings.redis.get_secret_value()
    return (ClusterStore if RedisUrl.parse(url).kind == "cluster" else RedisStore)(url, settings.name)


def open_log(settings: Settings, connect: bool = True) -> Log:
    """Makes the topics that are missing and checks the others, unless that is left to their first use."""
    if settings.kafka is None:
        from reviewcore.log.sqlite import SqliteLog

        return SqliteLog(settings.data_dir / LOG_FILE)
    from reviewcore.log.kafka import KafkaLog

    log = KafkaLog(settings)
    if connect:
        log.make_topics()
    return log
