"""Puts events in replay order within a fixed memory: sorted runs spill to disk and are merged."""

import bisect
import heapq
import itertools
import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from operator import add, itemgetter
from typing import IO

import cramjam
import mmh3
import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from reviewcore.contract.events import Event

RUN_BYTES = 128 * 2**20
# Batches are cut by a count, which is lower where so many of the longest event would pass these bytes.
BATCH_EVENTS, _BATCH_BYTES = 4000, 64 * 2**20
_SPILLED_EVENTS, _SPILLED_BYTES = 512, 8 * 2**20
_BYTES_OVERHEAD = 50
# Big-endian, so that records in byte order are in the order of (time, tie-break, content).
_KEY = np.dtype([("time", ">f8"), ("place", ">u4")])
encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Event).decode
_decode_records = msgspec.msgpack.Decoder(list[bytes]).decode


def tie_breaks(pairs: Iterable[str]) -> NDArray[np.uint32]:
    """MurmurHash3. A linear hash such as CRC-32 would put same-time items in an order that all users share.

    >>> tie_breaks(["u1\\tB2"]).tolist() == [mmh3.hash("u1\\tB2", signed=False)]
    True
    """
    return np.fromiter(map(mmh3.hash, pairs), np.int32).view(np.uint32)


class Sorter:
    def __init__(self) -> None:
        self._run: list[bytes] = []
        self._keys: list[NDArray[np.void]] = []  # of the run, while it is unsorted
        self._run_bytes, self._longest = 0, 1
        self._spilled: list[tuple[IO[bytes], list[int]]] = []  # each with where its batches end

    def extend(self, encoded: Sequence[bytes], times: ArrayLike, places: ArrayLike) -> None:
        """Among events of one time, the lowest place comes first."""
        keys = np.empty(len(encoded), _KEY)
        keys["time"], keys["place"] = times, places
        self._run += map(add, keys.view(f"V{_KEY.itemsize}").tolist(), encoded)
        self._keys.append(keys)
        sizes = list(map(len, encoded))
        self._run_bytes += sum(sizes) + _BYTES_OVERHEAD * len(sizes)
        self._longest = max(self._longest, max(sizes))
        if self._run_bytes > RUN_BYTES:
            self._spill()

    def batches(self) -> Iterator[list[Event]]:
        """Leaves out exact repeats."""
        self._sort()
        runs = [self._pieces(self._run), *itertools.starmap(_unspilled, self._spilled)]
        records = _distinct(itertools.chain.from_iterable(_merged(runs)))
        events = map(_decode, map(itemgetter(slice(_KEY.itemsize, None)), records))
        while batch := list(itertools.islice(events, self._count(BATCH_EVENTS, _BATCH_BYTES))):
            yield batch

    def _sort(self) -> None:
        """NumPy orders the keys far quicker than the records can be, but only the records settle a tie."""
        if not self._keys:
            return
        keys, self._keys = np.concatenate(self._keys), []
        times, places = keys["time"].astype(np.float64), keys["place"].astype(np.uint32)
        if (np.diff(times) < 0).any():
            order = np.lexsort((places, times))
            self._run = list(map(self._run.__getitem__, order.tolist()))
            if (np.diff(times[order]).astype(bool) | np.diff(places[order]).astype(bool)).all():
                return
        self._run.sort()

    def _count(self, most_events: int, most_bytes: int) -> int:
        return min(most_events, most_bytes // self._longest + 1)

    def _pieces(self, run: list[bytes]) -> Iterator[list[bytes]]:
        records = _distinct(run)
        while piece := list(itertools.islice(records, self._count(_SPILLED_EVENTS, _SPILLED_BYTES))):
            yield piece

    def _spill(self) -> None:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, so not even a kill leaves it behind)
        weakref.finalize(self, file.close)
        self._sort()
        packed = map(cramjam.lz4.compress_block, map(encode, self._pieces(self._run)))
        self._spilled.append((file, list(itertools.accumulate(map(file.write, packed), initial=0))))
        self._run, self._run_bytes = [], 0


def _distinct(records: Iterable[bytes]) -> Iterator[bytes]:
    return map(itemgetter(0), itertools.groupby(records))


def _unspilled(file: IO[bytes], ends: list[int]) -> Iterator[list[bytes]]:
    for start, end in itertools.pairwise(ends):
        file.seek(start)
        yield _decode_records(cramjam.lz4.decompress_block(file.read(end - start)))


def _merged(runs: list[Iterator[list[bytes]]]) -> Iterator[list[bytes]]:
    """Merges whole batches with the built-in sort, which is several times quicker than a heap of records."""
    reached = [(b"", number) for number in range(len(runs))]  # a heap of each run's last record so far
    pool: list[bytes] = []
    while reached:
        for _ in range(len(reached)):
            _, number = heapq.heappop(reached)
            if batch := next(runs[number], None):
                pool += batch
                heapq.heappush(reached, (batch[-1], number))
        pool.sort()
        settled = bisect.bisect_left(pool, min(reached)[0]) if reached else len(pool)
        yield pool[:settled]
        del pool[:settled]
