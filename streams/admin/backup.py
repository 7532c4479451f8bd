"""A backup is the archive and the models. Everything else follows from them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import msgspec

from features.feast.history import History
from reviewcore.archive import Archive
from reviewcore.archive.segments import DamagedArchive, name_of
from reviewcore.archive.served import ServedLists
from reviewcore.backends import open_folder, open_storage
from reviewcore.errors import BadInput, Unavailable, check_format
from reviewcore.formats.outbox import Outgoing, unpack
from reviewcore.log import Log, source_of
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Checkpoint, Head
from reviewcore.storage import Folder, as_folder
from reviewcore.store import Store
from streams.admin.checks import backends, existing_archive, learner_runs, service_runs
from streams.admin.later_erasures import LaterErasures
from streams.admin.rebuild import clear, read_through, refill, without_learner
from streams.outcomes import erase_unfollowed

FORMAT = 1
MANIFEST = "backup.json"
LEARNING_SECONDS = 300
STAGING = ".restoring"  # a folder in the data folder; and in a bucket, the sign of an unfinished upload


class Restored(NamedTuple):
    head: Head
    erased: int  # users whose erasure came after the backup


def backup(settings: Settings, place: Path | str) -> Checkpoint:
    """Holds every event accepted before the call, except those that wait in Kafka for a stopped learner."""
    archive, target = existing_archive(settings), open_folder(place, settings)
    if target.exists() and (target.files() or target.folders()):
        raise BadInput(f"{target} is not empty: a backup needs a new folder")
    with backends(settings) as (log, store):
        if not _is_learned(settings, log, store) and settings.embedded:
            raise BadInput(
                f"some events are not learned yet: start the service, or copy all of {settings.data_dir}"
            )
        # The outbox is read first: what leaves it from now on is in the archive by the time that is copied.
        entries = _outbox(store)
    target.make(private=True)
    ServedLists(archive.storage).copy_to(target)
    archive.copy_to(target)
    copy = Archive(target, aspects=settings.text.aspects)
    copy.append(entries)
    copy.purge()
    erase_unfollowed(target)
    Registry(archive.storage).copy_to(target)
    manifest = {"format": FORMAT, "created": time.time(), "data_dir": _identity(archive.storage)}
    target.write(MANIFEST, msgspec.json.encode(manifest))
    return copy.checkpoint()


def restore(
    settings: Settings, place: Path | str, replace: bool = False, erasures_from: Sequence[Path | str] = ()
) -> Restored:
    """`replace` drops the state that the store holds. An archive with events is never replaced."""
    source, storage = open_folder(place, settings), open_storage(settings)
    try:
        manifest = msgspec.json.decode(source.read(MANIFEST)[0])
    except FileNotFoundError:
        raise BadInput(f"{source} is not a finished backup: it has no {MANIFEST}") from None
    check_format(f"the backup in {source}", manifest["format"], FORMAT)
    saved, archive = Archive(source), Archive(storage)
    read_through(saved)
    if _holds_events(archive):
        flag = "--storage" if storage.is_remote else "--data-dir"
        raise BadInput(f"{archive.folder} holds events: move it away, or restore into a new {flag}")
    with without_learner(settings) as (log, store):
        if Head.read(store).checkpoint.sequence and not replace:
            raise BadInput("the store already holds a state: give --replace to drop it")
        with _without_writer(archive):
            erasures = LaterErasures(settings, saved)
            for folder in erasures_from:
                erasures.read_folder(open_folder(folder, settings))
            erasures.read_related(_nearby(source, storage, manifest.get("data_dir"), settings))
            erasures.read_log(log)
            erasures.read_state(store)
            # The copy has the erasures before anything that tells of them is dropped.
            staging = as_folder(settings.data_dir / STAGING)
            staging.remove()
            ServedLists(source).copy_to(staging)
            saved.copy_to(staging)
            erased = erasures.add_to(Archive(staging, aspects=settings.text.aspects))
            erase_unfollowed(staging)
            clear(settings, store)
            History(archive.storage).clear()
            Registry(source).copy_to(archive.storage)
            _install(settings.data_dir / STAGING / "archive", archive.storage)
            staging.remove()
        return Restored(refill(settings, log, store), erased)


def _holds_events(archive: Archive) -> bool:
    try:
        return archive.checkpoint().sequence > 0
    except DamagedArchive:
        if archive.storage.entry(STAGING) and archive.storage.is_remote:
            return False
        raise


def _install(staged: Path, storage: Folder) -> None:
    """A bucket has no rename. Its first segment comes last, so that no role takes a part for the whole."""
    target = storage / "archive"
    if not storage.is_remote:
        target.remove()
        staged.rename(target.location)
        return
    storage.write(STAGING, b"")
    (target / "events").delete(name_of(1))
    target.remove()
    first = staged / "events" / name_of(1)
    files = [path for path in staged.rglob("*") if path.is_file()]
    for path in sorted(files, key=lambda path: (path == first, path.parent != first.parent)):
        target.write(path.relative_to(staged).as_posix(), path.read_bytes())
    storage.delete(STAGING)


def _identity(folder: Folder) -> str:
    return str(folder if folder.is_remote else Path(folder.location).resolve())


def _nearby(source: Folder, storage: Folder, original: str | None, settings: Settings) -> list[Folder]:
    """Where a newer archive is likely to be: other backups, the old data folder, or one moved aside."""
    found = []
    for parent in (source.parent, storage.parent, storage):
        with suppress(Unavailable, OSError):  # a key may reach no further than its own prefix
            found += parent.folders()
    old = open_folder(original, settings) if original else None
    if old and (source.is_remote or storage.is_remote or not old.is_remote):  # else [s3] may be unset
        found.append(old)
    named = {_identity(folder): folder for folder in found}
    return [named[name] for name in sorted(named.keys() - {_identity(source), _identity(storage)})]


@contextmanager
def _without_writer(archive: Archive) -> Iterator[None]:
    if not archive.lock.acquire_unless_in_use():
        raise BadInput("a writer is running: stop it first")
    try:
        yield
    finally:
        archive.lock.release()


def _is_learned(settings: Settings, log: Log, store: Store) -> bool:
    """Waits for what the log holds now, as long as a learner is at work."""
    identity = log.identity("reviews")
    spans = enumerate(log.spans("reviews"))
    ends = {source_of(identity, partition): end for partition, (start, end) in spans if end > start}

    def reached() -> bool:
        sources = Head.read(store).checkpoint.sources
        return all(sources.get(source, (0, 0)) >= (end, 0) for source, end in ends.items())

    deadline = time.monotonic() + LEARNING_SECONDS
    while not reached():
        if not (service_runs(settings) or learner_runs(store)):
            return reached()
        if time.monotonic() > deadline:
            raise Unavailable("the learner has not caught up with the log: try again once `pending` is low")
        time.sleep(0.1)
    return True


def _outbox(store: Store) -> list[Outgoing]:
    Head.read(store)  # refuses a later release's
    waiting = store.outbox_length()
    return [unpack(entry)[0] for _, entry in store.outbox(0, waiting or 1)]
