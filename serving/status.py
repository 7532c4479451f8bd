"""One reading of how the whole service is doing, from which the metrics and the dashboard are made."""

import time

from msgspec import Struct

from reviewcore.formats.analysed import Loss, LossCause
from reviewcore.formats.facts import Records
from reviewcore.monitoring import accuracy, progress
from reviewcore.monitoring.accuracy import Errors, Traffic
from reviewcore.monitoring.progress import Beat
from reviewcore.monitoring.reading import ReadingReport
from reviewcore.monitoring.training import ModelReport, TrainerReport
from reviewcore.state.head import Alarm, Head, TowerStatus
from reviewcore.store import Store

# The roles without which a review never shows in the answers.
NEEDED_ROLES = ("analyser", "learner", "writer")
LOSS_SHOWN_SECONDS = 86_400  # among the problems


class Point(Struct):
    reviews: int  # scored so far
    time: float  # of the latest
    alarms: int
    mae: dict[str, float]  # by model, over the short window that ends here


class Accuracy(Struct):
    windows: dict[str, dict[str, Errors]]  # by window, then model
    history: list[Point]


class Status(Struct):
    time: float
    reviews: int
    users: int
    items: int
    events: int  # accepted from producers since the start of the state
    sequence: int  # of the archive's last row; re-analyses and admins' decisions have one too
    backfilled: int
    rejected: dict[str, int]  # by field
    drift_alarms: int
    alarms: list[Alarm]  # the latest few, oldest first
    accuracy: dict[Traffic, Accuracy]
    model_version: str
    text_version: int  # the one that this server uses
    towers: list[TowerStatus]
    training: dict[str, ModelReport]
    reading: ReadingReport
    workers: list[Beat]
    visible_bounds: tuple[float, ...]  # the seconds up to which each of a worker's `visible_counts` goes
    stalled: list[str]  # roles
    problems: list[str]
    lost: dict[LossCause, int]  # messages that Kafka acknowledged and no longer had
    losses: list[Loss]  # the latest few
    # Both are None while the log is down.
    lag: dict[str, int] | None = None
    pending: int | None = None


def read_status(store: Store, text_version: int, with_history: bool) -> Status:
    head, beats = Head.read(store), progress.heartbeats(store)
    losses, errors = head.checkpoint.losses, {}
    for traffic in accuracy.TRAFFIC:
        blocks = accuracy.read_blocks(store, traffic)
        windows = {name: accuracy.errors_of(accuracy.window(blocks, name)) for name in accuracy.WINDOW_BLOCKS}
        errors[traffic] = Accuracy(windows, _history(blocks) if with_history else [])
    return Status(
        time.time(),
        head.reviews,
        head.users,
        head.items,
        head.events,
        head.checkpoint.sequence,
        head.backfilled,
        head.checkpoint.rejected,
        head.drift_alarms,
        head.alarms,
        errors,
        head.model_version,
        text_version,
        head.towers,
        TrainerReport.read(store).models,
        ReadingReport.read(store),
        beats,
        progress.VISIBLE_BUCKETS,
        stalled_roles(beats),
        _problems(beats) + [str(loss) for loss in losses if time.time() - loss.time < LOSS_SHOWN_SECONDS],
        head.checkpoint.lost,
        losses,
    )


def stalled_roles(beats: list[Beat]) -> list[str]:
    """Those whose workers have reported, and make no progress."""
    working = {beat.role for beat in at_work(beats) if beat.healthy}
    return sorted({beat.role for beat in beats} - working)


def at_work(beats: list[Beat]) -> list[Beat]:
    """Without the standbys, whose idling says nothing of the worker that holds the partitions."""
    held = {beat.role for beat in beats if not beat.standby}
    return [beat for beat in beats if not (beat.standby and beat.role in held)]


def _problems(beats: list[Beat]) -> list[str]:
    problems, stalled = [], stalled_roles(beats)
    for role in NEEDED_ROLES:
        causes = [beat.problem for beat in at_work(beats) if beat.role == role]
        if not causes:
            problems.append(f"no {role} is running")
        elif all(causes):
            problems.append(f"the {role} waits: {causes[0]}")
        elif role in stalled:
            problems.append(f"the {role} makes no progress")
    return problems


def _history(blocks: Records) -> list[Point]:
    points = []
    for end, (number, moment, alarms) in enumerate(blocks[["number", "time", "alarms"]].tolist(), 1):
        errors = accuracy.errors_of(accuracy.window(blocks[:end], "short"))
        scored = number * accuracy.BLOCK_REVIEWS + int(blocks["count"][end - 1, 0])
        points.append(
            Point(scored, moment, alarms, {model: round(each.mae, 4) for model, each in errors.items()})
        )
    return points
