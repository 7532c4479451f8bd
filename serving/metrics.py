"""The service's state as Prometheus metrics. Every server reports the same values: take their `max`."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, get_args

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector

from reviewcore.formats.analysed import LossCause
from reviewcore.monitoring.progress import VISIBLE_BUCKETS
from serving.http.tally import Tally, buckets
from serving.insights import Counts
from serving.status import Status, at_work

# Present from the start, because a rate misses the first count of a new series.
REJECT_FIELDS = (
    "event",
    "type",
    "user",
    "item",
    "rating",
    "title",
    "text",
    "time",
    "categories",
    "available",
    "parent",
    "attributes",
    "request",
    "value",
    "visitor",
)
# One value, or one for each label or tuple of labels.
Samples = Mapping[Any, float] | float


@dataclass
class Scrape(Collector):
    tally: Tally
    status: Status | None  # None while the store is down
    counts: Counts | None = None
    insights_up: bool = True
    storage_up: bool | None = None  # None without an object store
    outcomes: Sequence[Metric] = ()

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        yield from self.tally.collect()
        yield from self.outcomes
        status = self.status
        up = {"store": 0} if status is None else {"store": 1, "log": status.lag is not None}
        if self.storage_up is not None:
            up["storage"] = self.storage_up
        yield family("backend_up", "Whether the server reaches it.", up, "backend")
        if status is not None:
            for part in (_flow, _accuracy, _workers, _models):
                yield from part(status)
            yield family("insights_up", "Whether this server can index the archive.", self.insights_up)
            if counts := self.counts:
                yield family("issues", "Items and aspects whose complaints are rising.", counts.issues)
                yield family("open_bursts", "Suspicious bursts that await a verdict.", counts.open_bursts)


def _flow(status: Status) -> Iterator[Metric]:
    yield family("reviews", "Reviews in the state.", status.reviews)
    yield family("users", "Users in the state.", status.users)
    yield family("items", "Items in the state.", status.items)
    yield family("events_total", "Events of producers that the learner accepted.", status.events)
    rejected = dict.fromkeys(REJECT_FIELDS, 0) | status.rejected
    yield family("rejects_total", "Events in the log that were rejected.", rejected, "field")
    lost = dict.fromkeys(get_args(LossCause), 0) | status.lost
    yield family("lost_messages_total", "Messages that Kafka acknowledged and lost.", lost, "cause")
    if status.lag is not None and status.pending is not None:
        yield family(
            "lag", "Events that wait in a topic, by estimate, or in the outbox.", status.lag, "stage"
        )
        yield family("pending", "0 once all that was accepted is learned and in Feast.", status.pending)


def _accuracy(status: Status) -> Iterator[Metric]:
    errors = {
        (model, window, traffic): each
        for traffic, accuracy in status.accuracy.items()
        for window, models in accuracy.windows.items()
        for model, each in models.items()
    }
    for name, meaning, field in (
        ("mae", "Mean absolute error of predictions made before learning.", "mae"),
        ("rmse", "Root mean squared error of predictions made before learning.", "rmse"),
        ("window_reviews", "Reviews behind those errors.", "reviews"),
    ):
        values = {labels: getattr(each, field) for labels, each in errors.items()}
        yield family(name, meaning, values, "model", "window", "traffic")
    yield family("backfilled_total", "Rated reviews sent long after their time.", status.backfilled)
    yield family("drift_alarms_total", "Rises in the error on live traffic.", status.drift_alarms)


def _workers(status: Status) -> Iterator[Metric]:
    roles = {
        beat.role: [each for each in status.workers if each.role == beat.role] for beat in status.workers
    }
    silent = {role: status.time - max(beat.time for beat in beats) for role, beats in roles.items()}
    yield family("heartbeat_age_seconds", "Since any worker of the role reported.", silent, "role")
    stuck = {
        role: status.time - max(beat.progressed for beat in at_work(beats)) for role, beats in roles.items()
    }
    yield family(
        "progress_age_seconds", "Since the role did work, or found that there was none.", stuck, "role"
    )
    healthy = {role: sum(beat.healthy for beat in beats) for role, beats in roles.items()}
    yield family("workers", "Workers that make progress or stand by.", healthy, "role")

    visible = HistogramMetricFamily(
        "reviewstream_event_to_visible_seconds",
        "From the log's acknowledgement of an event to the learner's commit.",
        labels=["worker"],
    )
    for beat in roles.get("learner", ()):
        visible.add_metric(
            [beat.instance], buckets(VISIBLE_BUCKETS, beat.visible_counts), beat.visible_seconds
        )
    yield visible


def _models(status: Status) -> Iterator[Metric]:
    reports = status.training
    trained = {name: report for name, report in reports.items() if report.version}
    for name, meaning, values in (
        ("model_version", "The newest trained version.", {m: r.version for m, r in reports.items()}),
        (
            "model_age_seconds",
            "Since it was trained.",
            {m: status.time - r.trained_at for m, r in trained.items()},
        ),
        (
            "model_unseen_events",
            "Events accepted since the last that it was trained on.",
            {m: max(0, status.sequence - r.trained_through) for m, r in trained.items()},
        ),
        ("training_runs_total", "Trainings.", {m: r.runs for m, r in reports.items()}),
        ("training_failures_total", "Trainings that failed.", {m: r.failures for m, r in reports.items()}),
        (
            "training_last_failed",
            "Whether the last one failed.",
            {m: r.last_failed for m, r in reports.items()},
        ),
        ("training_running", "Whether one is running.", {m: r.running for m, r in reports.items()}),
    ):
        yield family(name, meaning, values, "model")
    yield family("text_version", "The text model that this server uses.", status.text_version)
    reading = status.reading
    backlogs = {"careful": reading.careful_backlog, "compiled": reading.compiled_backlog}
    yield family("reading_backlog", "Reviews that a reader has yet to read again.", backlogs, "reader")
    yield family("careful_reader_failing", "Whether its models cannot be had.", reading.problem is not None)
    in_use = {(t.kind, t.state): t.version for t in status.towers if t.state in ("active", "shadow")}
    yield family("tower_version", "The version that serves, or is on trial.", in_use, "model", "state")


def family(name: str, meaning: str, samples: Samples, *labels: str) -> Metric:
    kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
    found = kind(f"reviewstream_{name}", meaning, labels=labels)
    for key, value in samples.items() if isinstance(samples, Mapping) else [((), samples)]:
        found.add_metric([key] if isinstance(key, str) else key, value)
    return found
