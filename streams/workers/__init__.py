"""The pipeline's workers. Each is plain code with a `step`, the same in the embedded mode and on Kafka."""

import threading
from typing import Protocol

import structlog

from reviewcore.errors import NewerFormat, Unavailable
from reviewcore.monitoring.progress import Heartbeat

# The longest that a step waits for work, and so how often an idle worker makes its checks.
IDLE_SECONDS = 0.5
RETRY_SECONDS = 0.5

_log = structlog.get_logger(__name__)


class Worker(Protocol):
    @property
    def standby(self) -> bool:
        """Whether another worker has the work."""

    @property
    def ready(self) -> bool:
        """Whether it has finished starting: joined its group, recovered the state, registered with Feast."""

    def step(self) -> int:
        """Does what has arrived, or else waits a moment for it. Gives the number of events handled."""


def keep_working(worker: Worker, heartbeat: Heartbeat, stop: threading.Event) -> None:
    """Outlasts a log, store or disk that is down or full, and a later release's data. The rest is raised."""
    role = heartbeat.latest.role
    while not stop.is_set():
        try:
            events = worker.step()
        except (Unavailable, NewerFormat) as error:
            if str(error) != heartbeat.latest.problem:
                _log.warning("cannot work; will keep trying", role=role, cause=str(error))
            heartbeat.beat(problem=str(error))
            stop.wait(RETRY_SECONDS)
        else:
            if heartbeat.latest.problem:
                _log.info("working again", role=role)
            heartbeat.beat(events, standby=worker.standby, ready=worker.ready)
