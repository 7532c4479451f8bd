"""Finds the erasures that came after a backup, so that restoring it brings nobody back."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from itertools import compress
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl
import structlog

from reviewcore.archive import Archive
from reviewcore.archive.rows import events_format
from reviewcore.archive.segments import Segments
from reviewcore.backends import LOG_FILE, STORE_FILE
from reviewcore.contract import wire
from reviewcore.contract.events import DeleteUser
from reviewcore.errors import BadInput, ReviewstreamError
from reviewcore.formats.facts import FACT, PROFILE, Kind, id_key
from reviewcore.formats.outbox import Outgoing, Profiles
from reviewcore.log import Log, source_of
from reviewcore.log.sqlite import SqliteLog
from reviewcore.settings import Settings
from reviewcore.state.head import Checkpoint, Head
from reviewcore.state.state import Outdated
from reviewcore.storage import Folder
from reviewcore.store import Store
from reviewcore.store.sqlite import SqliteStore

READ_MESSAGES = 2000
USERS_AT_ONCE = 5000

_log = structlog.get_logger(__name__)


class Tombstone(NamedTuple):
    logged: float
    kind: int  # an erasure, or its lifting
    user: str


class LaterErasures:
    """Gathers evidence from each place that is at hand, and then adds it to a copy of the backup."""

    def __init__(self, settings: Settings, backup: Archive) -> None:
        self._settings, self._backup, self._checkpoint = settings, backup, backup.checkpoint()
        self._known = {each.user: each for each in _tombstones(backup.storage / "archive" / "events")}
        self._found: set[Tombstone] = set()
        self._erased_now: set[str] = set()

    def read_folder(self, folder: Folder) -> None:
        """A data folder, a backup, or an archive that was moved aside."""
        events = [each for each in _event_folders(folder) if each.exists()]
        embedded = {} if folder.is_remote else folder.files()
        if not (events or STORE_FILE in embedded):
            raise BadInput(f"{folder} holds no archive or state to take erasures from")
        for each in events:
            self._found.update(_tombstones(each))
        if STORE_FILE in embedded:
            with closing(SqliteStore(Path(folder.location, STORE_FILE))) as store:
                self.read_state(store)
        if LOG_FILE in embedded:
            with closing(SqliteLog(Path(folder.location, LOG_FILE))) as log:
                self.read_log(log)

    def read_related(self, folders: Iterable[Folder]) -> None:
        """Only those whose archive has read the same topic as the backup, and so is of the same service."""
        for folder in folders:
            try:
                topics = {name for events in _event_folders(folder) for name in _topics(events)}
                if topics & self._checkpoint.sources.keys():
                    self.read_folder(folder)
            except (ReviewstreamError, OSError) as error:
                _log.warning("cannot look for later erasures", folder=str(folder), cause=str(error))

    def read_state(self, store: Store) -> None:
        """The state has no ids, so it is asked about each user whom the backup names."""
        if Head.read(store).checkpoint.sequence <= self._checkpoint.sequence:
            return
        from trainers.scoring.recommender import Recommender

        users = self._backup.scan().select(pl.col("user").drop_nulls().unique()).collect()["user"]
        asked = list({*users, *self._backup.kept_rejects.users()} - self._erased_after(self._merged()))
        try:
            recommender = Recommender(store, self._settings)
            for start in range(0, len(asked), USERS_AT_ONCE):
                some = asked[start : start + USERS_AT_ONCE]
                self._erased_now.update(compress(some, recommender.erased(some)))
        except Outdated:
            _log.warning("cannot look for later erasures in a state that an earlier release wrote")

    def read_log(self, log: Log) -> None:
        """The service would learn these in time, but would serve the users until then."""
        identity = log.identity("reviews")
        for partition, span in enumerate(log.spans("reviews")):
            offset, _ = self._checkpoint.sources.get(source_of(identity, partition), (0, 0))
            while offset < span.end and (messages := log.read("reviews", partition, offset, READ_MESSAGES)):
                offset = messages[-1].offset + 1
                self._found.update(
                    Tombstone(message.time, Kind.DELETE_USER.value, event.user)
                    for message in messages
                    if b"delete_user" in message.value
                    for event in wire.decode(message.value, message.time)
                    if type(event) is DeleteUser
                )

    def add_to(self, copy: Archive) -> int:
        """Gives the number of users erased."""
        tombstones = self._merged()
        lacking = sorted(self._erased_now - self._erased_after(tombstones))
        tombstones += [Tombstone(time.time(), Kind.DELETE_USER.value, user) for user in lacking]
        if tombstones:
            copy.append([_as_entry(tombstones, self._checkpoint)])
        copy.purge()
        return len({each.user for each in tombstones if each.kind == Kind.DELETE_USER})

    def _merged(self) -> list[Tombstone]:
        """Those that the backup lacks, in order, each of which changes whether its user is erased."""
        latest, merged = dict(self._known), []
        for each in sorted(self._found):
            last = latest.get(each.user, Tombstone(-1.0, Kind.LIFT_ERASURE.value, each.user))
            if each.logged > last.logged and each.kind != last.kind:
                latest[each.user] = each
                merged.append(each)
        return merged

    def _erased_after(self, tombstones: Sequence[Tombstone]) -> set[str]:
        latest = self._known | {each.user: each for each in tombstones}
        return {user for user, each in latest.items() if each.kind == Kind.DELETE_USER}


def _event_folders(folder: Folder) -> tuple[Folder, Folder]:
    return folder / "archive" / "events", folder / "events"


def _tombstones(events_folder: Folder) -> Iterator[Tombstone]:
    rows = Segments(events_folder, False, events_format()).scan(0)
    if rows is not None:
        rows = rows.filter(pl.col("kind").is_in([Kind.DELETE_USER.value, Kind.LIFT_ERASURE.value]))
        yield from map(Tombstone._make, rows.select(Tombstone._fields).collect().iter_rows())


def _topics(events_folder: Folder) -> Iterable[str]:
    segments = Segments(events_folder, False, events_format()).listed()
    return segments[-1].checkpoint.sources if segments else ()


def _as_entry(tombstones: Sequence[Tombstone], after: Checkpoint) -> Outgoing:
    facts, no_profiles = np.zeros(len(tombstones), FACT), bytes(len(tombstones) * PROFILE.itemsize)
    facts["sequence"] = after.sequence + 1 + np.arange(len(tombstones))
    facts["kind"] = [each.kind for each in tombstones]
    facts["user"] = [id_key(each.user) for each in tombstones]
    facts["time"] = facts["logged"] = [each.logged for each in tombstones]
    return Outgoing(
        msgspec.structs.replace(after, sequence=after.sequence + len(tombstones)),
        [DeleteUser(each.user, each.logged) for each in tombstones],
        facts.tobytes(),
        no_profiles,
        no_profiles,
        Profiles(),
        Profiles(),
        [],
    )
