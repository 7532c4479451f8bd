"""A store that lasts no longer than a `with` block."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from reviewcore.store import Changes, Lease, Store
from reviewcore.store.sqlite import SqliteStore


class _ScratchStore(SqliteStore):
    """Often the whole state fits in the cache. Then nothing is ever stored, and nothing need be looked up."""

    _is_empty = True

    def read(self, keys: Sequence[bytes], fields: Sequence[bytes]) -> list[bytes | None]:
        return [None] * len(keys) if self._is_empty else super().read(keys, fields)

    def commit(self, lease: Lease, changes: Changes) -> Lease:
        self._is_empty = False
        return super().commit(lease, changes)


@contextmanager
def scratch_store() -> Iterator[Store]:
    with (
        TemporaryDirectory(prefix="reviewstream-") as folder,
        closing(_ScratchStore(Path(folder) / "state.db", durable=False)) as store,
    ):
        yield store
