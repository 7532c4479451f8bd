"""Each case goes through `promtool test rules`, and names every alert that fires at any moment of it."""

import json
import re
import subprocess
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
RULES = ROOT / "deploy" / "alerts.yml"
ROLES = ("analyser", "learner", "writer", "trainer")
DAY = 86_400


def errors(name, model="served", window="short", traffic="live"):
    return f'{name}{{model="{model}",window="{window}",traffic="{traffic}",}}'


def role(name, which):
    return f'{name}{{role="{which}",}}'


def visible(quick, slow):
    """So many events a minute are learned within a second, and so many after over a minute."""
    counts = {"1.0": quick, "60.0": quick, "300.0": quick + slow, "+Inf": quick + slow}
    name = "event_to_visible_seconds"
    buckets = {f'{name}_bucket{{worker="w",le="{bound}",}}': f"0+{n}x400" for bound, n in counts.items()}
    return buckets | {f'{name}_count{{worker="w",}}': f"0+{quick + slow}x400"}


def gone(which, after=0):
    return {role(name, which): f"0x{after} stale" for name in AGES}


AGES = ("heartbeat_age_seconds", "progress_age_seconds")
STORE, LOG = 'backend_up{backend="store",}', 'backend_up{backend="log",}'
ALARMS, EVENTS, REJECTS = "drift_alarms_total{}", "events_total{}", 'rejects_total{field="rating",}'
LAG, LIVE, BACKFILL = 'lag{stage="reviews",}', errors("mae"), "backfilled_total{}"
LONG, LONG_REVIEWS = errors("mae", window="long"), errors("window_reviews", window="long")
AGE, UNSEEN = 'model_age_seconds{model="ranm",}', 'model_unseen_events{model="ranm",}'
FAILED = 'training_last_failed{model="ranm",}'
LOST = 'lost_messages_total{cause="expired",}'
LISTS = 'lists_total{placement="home",}'
CLICKS = 'outcomes_total{placement="home",source="trending",outcome="clicks",}'
MOVING = "0.5+0.00001x400"

# One sample a minute, in promtool's notation. A number stays as it is.
HEALTHY = {
    STORE: 1,
    LOG: 1,
    ALARMS: 2,
    LOST: 7,
    EVENTS: "0+100x400",
    REJECTS: 500,
    LAG: 3,
    LIVE: MOVING,
    BACKFILL: 9000,
    LONG: 0.5,
    LONG_REVIEWS: 5000,
    errors("mae", "running_median", "long"): 0.6,
    AGE: 3600,
    UNSEEN: 5000,
    FAILED: 0,
    "issues{}": 0,
    "open_bursts{}": 0,
    "insights_up{}": 1,
    **visible(100, 0),
    **{role(name, which): 1 for name in AGES for which in ROLES},
}
FLOOD = {LAG: 20_000, EVENTS: "0+500000x400", **visible(0, 500_000)}
BACKFILLING = FLOOD | {BACKFILL: "0+490000x400"}
STORE_DOWN = dict.fromkeys(HEALTHY, "_") | {STORE: 0}

# What differs from a healthy service, and the alerts that follow: name, severity and subject.
FIRING = {
    "a drift alarm": ({ALARMS: "2x45 3x45"}, "MaeDrift warning"),
    "a drift alarm in the first half hour": ({ALARMS: "_x70 0x5 1x15"}, "MaeDrift warning"),
    "a loss of messages": ({LOST: "7x75 9x15"}, "MessagesLost critical"),
    "worse than the median": ({LONG: 0.7}, "MaeAboveBaseline warning"),
    "many events wait": ({LAG: 50_000}, "Lag critical"),
    "few events wait long": (visible(10, 90), "Lag critical"),
    "lag with nothing learned": ({LAG: 50_000, LIVE: 0.5, **visible(0, 0)}, "Lag critical"),
    "lag with a few late reviews": ({LAG: 50_000, BACKFILL: "0+5x400"}, "Lag critical"),
    "lag that outlasts a backfill": (FLOOD | {BACKFILL: "0+490000x30 14700000x60"}, "Lag critical"),
    **{
        f"a stalled {which}": ({role("progress_age_seconds", which): "0+60x90"}, f"Stalled critical {which}")
        for which in ROLES[:3]
    },
    "a killed learner": ({role(name, "learner"): "0+60x90" for name in AGES}, "RoleDown critical learner"),
    "a stopped writer": (gone("writer", after=30), "RoleDown critical writer"),
    "no analyser": (gone("analyser"), "RoleDown critical analyser"),
    "no trainer": (gone("trainer"), "RoleDown warning trainer"),
    "Kafka is down": ({LOG: 0, LAG: "_"}, "BackendDown critical log"),
    "Redis is down": (STORE_DOWN, "BackendDown critical store"),
    "a tenth is rejected": ({REJECTS: "0+10x90"}, "Rejects warning"),
    "all is rejected": ({REJECTS: "0+2x90", EVENTS: 900}, "Rejects warning"),
    "an old model": ({AGE: 4 * DAY}, "StaleModel warning ranm"),
    "rising complaints": ({"issues{}": 2}, "RisingComplaints warning"),
    "an open burst": ({"open_bursts{}": 1}, "SuspiciousBurst warning"),
    "clicks stop": ({LISTS: "0+100x400", CLICKS: "0+5x25 125x400"}, "ClickThroughFall warning"),
    "lists are dropped": ({"lists_dropped_total{}": "0x30 0+9x60"}, "OutcomesIncomplete warning"),
    "outcomes are not counted": ({"outcomes_age_seconds{}": "0+60x90"}, "OutcomesIncomplete warning"),
    "an unreadable archive": ({"insights_up{}": 0}, "InsightsDown warning"),
    "no careful reader": ({"careful_reader_failing{}": 1}, "CarefulReaderFailing warning"),
    "a failed training": ({FAILED: 1}, "TrainingFailed warning ranm"),
}
QUIET = {
    "a healthy service": {},
    "an idle service": {EVENTS: 900, LIVE: 0.5, LAG: 0, AGE: 9 * DAY, UNSEEN: 0, **visible(0, 0)},
    "a rebuild counts the alarms again": {ALARMS: "2x40 0 0 1 1 2x50"},
    "too few reviews to judge": {LONG: 0.9, LONG_REVIEWS: 800},
    "a backfill alone": BACKFILLING | {LIVE: "_", LONG: "_"},
    "a backfill beside live traffic": BACKFILLING,
    "a backfill with a high error": BACKFILLING | {errors("mae", window="long", traffic="backfill"): 2},
    "a dump sent again": FLOOD | {LIVE: 0.5, EVENTS: 900},
    "fewer lists, clicked as often": {LISTS: "0+100x25 2500+20x400", CLICKS: "0+5x25 125+1x400"},
    "too few clicks to judge": {LISTS: "0+10x400", CLICKS: "0+0.5x25 12.5x400"},
    "a burst": {LAG: "0x30 90000x5 0x60"},
    "lag that only a sum over servers would find": {LAG: 9000},
    "rejects that only a sum over servers would find": {REJECTS: "0+4x90"},
    "one reject in a quiet shop": {REJECTS: "0x30 1x60", EVENTS: 900},
    "a short stall": {role("progress_age_seconds", "writer"): "1x30 61 121 1x60"},
    "a restart": {role(name, "learner"): "1x30 stale _ 1x60" for name in AGES},
    "a blip of Kafka": {LOG: "1x30 0 0 1x60"},
    "an old model that is soon retrained": {AGE: f"{9 * DAY}x20 60x70"},
    "a training that works when tried again": {FAILED: "0x30 1x5 0x60"},
}


