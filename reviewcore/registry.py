"""Versioned models in a folder that every role can reach: one safetensors file a version."""

import hashlib
import re
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from reviewcore.errors import ReviewstreamError, check_format
from reviewcore.storage import Expected, Folder, as_folder

FORMAT = 1
_FILE = re.compile(r"(\d+)\.safetensors")
_LENGTH_BYTES = 8  # of the header, which is JSON, at the start of the file
Tensors = dict[str, NDArray[Any]]


class DamagedModel(ReviewstreamError):
    """A version is missing, cut off, altered or holds numbers that are not finite."""


class Manifest(msgspec.Struct):
    kind: str
    version: int
    created: float
    checksum: str
    details: dict[str, Any]  # the model's own: data range, settings, metrics, vocabulary


class Registry:
    def __init__(self, data_dir: Path | Folder) -> None:
        self.folder = as_folder(data_dir) / "models"

    def versions(self, kind: str) -> list[int]:
        """Oldest first."""
        return sorted(int(found[1]) for found in map(_FILE.fullmatch, (self.folder / kind).files()) if found)

    def publish(self, kind: str, tensors: Tensors, details: dict[str, Any]) -> int:
        """Stores the next version, whole or not at all, and gives its number."""
        tensors = {name: np.array(tensor, order="C", copy=None) for name, tensor in tensors.items()}
        _check_finite(f"the new {kind} model", tensors)
        folder = self.folder / kind
        folder.make()
        with folder.taking_turns():
            version = max(self.versions(kind), default=0) + 1
            manifest = Manifest(kind, version, time.time(), _checksum(tensors), details)
            header = {"format": str(FORMAT), "manifest": msgspec.json.encode(manifest).decode()}
            folder.write(_name(version), safetensors.numpy.save(tensors, header), Expected.NOTHING)
        return version

    def manifest(self, kind: str, version: int) -> Manifest:
        return self._read(kind, version, with_tensors=False)[0]

    def load(self, kind: str, version: int) -> tuple[Manifest, Tensors]:
        manifest, tensors = self._read(kind, version, with_tensors=True)
        _check_finite(f"{kind} model {version}", tensors)
        if _checksum(tensors) != manifest.checksum:
            raise DamagedModel(f"{kind} model {version} does not match its checksum")
        return manifest, tensors

    def prune(self, kind: str, keep: int, in_use: Collection[int] = ()) -> None:
        for version in self.versions(kind)[:-keep]:
            if version not in in_use:
                (self.folder / kind).delete(_name(version))

    def copy_to(self, data_dir: Folder) -> None:
        for folder in self.folder.folders():
            copy = Registry(data_dir).folder / folder.name
            copy.make()
            for version in self.versions(folder.name):
                with suppress(FileNotFoundError):  # it has been pruned since
                    folder.copy_file(_name(version), copy)

    def _read(self, kind: str, version: int, with_tensors: bool) -> tuple[Manifest, Tensors]:
        try:
            content, _ = (self.folder / kind).read(_name(version))
            # safetensors gives the metadata of a file on a disk only.
            end = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES], "little")
            header = msgspec.json.decode(content[_LENGTH_BYTES:end], type=dict)["__metadata__"]
            check_format(f"{kind} model {version}", int(header["format"]), FORMAT)
            tensors = safetensors.numpy.load(content) if with_tensors else {}
            return msgspec.json.decode(header["manifest"], type=Manifest), tensors
        except (OSError, KeyError, ValueError, msgspec.DecodeError, safetensors.SafetensorError) as error:
            raise DamagedModel(f"{kind} model {version} cannot be read: {error}") from None


def _name(version: int) -> str:
    return f"{version:06d}.safetensors"


def _check_finite(what: str, tensors: Tensors) -> None:
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise DamagedModel(f"{what} holds NaN or infinite weights")


def _checksum(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
