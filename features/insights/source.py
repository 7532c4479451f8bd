"""The accepted events: those in the archive, then those that still wait in the outbox."""

from collections.abc import Iterator, Sequence

import polars as pl

from reviewcore.archive import Archive
from reviewcore.archive.rows import to_rows
from reviewcore.formats.outbox import unpack
from reviewcore.store import Store

_ENTRIES_AT_ONCE = 16


class Source:
    def __init__(self, archive: Archive, store: Store | None) -> None:
        self._archive, self._store = archive, store
        self._last_entry = 0

    def follow(self, after: int, through: int | None, columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The events after one sequence and at least up to another. Some may come twice.

        With no `through`, all that the archive has.
        """
        if through is not None:
            for number, rows in self._outbox(self._last_entry, after):
                if not rows.is_empty():
                    if rows["sequence"][0] > after + 1:  # an entry is trimmed only once it is archived
                        yield from self._archive.batches(after, columns)
                    yield rows
                    after = max(after, rows["sequence"][-1])
                self._last_entry = number
                if after >= through:
                    return
        yield from self._archive.batches(after, columns)

    def find(self, sequences: Sequence[int], columns: Sequence[str]) -> Iterator[pl.DataFrame]:
        """These events, but for any that were erased. Some may come twice."""
        # In this order, an event that moves from one to the other is not missed.
        if max(sequences, default=0) > (archived := self._archive.checkpoint().sequence):
            for _, rows in self._outbox(0, archived):
                yield rows.select(columns).filter(pl.col("sequence").is_in(sequences))
                if not rows.is_empty() and rows["sequence"][-1] >= max(sequences):
                    break
        yield from self._archive.rows_at(sequences, columns)

    def _outbox(self, last_entry: int, after: int) -> Iterator[tuple[int, pl.DataFrame]]:
        while self._store and (page := self._store.outbox(last_entry, _ENTRIES_AT_ONCE)):
            last_entry, entries = page[-1][0], [unpack(packed)[0] for _, packed in page]
            rows = to_rows([entry for entry in entries if entry.checkpoint.sequence > after], aspects=0)
            # A store that went back in time repeats itself.
            yield (
                last_entry,
                rows.filter(pl.col("sequence") > pl.col("sequence").cum_max().shift(fill_value=0)),
            )