def server(instance, changes, job="reviewstream"):
    target = f'job="{job}",instance="{instance}"}}'
    series = {f"reviewstream_{name}": values for name, values in (HEALTHY | changes).items()}
    return [
        {"series": name[:-1] + target, "values": values if isinstance(values, str) else f"{values}x400"}
        for name, values in (series | {"up{}": 1}).items()
    ]


@pytest.fixture
def expect(promtool, tmp_path):
    def check(series, alert=None, minutes=90):
        fired = 'max_over_time(ALERTS{alertstate="firing"}[1d])'
        subject = f'label_join({fired}, "subject", "", "role", "backend", "model")'
        samples = []
        if alert:
            name, severity, *about = alert.split()
            labels = f'job="reviewstream",alertname="Reviewstream{name}",severity="{severity}"'
            labels += "".join(f',subject="{each}"' for each in about)
            samples = [{"labels": f"{{{labels}}}", "value": 1}]
        question = {
            "expr": f"count by (job, alertname, severity, subject) ({subject})",
            "eval_time": f"{minutes}m",
            "exp_samples": samples,
        }
        test = {"interval": "1m", "input_series": series, "promql_expr_test": [question]}
        path = tmp_path / "test.yml"
        path.write_text(json.dumps({"rule_files": [str(RULES)], "tests": [test]}))
        done = subprocess.run([promtool, "test", "rules", path], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return check


def two_servers(changes):
    """Beside a second deployment, which is healthy."""
    return server("a", changes) + server("b", changes) + server("c", {}, "reviewstream-outlet")


@pytest.mark.parametrize("case", FIRING)
def test_one_alert_fires_once(expect, case):
    changes, alert = FIRING[case]
    expect(two_servers(changes), alert)


@pytest.mark.parametrize("case", QUIET)
def test_all_is_quiet(expect, case):
    expect(two_servers(QUIET[case]))


def test_a_backfill_that_never_ends_warns_and_still_does_not_page(expect):
    expect(two_servers(BACKFILLING), "LongBacklog warning", minutes=370)


def test_a_backfill_does_not_hide_another_deployments_lag(expect):
    expect(server("a", {LAG: 50_000}) + server("c", BACKFILLING, "reviewstream-outlet"), "Lag critical")


def test_a_new_server_brings_no_old_alarm_or_reject(expect):
    expect(server("a", {}) + server("b", {ALARMS: "_x50 2x40", REJECTS: "_x50 500x40"}))


def test_one_server_that_is_cut_off_pages_no_one(expect):
    expect(server("a", {}) + server("b", STORE_DOWN))


@pytest.mark.parametrize("up", ["1x30 0x60", "1x30 stale"], ids=["unreachable", "no longer discovered"])
def test_the_loss_of_every_server_pages(expect, up):
    lost = {"series": 'up{job="reviewstream",instance="a"}', "values": up}
    expect([lost, *server("c", {}, "reviewstream-outlet")], "ServerDown critical")


def test_every_alert_has_its_entry_in_the_runbook():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    alerts = [rule for rule in group["rules"] if "alert" in rule]
    assert {rule["annotations"]["runbook"] for rule in alerts} == {"docs/delivery.md#alerts"}
    runbook = (ROOT / "docs" / "delivery.md").read_text().partition("\n## Alerts\n")[2]
    assert set(re.findall(r"`(Reviewstream\w+)`", runbook)) == {rule["alert"] for rule in alerts}
