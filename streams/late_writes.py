"""Mends Feast's online rows after a writer that had lost its lease may still have written some.

Redis cannot fence those rows: on a cluster they are in every slot. So that writer names them in a note when
it wakes, and the writer at work puts them again from the offline store.
"""

import secrets
from collections.abc import Callable, Sequence

import msgspec

from features.feast.layout import VIEWS
from features.feast.online import OnlineStore
from reviewcore.formats.outbox import Outgoing
from reviewcore.store import Store
from streams.history import HistoryKeeper

_NOTE = "late-write:"


def report(store: Store, entries: Sequence[Outgoing]) -> None:
    ids = {view.name: list({id_ for part in view.changes_in(entries) for id_ in part.ids}) for view in VIEWS}
    store.set_note(_NOTE + secrets.token_hex(8), msgspec.msgpack.encode(ids))


def reported(notes: dict[str, bytes]) -> dict[str, bytes]:
    return {name: note for name, note in notes.items() if name.startswith(_NOTE)}


def put_again(note: bytes, history: HistoryKeeper, online: OnlineStore, fence: Callable[[], None]) -> None:
    """As of the archive's end. What is newer must be put again afterwards."""
    named = msgspec.msgpack.decode(note, type=dict[str, list[str]])
    for view in VIEWS:
        if ids := named.get(view.name):
            rows = history.latest(view, ids)
            fence()
            online.put(view, ids, rows)
            if view.side == "user":
                online.forget_users(ids)
