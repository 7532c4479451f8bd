"""A backup is the archive and the models. Everything else follows from them."""

import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import filelock
import msgspec

from features.feast.history import History
from reviewcore.archive import Archive
from reviewcore.archive.served import ServedLists
from reviewcore.errors import BadInput, Unavailable, check_format
from reviewcore.formats.outbox import Outgoing, unpack
from reviewcore.log import Log, source_of
from reviewcore.registry import Registry
from reviewcore.settings import Settings
from reviewcore.state.head import Checkpoint, Head
from reviewcore.store import Store
from reviewcore.system.files import written_whole
from streams.admin.checks import backends, existing_archive, learner_runs, service_runs
from streams.admin.later_erasures import LaterErasures
from streams.admin.rebuild import clear, read_through, refill, without_learner
from streams.outcomes import erase_unfollowed

FORMAT = 1
MANIFEST = "backup.json"
LEARNING_SECONDS = 300


class Restored(NamedTuple):
    head: Head
    erased: int  # users whose erasure came after the backup


def backup(settings: Settings, target: Path) -> Checkpoint:
    """Holds every event accepted before the call, except those that wait in Kafka for a stopped learner."""
    archive = existing_archive(settings)
    if target.exists() and any(target.iterdir()):
        raise BadInput(f"{target} is not empty: a backup needs a new folder")
    with backends(settings) as (log, store):
        if not _is_learned(settings, log, store) and settings.embedded:
            raise BadInput(
                f"some events are not learned yet: start the service, or copy all of {settings.data_dir}"
            )
        # The outbox is read first: what leaves it from now on is in the archive by the time that is copied.
        entries = _outbox(store)
    target.mkdir(mode=0o700, parents=True, exist_ok=True)
    ServedLists(settings.data_dir).copy_to(target)
    archive.copy_to(target)
    copy = Archive(target, aspects=settings.text.aspects)
    copy.append(entries)
    copy.purge()
    erase_unfollowed(target)
    _copy_models(settings.data_dir, target)
    with written_whole(target / MANIFEST) as draft:
        manifest = {"format": FORMAT, "created": time.time(), "data_dir": str(settings.data_dir.resolve())}
        draft.write_bytes(msgspec.json.encode(manifest))
    return copy.checkpoint()


def restore(
    settings: Settings, source: Path, replace: bool = False, erasures_from: Sequence[Path] = ()
) -> Restored:
    """`replace` drops the state that the store holds. An archive with events is never replaced."""
    if not (source / MANIFEST).is_file():
        raise BadInput(f"{source} is not a finished backup: it has no {MANIFEST}")
    manifest = msgspec.json.decode((source / MANIFEST).read_bytes())
    check_format(f"the backup in {source}", manifest["format"], FORMAT)
    read_through(Archive(source))
    archive = Archive(settings.data_dir)
    if archive.checkpoint().sequence:
        raise BadInput(f"{archive.folder} holds events: move it away, or restore into a new --data-dir")
    with without_learner(settings) as (log, store):
        if Head.read(store).checkpoint.sequence and not replace:
            raise BadInput("the store already holds a state: give --replace to drop it")
        with _without_writer(archive):
            erasures = LaterErasures(settings, Archive(source))
            for folder in erasures_from:
                erasures.read_folder(folder)
            erasures.read_related(_nearby(source, settings.data_dir, manifest.get("data_dir")))
            erasures.read_log(log)
            erasures.read_state(store)
            # The copy has the erasures before anything that tells of them is dropped.
            staging = settings.data_dir / ".restoring"
            shutil.rmtree(staging, ignore_errors=True)
            ServedLists(source).copy_to(staging)
            Archive(source).copy_to(staging)
            erased = erasures.add_to(Archive(staging, aspects=settings.text.aspects))
            erase_unfollowed(staging)
            clear(settings, store)
            History(settings.data_dir).clear()
            _copy_models(source, settings.data_dir)
            shutil.rmtree(archive.folder, ignore_errors=True)
            Archive(staging).folder.rename(archive.folder)
            staging.rmdir()
        return Restored(refill(settings, log, store), erased)


def _nearby(source: Path, data_dir: Path, original: str | None) -> list[Path]:
    """Where a newer archive is likely to be: other backups, the old data folder, or one moved aside."""
    source, data_dir = source.resolve(), data_dir.resolve()
    found = {path for parent in (source.parent, data_dir.parent, data_dir) for path in parent.glob("*/")}
    return sorted((found | ({Path(original)} if original else set())) - {source, data_dir})


@contextmanager
def _without_writer(archive: Archive) -> Iterator[None]:
    try:
        with archive.lock.acquire(blocking=False):
            yield
    except filelock.Timeout:
        raise BadInput("a writer is running: stop it first") from None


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


def _copy_models(source: Path, target: Path) -> None:
    for model in Registry(source).folder.glob("*/[0-9]*.safetensors"):
        copy = target / model.relative_to(source)
        copy.parent.mkdir(parents=True, exist_ok=True)
        with suppress(FileNotFoundError), written_whole(copy) as draft:  # it may have been pruned since
            shutil.copyfile(model, draft)
