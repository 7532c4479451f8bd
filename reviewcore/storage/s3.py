"""A folder in an S3 bucket: the objects under one prefix."""

import os
import shutil
import tempfile
import threading
from collections import OrderedDict
from collections.abc import Callable
from contextlib import suppress
from errno import ENOENT
from typing import IO, Any, Self

from reviewcore.errors import Unavailable
from reviewcore.settings.s3 import SCHEME, S3Settings
from reviewcore.storage import Conflict, Entry, Expected, Folder, Lock
from reviewcore.storage.bucket import Bucket
from reviewcore.storage.lease import Lease

# A file up to this size is fetched whole when its end is asked for, as it will probably be opened next.
SMALL_BYTES = 256 * 1024


class S3Folder(Folder):
    location: str
    is_remote = True

    def __init__(self, bucket: Bucket, prefix: str, fence: Lease | None = None) -> None:
        self._bucket, self._prefix, self._fence = bucket, prefix, fence
        self.location = f"{SCHEME}{bucket.name}/{prefix}".rstrip("/")
        self._cache = _Cache(bucket.settings.cache_gigabytes * 2**30)

    @classmethod
    def at(cls, url: str, settings: S3Settings) -> Self:
        bucket, _, prefix = url.removeprefix(SCHEME).partition("/")
        return cls(Bucket(bucket, settings), prefix and f"{prefix}/")

    def __truediv__(self, name: str) -> "S3Folder":
        return S3Folder(self._bucket, f"{self._prefix}{name}/", self._fence)

    @property
    def parent(self) -> "S3Folder":
        return S3Folder(self._bucket, "".join(self._prefix[:-1].rpartition("/")[:2]))

    def exists(self) -> bool:
        return any(page.get("Contents") for page in self._bucket.pages(self._prefix, MaxKeys=8))

    def make(self, private: bool = False) -> None:
        """A prefix needs no making."""

    def files(self) -> dict[str, Entry]:
        found = self._objects(Delimiter="/")
        self._cache.keep_only(found)  # what an erasure has replaced must not linger here
        return found

    def folders(self) -> list[Folder]:
        pages = self._bucket.pages(self._prefix, Delimiter="/")
        prefixes = [each["Prefix"] for page in pages for each in page.get("CommonPrefixes", ())]
        return [S3Folder(self._bucket, prefix, self._fence) for prefix in prefixes]

    def entry(self, name: str) -> Entry | None:
        with suppress(FileNotFoundError):
            return _entry(self._bucket.call("head_object", Key=self._prefix + name))
        return None

    def read(self, name: str) -> tuple[bytes, Entry]:
        answer = self._bucket.call("get_object", Key=self._prefix + name)
        with self._bucket.failing_clearly(name):
            return answer["Body"].read(), _entry(answer)

    def open(self, name: str, entry: Entry) -> IO[bytes]:
        if cached := self._cache.open(name, entry):
            return cached
        body = self._body(name, entry)
        with self._bucket.failing_clearly(name):
            return self._cache.add(name, entry, lambda file: shutil.copyfileobj(body, file))

    def tail(self, name: str, entry: Entry, count: int) -> bytes:
        start = max(0, entry.size - count)
        if file := self.open(name, entry) if entry.size <= SMALL_BYTES else self._cache.open(name, entry):
            with file:
                return os.pread(file.fileno(), count, start)
        with self._bucket.failing_clearly(name):
            return bytes(self._body(name, entry, Range=f"bytes={start}-").read())

    def write(
        self, name: str, content: bytes, expected: Entry | Expected = Expected.ANYTHING, durable: bool = True
    ) -> Entry:
        condition = {"IfNoneMatch": "*"} if expected is Expected.NOTHING else {}
        if isinstance(expected, Entry):
            condition = {"IfMatch": expected.version}
        try:
            answer = self._change("put_object", name, Body=content, **condition)
        except FileNotFoundError:
            raise Conflict(f"another process has deleted {self}/{name}") from None
        if self._fence:
            self._fence.confirm()
        return Entry(len(content), answer["ETag"])

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._change("delete_object", name)

    def remove(self) -> None:
        for name in reversed(self._objects()):
            self.delete(name)

    def lock(self, name: str) -> Lock:
        return Lease(
            S3Folder(self._bucket, self._prefix), f"{name}.lock", self._bucket.settings.lease_seconds
        )

    def fenced_by(self, lock: Lock) -> "S3Folder":
        assert isinstance(lock, Lease)
        return S3Folder(self._bucket, self._prefix, lock)

    def _change(self, operation: str, name: str, **arguments: Any) -> Any:
        if self._fence:
            self._fence.check()
        self._cache.drop(name)
        return self._bucket.call(operation, Key=self._prefix + name, **arguments)

    def _objects(self, **arguments: str) -> dict[str, Entry]:
        found = [
            each
            for page in self._bucket.pages(self._prefix, **arguments)
            for each in page.get("Contents", ())
        ]
        return {
            each["Key"].removeprefix(self._prefix): Entry(each["Size"], each["ETag"])
            for each in sorted(found, key=lambda each: each["Key"])
            if not each["Key"].endswith("/")  # a folder that someone made in a console
        }

    def _body(self, name: str, entry: Entry, **arguments: str) -> Any:
        try:
            return self._bucket.call(
                "get_object", Key=self._prefix + name, IfMatch=entry.version, **arguments
            )["Body"]
        except Conflict:
            raise FileNotFoundError(ENOENT, "it has been replaced", f"{self}/{name}") from None


class _Cache:
    """The files that were opened last. They have no names, so none outlives its process."""

    def __init__(self, most_bytes: float) -> None:
        self._most_bytes, self._lock = most_bytes, threading.Lock()
        self._files: OrderedDict[str, tuple[Entry, IO[bytes]]] = OrderedDict()

    def open(self, name: str, entry: Entry) -> IO[bytes] | None:
        with self._lock:
            if name not in self._files or self._files[name][0] != entry:
                return None
            self._files.move_to_end(name)
            return _duplicate(self._files[name][1])

    def add(self, name: str, entry: Entry, fill: Callable[[IO[bytes]], None]) -> IO[bytes]:
        try:
            with tempfile.TemporaryFile() as file:
                fill(file)
                file.seek(0)
                kept, opened = _duplicate(file), _duplicate(file)
        except OSError as error:
            raise Unavailable(f"cannot write a temporary file in {tempfile.gettempdir()}: {error}") from None
        with self._lock:
            self._close(name)
            self._files[name] = entry, kept
            while sum(each.size for each, _ in self._files.values()) > self._most_bytes:
                self._close(next(iter(self._files)))
        return opened

    def keep_only(self, listed: dict[str, Entry]) -> None:
        with self._lock:
            for name in [name for name, (entry, _) in self._files.items() if listed.get(name) != entry]:
                self._close(name)

    def drop(self, name: str) -> None:
        with self._lock:
            self._close(name)

    def __del__(self) -> None:
        self.keep_only({})

    def _close(self, name: str) -> None:
        if name in self._files:
            self._files.pop(name)[1].close()


def _duplicate(file: IO[bytes]) -> IO[bytes]:
    return os.fdopen(os.dup(file.fileno()), "rb")


def _entry(answer: dict[str, Any]) -> Entry:
    return Entry(answer["ContentLength"], answer["ETag"])
