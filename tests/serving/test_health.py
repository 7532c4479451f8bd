"""What the workers' and the trainer's notes become."""

import subprocess
import time
from contextlib import closing

import msgspec
import pytest

from reviewcore.backends import open_store
from reviewcore.monitoring.progress import STALLED_SECONDS, Heartbeat
from reviewcore.monitoring.training import REPORT_NOTE, ModelReport, TrainerReport
from reviewcore.settings import Settings
from tests.support.api import scrape, server_alone


@pytest.fixture
def served(tmp_path):
    with server_alone(tmp_path) as http, closing(open_store(Settings(data_dir=tmp_path))) as store:
        yield http, store


def test_health_means_progress_and_a_standby_hides_no_stall(served, monkeypatch):
    http, store = served
    assert "no learner is running" in http.get("/v1/status").json()["problems"]
    for role in ("analyser", "writer"):
        Heartbeat(store, role).beat()
    learner = Heartbeat(store, "learner")
    learner.latest.progressed -= STALLED_SECONDS
    learner.beat(problem="the disk is full")
    with monkeypatch.context() as patch:
        patch.setattr("socket.gethostname", lambda: "elsewhere")
        Heartbeat(store, "learner").beat(standby=True)

    unhealthy = http.get("/healthz")
    assert (unhealthy.status_code, unhealthy.json()["detail"]) == (503, "the learner makes no progress")
    assert http.get("/readyz").status_code == 200
    assert http.get("/v1/status").json()["problems"] == ["the learner waits: the disk is full"]
    metrics = scrape(http)
    assert (
        metrics["heartbeat_age_seconds", "learner"]
        < STALLED_SECONDS
        <= metrics["progress_age_seconds", "learner"]
    )

    learner.beat()
    assert http.get("/healthz").status_code == 200
    assert http.get("/v1/status").json()["problems"] == []


def test_the_trainers_report_is_exported_in_a_form_that_promtool_accepts(served, promtool):
    http, store = served
    failed = ModelReport(3, time.time() - 1000, runs=5, failures=2, last_failed=True)
    store.set_note(
        REPORT_NOTE, msgspec.msgpack.encode(TrainerReport({"adlrp": failed, "ranm": ModelReport()}))
    )
    Heartbeat(store, "learner").beat()
    metrics = scrape(http)
    names = ("model_version", "training_runs_total", "training_failures_total", "training_last_failed")
    assert [metrics[name, "adlrp"] for name in names] == [3, 5, 2, 1]
    assert metrics["model_age_seconds", "adlrp"] >= 1000
    assert ("model_age_seconds", "ranm") not in metrics

    text = http.get("/metrics").text
    checked = subprocess.run([promtool, "check", "metrics"], input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
