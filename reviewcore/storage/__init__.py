"""The interface of a folder of whole files, which is on a disk or in an object store's bucket."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import IO, NamedTuple, Protocol

from reviewcore.errors import Unavailable


class Conflict(Unavailable):
    """A file is not as this process last saw it, so nothing was written."""


class LockLost(Unavailable):
    """Another process has taken the lock over. All that was remembered under it may be out of date."""


class Entry(NamedTuple):
    size: int
    version: str  # changes with the content


class Expected(Enum):
    """What a write may replace, where it is not one known version."""

    ANYTHING = "anything"
    NOTHING = "nothing"


class Lock(Protocol):
    def acquire(self) -> bool:
        """Never waits. A holder may call it again."""

    def acquire_unless_in_use(self) -> bool:
        """Waits as long as it takes to tell a live holder from a dead one."""

    def check(self) -> None:
        """Quick. For a holder, it raises LockLost, or Unavailable while that cannot be told."""

    def release(self) -> None: ...


class Folder(ABC):
    """Safe to use from several threads. A file that is not there raises FileNotFoundError."""

    location: Path | str  # the path, or the URL
    # If so, calls go over the network, and a lock can be taken from a holder that is only paused.
    is_remote: bool

    def __str__(self) -> str:
        return str(self.location)

    @property
    def name(self) -> str:
        return str(self).rpartition("/")[2]

    @abstractmethod
    def __truediv__(self, name: str) -> "Folder": ...

    @property
    @abstractmethod
    def parent(self) -> "Folder": ...

    @abstractmethod
    def exists(self) -> bool: ...

    @abstractmethod
    def make(self, private: bool = False) -> None:
        """Call it before the first write."""

    @abstractmethod
    def files(self) -> dict[str, Entry]:
        """Sorted by name. A file that changes meanwhile may be left out."""

    @abstractmethod
    def folders(self) -> list["Folder"]: ...

    @abstractmethod
    def entry(self, name: str) -> Entry | None: ...

    @abstractmethod
    def read(self, name: str) -> tuple[bytes, Entry]: ...

    @abstractmethod
    def open(self, name: str, entry: Entry) -> IO[bytes]:
        """That version, which stays readable after it is replaced. Read it by offset, or by mapping it."""

    @abstractmethod
    def tail(self, name: str, entry: Entry, count: int) -> bytes:
        """Up to that many bytes from the end of that version."""

    @abstractmethod
    def write(
        self, name: str, content: bytes, expected: Entry | Expected = Expected.ANYTHING, durable: bool = True
    ) -> Entry:
        """All of it or none. A bucket checks `expected`; on a disk the caller's lock makes that needless."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """If it is there."""

    @abstractmethod
    def remove(self) -> None:
        """With all that is in it. If that is cut short, the files that are left are the first by name."""

    @abstractmethod
    def lock(self, name: str) -> Lock: ...

    def fenced_by(self, lock: Lock) -> "Folder":
        """The same folder, in which a write only returns if the lock was still held when it had landed."""
        return self

    @contextmanager
    def taking_turns(self) -> Iterator[None]:
        """Makes `expected` hold on a disk too, among those who write within this block."""
        yield

    def copy_file(self, name: str, target: "Folder") -> None:
        target.write(name, self.read(name)[0])


def as_folder(place: Path | Folder) -> Folder:
    from reviewcore.storage.local import LocalFolder

    return place if isinstance(place, Folder) else LocalFolder(place)
