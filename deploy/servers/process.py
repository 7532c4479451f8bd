"""A server's process, and a group of them: ports, starting, finding and stopping."""

import fcntl
import itertools
import json
import os
import random
import signal
import socket
import subprocess
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from deploy.servers.programs import ServiceError, last_words

HOST = "127.0.0.1"
START_SECONDS = 120
STOP_SECONDS = 30


class Certificate(NamedTuple):
    """PEM files: a certificate for 127.0.0.1 that is its own authority, and its PKCS #8 key."""

    cert: Path
    key: Path


def is_free(port: int) -> bool:
    with suppress(OSError), socket.create_server((HOST, port)):
        return True
    return False


# Below the range that outgoing connections draw from, so that none takes a stopped server's port.
PORTS = itertools.cycle(random.SystemRandom().sample(range(15000, 32000), 17000))


def free_port() -> int:
    return next(filter(is_free, PORTS))


def running(folder: Path) -> tuple[int, str] | None:
    """The process id and address of the server in this folder, if it is alive.

    A server inherits a lock on its pid file and holds it until it ends, so an id that has since
    passed to another process is never taken for ours.
    """
    with suppress(FileNotFoundError), (folder / "pid").open() as record:
        try:
            fcntl.flock(record, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            with suppress(ValueError):  # still empty while the server is being launched
                pid, address = record.read().split()
                return int(pid), address
    return None


def wait_for_end(folder: Path) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while running(folder) and time.monotonic() < deadline:
        time.sleep(0.02)


def wait_for(condition: Callable[[], bool], failure: str = "the servers did not find each other") -> None:
    deadline = time.monotonic() + START_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise ServiceError(failure)
        time.sleep(0.1)


def end(folder: Path) -> None:
    """Stops a server that another process started."""
    for number in (signal.SIGTERM, signal.SIGKILL):
        if server := running(folder):
            with suppress(ProcessLookupError):
                os.kill(server[0], number)
        wait_for_end(folder)


class Server(ABC):
    """One process, with its data and `server.log` in `folder`. It restarts on the same port and data."""

    ready: str  # what it logs once it answers

    def __init__(self, folder: Path, port: int | None = None) -> None:
        self.folder = Path(folder).resolve()
        self.log = self.folder / "server.log"
        self.port = port or free_port()
        self.address = f"{HOST}:{self.port}"
        self.process: subprocess.Popen[bytes] | None = None

    @abstractmethod
    def prepare(self) -> list[str]:
        """Writes the configuration, and gives the command to run."""

    def start(self, detach: bool = False) -> Self:
        """Returns once the server answers. A detached one outlives the terminal."""
        name = type(self).__name__
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with (self.folder / "pid").open("a") as record, self.log.open("ab") as log:
            try:
                fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise ServiceError(f"{name} is already running in {self.folder}") from None
            record.truncate(0)
            if not is_free(self.port):
                raise ServiceError(f"{name} cannot start: port {self.port} is taken")
            logged = log.tell()
            self.process = subprocess.Popen(
                self.prepare(),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[record.fileno()],
                start_new_session=detach,
            )
            record.write(f"{self.process.pid} {self.address}\n")

        deadline = time.monotonic() + START_SECONDS
        try:
            while self.ready not in (output := self.log.read_bytes()[logged:].decode(errors="replace")):
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise ServiceError(f"{name} did not start: {last_words(output)} (see {self.log})")
                time.sleep(0.02)
        except BaseException:
            self.kill()
            raise
        return self

    def stop(self) -> None:
        if self.process:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(STOP_SECONDS)
        self.kill()

    def kill(self) -> None:
        if self.process:
            self.process.kill()
            self.process.wait()
            self.process = None
            wait_for_end(self.folder)  # a child that Redis forked to rewrite its log may linger

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.stop()


class Group(ABC):
    """Several servers that work as one, each in a folder of its own inside `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.detach = Path(folder).resolve(), False

    @property
    @abstractmethod
    def servers(self) -> Sequence[Server]: ...

    @abstractmethod
    def form(self) -> None:
        """Starts the servers, and waits until they could fail over."""

    def start(self, detach: bool = False) -> Self:
        self.detach = detach
        try:
            self.form()
        except BaseException:
            self.kill()
            raise
        return self

    def kill(self) -> None:
        for server in self.servers:
            server.kill()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.kill()


def lasting_ports(folder: Path, count: int, first: int | None = None) -> list[int]:
    """The same at every start in this folder, since a group's members store each other's addresses."""
    path = folder / "ports.json"
    if not path.exists():
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.write_text(json.dumps([first or free_port(), *(free_port() for _ in range(count - 1))]))
    ports: list[int] = json.loads(path.read_text())
    if len(ports) != count:
        raise ServiceError(f"{folder} holds a group of another size: give another folder")
    return ports


def quoted(text: object) -> str:
    return json.dumps(str(text), ensure_ascii=False)
