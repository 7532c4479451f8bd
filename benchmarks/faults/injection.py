"""The faults: which come when, and how each is done to a role or to a server."""

import random
import signal
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import psutil

from deploy.services import Server
from tests.support.service import Deployment, Process, is_alive, wait_until

ROLES = ("analyser", "learner", "writer", "trainer", "server")
REPLICAS = {f"second {role}": role for role in ROLES[:3]}
TARGETS = (*ROLES, *REPLICAS, "Kafka", "Redis")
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


class Replica:
    """A further worker, run alone, so that there are rebalances, takeovers and fencing."""

    def __init__(self, shop: Deployment, role: str) -> None:
        self._shop, self._role = shop, role
        self._worker = shop.start("run", role)

    def running(self) -> psutil.Process:
        """Starts it again if it has ended, as it also does by itself when it starts during an outage."""
        if self._worker.process.poll() is not None:
            self._worker = self._shop.start("run", self._role)
        return psutil.Process(self._worker.pid)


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


def inject(faults: list[Fault], owner: Process | Replica | Server) -> None:
    """Does one target's faults in turn. The owner of a role's first worker is `up`."""
    began = time.monotonic()
    for fault in faults:
        time.sleep(max(0.0, began + fault.delay - time.monotonic()))
        with suppress(psutil.NoSuchProcess):  # a role that starts while Redis is down may end by itself
            _inject(fault, owner)


def _inject(fault: Fault, owner: Process | Replica | Server) -> None:
    if isinstance(owner, Process):
        process = wait_until(lambda: _child(owner, fault.target), f"a {fault.target}")
    else:
        process = owner.running() if isinstance(owner, Replica) else psutil.Process(owner.process.pid)
    if fault.action == "pause":
        _pause(process, fault.seconds)
        return
    process.send_signal(signal.SIGKILL if fault.action == "kill" else signal.SIGTERM)
    wait_until(lambda: not is_alive(process), f"the {fault.target} to end")
    if isinstance(owner, Replica):
        wait_until(lambda: owner.running().pid != process.pid)
    elif isinstance(owner, Server):
        owner.kill()  # collects what has ended
        time.sleep(fault.seconds)
        owner.start()


def _child(service: Process, role: str) -> psutil.Process | None:
    with suppress(psutil.NoSuchProcess):
        child = service.child(role)
        if child.ppid() == service.pid and is_alive(child):
            return child
    return None


def _pause(process: psutil.Process, seconds: float) -> None:
    process.suspend()
    try:
        time.sleep(seconds)
    finally:
        process.resume()
