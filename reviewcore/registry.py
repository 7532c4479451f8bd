"""Versioned models in a folder that every role can reach: one safetensors file a version."""

import hashlib
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
import safetensors
import safetensors.numpy
from filelock import FileLock
from numpy.typing import NDArray

from reviewcore.errors import ReviewstreamError, check_format
from reviewcore.system.files import written_whole

FORMAT = 1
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
    def __init__(self, data_dir: Path) -> None:
        self.folder = data_dir / "models"

    def versions(self, kind: str) -> list[int]:
        """Oldest first."""
        return sorted(int(path.stem) for path in (self.folder / kind).glob("[0-9]*.safetensors"))

    def publish(self, kind: str, tensors: Tensors, details: dict[str, Any]) -> int:
        """Stores the next version, whole or not at all, and gives its number."""
        tensors = {name: np.array(tensor, order="C", copy=None) for name, tensor in tensors.items()}
        _check_finite(f"the new {kind} model", tensors)
        (self.folder / kind).mkdir(parents=True, exist_ok=True)
        with FileLock(self.folder / kind / "lock"):
            version = max(self.versions(kind), default=0) + 1
            manifest = Manifest(kind, version, time.time(), _checksum(tensors), details)
            header = {"format": str(FORMAT), "manifest": msgspec.json.encode(manifest).decode()}
            with written_whole(self._path(kind, version)) as draft:
                draft.write_bytes(safetensors.numpy.save(tensors, header))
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
                self._path(kind, version).unlink(missing_ok=True)

    def _path(self, kind: str, version: int) -> Path:
        return self.folder / kind / f"{version:06d}.safetensors"

    def _read(self, kind: str, version: int, with_tensors: bool) -> tuple[Manifest, Tensors]:
        try:
            with safetensors.safe_open(self._path(kind, version), "numpy") as file:
                header = file.metadata() or {}
                check_format(f"{kind} model {version}", int(header["format"]), FORMAT)
                names = file.keys() if with_tensors else []
                tensors = {name: file.get_tensor(name) for name in names}
            return msgspec.json.decode(header["manifest"], type=Manifest), tensors
        except (OSError, KeyError, ValueError, safetensors.SafetensorError) as error:
            raise DamagedModel(f"{kind} model {version} cannot be read: {error}") from None


def _check_finite(what: str, tensors: Tensors) -> None:
    if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
        raise DamagedModel(f"{what} holds NaN or infinite weights")


def _checksum(tensors: Tensors) -> str:
    digest = hashlib.sha256()
    for name in sorted(tensors):
        digest.update(name.encode())
        digest.update(tensors[name].tobytes())
    return digest.hexdigest()
