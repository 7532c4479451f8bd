"""A folder on a disk. Its locks are the system's, which last exactly as long as their process."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from errno import ENOENT
from pathlib import Path
from typing import IO

import filelock

from reviewcore.storage import Entry, Expected, Folder, Lock
from reviewcore.system.files import written_whole


class LocalFolder(Folder):
    location: Path
    is_remote = False

    def __init__(self, path: Path) -> None:
        self.location = path.absolute()

    def __truediv__(self, name: str) -> "LocalFolder":
        return LocalFolder(self.location / name)

    @property
    def parent(self) -> "LocalFolder":
        return LocalFolder(self.location.resolve().parent)

    def exists(self) -> bool:
        return self.location.is_dir()

    def make(self, private: bool = False) -> None:
        self.location.mkdir(mode=0o700 if private else 0o777, parents=True, exist_ok=True)

    def files(self) -> dict[str, Entry]:
        found = {}
        for each in self._listing():
            with suppress(FileNotFoundError):
                if not each.is_dir():
                    found[each.name] = _entry(each.stat())
        return found

    def folders(self) -> list[Folder]:
        return [self / each.name for each in self._listing() if each.is_dir()]

    def entry(self, name: str) -> Entry | None:
        with suppress(FileNotFoundError):
            return _entry((self.location / name).stat())
        return None

    def read(self, name: str) -> tuple[bytes, Entry]:
        with (self.location / name).open("rb") as file:
            return file.read(), _entry(os.fstat(file.fileno()))

    def open(self, name: str, entry: Entry) -> IO[bytes]:
        file = (self.location / name).open("rb")
        if _entry(os.fstat(file.fileno())) != entry:
            file.close()
            raise FileNotFoundError(ENOENT, "it has been replaced", file.name)
        return file

    def tail(self, name: str, entry: Entry, count: int) -> bytes:
        with self.open(name, entry) as file:
            return os.pread(file.fileno(), count, max(0, entry.size - count))

    def write(
        self, name: str, content: bytes, expected: Entry | Expected = Expected.ANYTHING, durable: bool = True
    ) -> Entry:
        with written_whole(self.location / name, durable) as draft:
            draft.write_bytes(content)
            return _entry(draft.stat())

    def delete(self, name: str) -> None:
        (self.location / name).unlink(missing_ok=True)

    def remove(self) -> None:
        if self.exists():
            discarded = self.location.with_name(".discarded")
            shutil.rmtree(discarded, ignore_errors=True)
            shutil.rmtree(self.location.rename(discarded))

    def lock(self, name: str) -> Lock:
        return _FileLock(self.location / f"{name}.lock")

    @contextmanager
    def taking_turns(self) -> Iterator[None]:
        with filelock.FileLock(self.location / "lock"):
            yield

    def _listing(self) -> list[os.DirEntry[str]]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.location) as listing:
            return sorted(listing, key=lambda each: each.name)
        return []


class _FileLock:
    def __init__(self, path: Path) -> None:
        self._lock = filelock.FileLock(path, thread_local=False)

    def acquire(self) -> bool:
        with suppress(filelock.Timeout):
            if not self._lock.is_locked:
                self._lock.acquire(blocking=False)
        return self._lock.is_locked

    acquire_unless_in_use = acquire

    def check(self) -> None:
        """It cannot be taken from a live process."""

    def release(self) -> None:
        self._lock.release(force=True)


def _entry(status: os.stat_result) -> Entry:
    return Entry(status.st_size, f"{status.st_ino}:{status.st_mtime_ns}")
