"""The faults: which come when, and how each is done to a role or to a server."""

import random
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from deploy.services import Server
from tests.support.service import Process, wait_until

ROLES = ("analyser", "learner", "writer", "trainer", "server")
TARGETS = (*ROLES, "Kafka", "Redis")
ACTIONS = ("kill", "restart", "pause")
FEWEST_AT_ONCE, MOST_AT_ONCE = 2, 9
SPREAD_SECONDS = 2.0  # over which a round's faults begin
SESSION_SECONDS = 3
LONGEST_PAUSE_SECONDS = 1.7 * SESSION_SECONDS  # so that two in five cost a worker its partitions
LONGEST_DOWN_SECONDS = 1.0  # before a server is started again


class Fault(NamedTuple):
    """`restart` is a clean stop. `up` starts a role again, and this starts a server again."""

    action: str
    target: str
    delay: float
    seconds: float

    def __str__(self) -> str:
        return f"{self.action} {self.target}" + (f" {self.seconds:.1f} s" if self.action == "pause" else "")


def rounds(faults: int, seed: int) -> Iterator[list[Fault]]:
    """Faults of one round overlap, but for those of one target, which follow each other."""
    chance = random.Random(seed)

    def draw() -> Fault:
        action = chance.choice(ACTIONS)
        longest = LONGEST_PAUSE_SECONDS if action == "pause" else LONGEST_DOWN_SECONDS
        return Fault(
            action, chance.choice(TARGETS), chance.uniform(0, SPREAD_SECONDS), chance.uniform(0, longest)
        )

    while faults:
        count = min(chance.randint(FEWEST_AT_ONCE, MOST_AT_ONCE), faults)
        faults -= count
        yield sorted((draw() for _ in range(count)), key=lambda fault: fault.delay)


def inject(faults: list[Fault], service: Process, server: Server | None) -> None:
    """Does one target's faults in turn. `server` is None where the target is a role."""
    began = time.monotonic()
    for fault in faults:
        time.sleep(max(0.0, began + fault.delay - time.monotonic()))
        if server and server.process:
            process = psutil.Process(server.process.pid)
        else:
            process = wait_until(lambda role=fault.target: _child(service, role), f"a {fault.target}")
        with suppress(psutil.NoSuchProcess):  # a role that starts while Redis is down ends by itself
            if fault.action == "pause":
                _pause(process, fault.seconds)
            elif server:
                server.kill() if fault.action == "kill" else server.stop()
                time.sleep(fault.seconds)
                server.start()
            else:
                process.send_signal(signal.SIGKILL if fault.action == "kill" else signal.SIGTERM)
                wait_until(lambda process=process: not process.is_running(), f"the {fault.target} to end")


def _child(service: Process, role: str) -> psutil.Process | None:
    with suppress(psutil.NoSuchProcess):
        child = service.child(role)
        if child.ppid() == service.pid and child.status() != psutil.STATUS_ZOMBIE:
            return child
    return None


def _pause(process: psutil.Process, seconds: float) -> None:
    process.suspend()
    try:
        time.sleep(seconds)
    finally:
        process.resume()
