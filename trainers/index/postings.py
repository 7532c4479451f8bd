"""The index as it is stored.

Items are numbered from 0 in the order in which they became known. Each name, such as `price`, has a key in
the store, with one cell for each block of items that has the name: their codes in ascending order, and then
each one's offset in the block. A directory holds the blocks' checksums, so that a reader sees which changed.
"""

import zlib
from collections import defaultdict
from collections.abc import Mapping

import msgspec
import numpy as np
from numpy.typing import NDArray

from reviewcore.formats.facts import id_key
from reviewcore.state.keys import LIST_PREFIX, Cell
from reviewcore.state.state import State

BLOCK_ITEMS = 1024
Codes = NDArray[np.int64]
Offsets = NDArray[np.uint16]
Terms = Mapping[str, set[int]]  # an item's codes, by name
_CODE, _OFFSET = np.dtype("<i8"), np.dtype("<u2")
_decode_directory = msgspec.msgpack.Decoder(dict[int, int]).decode


def directory_cell(name: str) -> Cell:
    return LIST_PREFIX + id_key(f"index\t{name}").to_bytes(8, "little", signed=True), b"directory"


def block_cell(directory: Cell, block: int) -> Cell:
    return directory[0], b"%d" % block


def read_directory(stored: bytes | None) -> dict[int, int]:
    return _decode_directory(stored) if stored else {}


def read_block(stored: bytes) -> tuple[Codes, Offsets]:
    count = len(stored) // (_CODE.itemsize + _OFFSET.itemsize)
    return np.frombuffer(stored, _CODE, count), np.frombuffer(stored, _OFFSET, count, count * _CODE.itemsize)


def checksum(stored: bytes) -> int:
    return zlib.crc32(stored)


class IndexWriter:
    """Gathers a batch's changes, so that each block is rewritten once."""

    def __init__(self) -> None:
        self._changes: dict[tuple[str, int], dict[int, set[int]]] = defaultdict(dict)

    def change(self, number: int, old: Terms, new: Terms) -> None:
        block, offset = divmod(number, BLOCK_ITEMS)
        for name in old.keys() | new.keys():
            if old.get(name) != new.get(name):
                self._changes[name, block][offset] = new.get(name, set())

    def write(self, state: State) -> None:
        homes = {name: directory_cell(name) for name in {name for name, _ in self._changes}}
        cells = [block_cell(homes[name], block) for name, block in self._changes]
        stored = state.read([*cells, *homes.values()])
        directories = dict(zip(homes, map(read_directory, stored[len(cells) :]), strict=True))
        for ((name, block), changes), cell, old in zip(self._changes.items(), cells, stored, strict=False):
            new = state.uncommitted[cell] = _rewritten(old or b"", changes)
            directories[name][block] = checksum(new)
            if not new:
                del directories[name][block]
        for name, blocks in directories.items():
            packed = msgspec.msgpack.encode(dict(sorted(blocks.items())))
            state.uncommitted[homes[name]] = packed if blocks else b""


def _rewritten(stored: bytes, changes: Mapping[int, set[int]]) -> bytes:
    codes, offsets = read_block(stored)
    stays = np.ones(BLOCK_ITEMS, np.bool_)
    stays[list(changes)] = False
    new_codes = np.array([code for each in changes.values() for code in each], _CODE)
    new_offsets = np.array([offset for offset, each in changes.items() for _ in each], _OFFSET)
    kept = stays[offsets]
    codes, offsets = np.concatenate([codes[kept], new_codes]), np.concatenate([offsets[kept], new_offsets])
    order = np.lexsort((offsets, codes))
    return codes[order].tobytes() + offsets[order].tobytes()
