"""Puts events in replay order within a fixed memory: sorted runs spill to disk and are merged."""

import heapq
import itertools
import struct
import tempfile
import weakref
from collections.abc import Iterator
from operator import itemgetter
from typing import IO

import mmh3
import msgspec

from reviewcore.contract.events import Event

RUN_BYTES = 256 * 2**20
BATCH_EVENTS = 4000
_SPILLED_BATCH = 512
_BYTES_OVERHEAD = 50
# Big-endian, so that records in byte order are in the order of (time, tie-break, content).
_KEY = struct.Struct(">dI")
_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Event).decode


def tie_break(user: str, item: str) -> int:
    """MurmurHash3. A linear hash such as CRC-32 would put same-time items in an order that all users share.

    >>> tie_break("u1", "B2")
    1917355959
    """
    return mmh3.hash(f"{user}\t{item}", signed=False)


class Sorter:
    def __init__(self) -> None:
        self._run: list[bytes] = []
        self._run_bytes = 0
        self._spilled: list[IO[bytes]] = []

    def add(self, event: Event, time: float, place: int | None = None) -> None:
        """Among events of one time, `place` overrides the order that their ids give."""
        if place is None:
            place = tie_break(getattr(event, "user", ""), getattr(event, "item", ""))
        record = _KEY.pack(time, place) + _encode(event)
        self._run.append(record)
        self._run_bytes += len(record) + _BYTES_OVERHEAD
        if self._run_bytes > RUN_BYTES:
            self._spill()

    def batches(self) -> Iterator[list[Event]]:
        """Leaves out exact repeats."""
        self._run.sort()
        merged = heapq.merge(self._run, *map(_unspilled, self._spilled))
        distinct = map(itemgetter(0), itertools.groupby(merged))
        events = map(_decode, map(itemgetter(slice(_KEY.size, None)), distinct))
        while batch := list(itertools.islice(events, BATCH_EVENTS)):
            yield batch

    def _spill(self) -> None:
        import pyarrow as pa

        file = tempfile.TemporaryFile()  # noqa: SIM115 (it has no name, so not even a kill leaves it behind)
        weakref.finalize(self, file.close)
        self._run.sort()
        schema = pa.schema({"record": pa.binary()})
        with pa.ipc.new_file(file, schema, options=pa.ipc.IpcWriteOptions(compression="lz4")) as writer:
            for start in range(0, len(self._run), _SPILLED_BATCH):
                writer.write_batch(pa.record_batch([self._run[start : start + _SPILLED_BATCH]], schema))
        self._spilled.append(file)
        self._run, self._run_bytes = [], 0


def _unspilled(file: IO[bytes]) -> Iterator[bytes]:
    import pyarrow as pa

    reader = pa.ipc.open_file(file)
    for number in range(reader.num_record_batches):
        yield from reader.get_batch(number).column(0).to_pylist()
