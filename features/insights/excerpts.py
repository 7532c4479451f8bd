"""The sentences that may be quoted, in a temporary file: the archive reads thousands of texts to give one."""

import os
import tempfile
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from features.quotes.safety import CONTEXT
from reviewcore.formats.facts import Records

Extents = NDArray[np.int64]  # for each review, the start and the end of its bytes

_SEPARATOR = "\0"


class Excerpt(NamedTuple):
    before: str
    sentence: str
    after: str


class Excerpts:
    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._size = 0

    def add(self, documents: pl.Series, quotes: Records) -> Extents:
        """`quotes` has a row of QUOTE records for each document."""
        reviews, places = np.nonzero(quotes["length"])
        cuts = pl.DataFrame(
            {
                "words": documents.gather(reviews),
                "start": quotes["start"][reviews, places].astype(np.int64),
                "length": quotes["length"][reviews, places].astype(np.int64),
            }
        )
        lead, length = pl.col("start").clip(upper_bound=CONTEXT), pl.col("length")
        window = pl.col("words").str.slice(pl.col("start") - lead, lead + length + CONTEXT)
        cuts = cuts.with_columns(window.str.replace_all(_SEPARATOR, " ", literal=True))
        words = pl.col("words").str
        parts = words.head(lead), words.slice(lead, length), words.slice(lead + length), pl.lit("")
        texts = cuts.select(pl.concat_str(parts, separator=_SEPARATOR)).to_series()

        sizes = np.bincount(reviews, texts.str.len_bytes(), len(documents)).astype(np.int64)
        ends = self._size + np.cumsum(sizes)
        self._file.seek(self._size)
        self._size += self._file.write(texts.str.join("").item().encode())
        self._file.flush()
        return np.column_stack([ends - sizes, ends])

    def read(self, start: int, end: int) -> list[Excerpt]:
        parts = os.pread(self._file.fileno(), end - start, start).decode().split(_SEPARATOR)
        return list(map(Excerpt, parts[::3], parts[1::3], parts[2::3]))

    def wipe(self, extents: Extents) -> None:
        """So that no deleted or erased text stays on the disk."""
        for start, end in extents[extents[:, 1] > extents[:, 0]].tolist():
            os.pwrite(self._file.fileno(), bytes(end - start), start)

    def close(self) -> None:
        self._file.close()
