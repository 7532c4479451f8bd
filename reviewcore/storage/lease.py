"""A lock in an object store: a small object that its holder keeps rewriting, each time on a condition.

Another process takes it once it has seen no change for the lease's length, by its own clock. So the clocks
of two machines are never compared.
"""

import secrets
import threading
import time
from contextlib import suppress

import msgspec
from msgspec import Struct

from reviewcore.errors import ReviewstreamError, Unavailable, check_format
from reviewcore.storage import Conflict, Entry, Expected, Folder, LockLost

FORMAT = 1
RENEWALS = 5  # within the lease's length
TRUSTED_SHARE = 2 / 3  # of that length, for which a holder goes on without asking
LOOK_SECONDS = 0.2


class _Record(Struct):
    format: int = FORMAT
    holder: str = ""  # empty once it is released
    nonce: str = ""  # gives each write a version of its own


class Lease:
    def __init__(self, folder: Folder, name: str, seconds: float) -> None:
        self._folder, self._name, self._seconds = folder, name, seconds
        self._holder = ""  # this process's token, from when it first holds the lease
        self._held: Entry | None = None
        self._trusted_until = 0.0
        self._failure: Unavailable | None = None  # of the last renewal
        self._ended, self._writing = threading.Event(), threading.Lock()
        self._seen: tuple[Entry, float] | None = None  # another holder's record, and since when

    def acquire(self) -> bool:
        if self._held:
            self.check()
            return True
        holder, entry = self._read()
        if holder and entry:
            if self._seen is None or self._seen[0] != entry:
                self._seen = entry, time.monotonic()
            if time.monotonic() - self._seen[1] < self._seconds:
                return False
        self._holder, self._failure = secrets.token_hex(16), None
        try:
            self._extend(entry or Expected.NOTHING)
        except Conflict:
            return False
        self._ended = threading.Event()
        threading.Thread(target=self._keep_renewing, args=[self._ended], name="lease", daemon=True).start()
        self._refuse_a_store_without_conditions()
        return True

    def acquire_unless_in_use(self) -> bool:
        first = None
        while not self.acquire():
            first = first or self._seen
            if self._seen != first:
                return False
            time.sleep(LOOK_SECONDS)
        return True

    def check(self) -> None:
        if not self._holder or (self._held and time.monotonic() < self._trusted_until):
            return
        if self._held and self._failure:
            raise Unavailable(str(self._failure))
        self._renew()

    def confirm(self) -> None:
        """Asks the store. If this returns, no other process has held the lease since it was acquired."""
        if self._holder and self._read()[0] != self._holder:
            raise self._lost()

    def release(self) -> None:
        self._ended.set()
        with self._writing, suppress(Unavailable):  # it then runs out
            held, self._held = self._held, None
            if held:
                self._write("", held)

    def _keep_renewing(self, ended: threading.Event) -> None:
        while not ended.wait(self._seconds / RENEWALS):
            try:
                self._renew()
                self._failure = None
            except Unavailable as failure:
                self._failure = failure

    def _renew(self) -> None:
        """However late, it succeeds if nobody has taken the lease."""
        with self._writing:
            if self._held is None:
                raise self._lost()
            try:
                self._extend(self._held)
            except Conflict:
                holder, entry = self._read()  # an earlier renewal may have landed without an answer
                if holder != self._holder or entry is None:
                    raise self._lost() from None
                self._extend(entry)

    def _extend(self, expected: Entry | Expected) -> None:
        began = time.monotonic()
        self._held = self._write(self._holder, expected)
        self._trusted_until = began + TRUSTED_SHARE * self._seconds

    def _lost(self) -> LockLost:
        self._ended.set()
        self._held = None
        return LockLost(f"another process has taken {self._folder}/{self._name} over")

    def _refuse_a_store_without_conditions(self) -> None:
        for wrong in (Expected.NOTHING, Entry(0, f'"{"0" * 32}"')):
            with suppress(Conflict):
                self._write(self._holder, wrong)
                self._lost()
                raise ReviewstreamError(
                    f"the store of {self._folder} ignores conditional writes (If-Match and If-None-Match), "
                    "without which two writers could damage the archive: upgrade it"
                )

    def _read(self) -> tuple[str, Entry | None]:
        try:
            content, entry = self._folder.read(self._name)
        except FileNotFoundError:
            return "", None
        # A data folder that was copied into the bucket has an empty file here.
        record = msgspec.json.decode(content or b"{}", type=_Record)
        check_format(f"{self._folder}/{self._name}", record.format, FORMAT)
        return record.holder, entry

    def _write(self, holder: str, expected: Entry | Expected) -> Entry:
        record = _Record(FORMAT, holder, secrets.token_hex(8))
        return self._folder.write(self._name, msgspec.json.encode(record), expected)
