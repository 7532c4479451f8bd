from reviewcore.monitoring.training import ModelReport
from reviewcore.settings.learning import LearningSettings
from reviewcore.state.head import Head, TowerStatus
from trainers.jobs.schedule import CALM_SECONDS, Schedule
from trainers.jobs.versions import newest_helps

HOUR = 3600


def schedule():
    return Schedule(LearningSettings(), alarms=0)


def test_a_backfill_brings_one_training_at_its_end():
    plan, never = schedule(), ModelReport()
    for second in range(1000):
        plan.note_backfill(5000 * second, second)
        assert plan.reason(never, 5000 * second, 5000 * second, 0, second) is None
    assert plan.reason(never, 5_000_000, 5_000_000, 0, 999 + CALM_SECONDS) == "new reviews"


def test_each_reason():
    last = ModelReport(version=1, trained_at=0, trained_through=10_000)
    assert schedule().reason(last, 10_100, 10_100, 0, HOUR) is None
    assert schedule().reason(last, 10_100, 10_100, 1, HOUR) == "drift"
    assert schedule().reason(last, 10_100, 10_100, 0, 24 * HOUR) == "schedule"
    assert schedule().reason(last, 15_000, 15_000, 0, HOUR) == "new reviews"
    assert schedule().reason(last, 10_000, 10_000, 1, 24 * HOUR) is None


def test_alarms_wait_for_the_rest_and_failures_back_off():
    plan, last, waits = schedule(), ModelReport(), []
    for failed in (False, *[True] * 12):
        plan.note_end(failed, 0)
        waits.append(next(second for second in range(2 * HOUR) if plan.reason(last, 5000, 5000, 1, second)))
    assert waits == sorted(waits)
    assert (waits[0], waits[-1]) == (60, HOUR)


def test_trainings_that_do_not_help_come_ever_more_rarely():
    plan, last, days = schedule(), ModelReport(version=1, trained_at=0, trained_through=10_000), []
    for _ in range(4):
        plan.backoff.note_training(last_helped=False)
        days.append(next(n for n in range(99) if plan.reason(last, 10_100, 10_100, 0, 24 * n * HOUR, False)))
    assert days == [4, 16, 64, 64]
    assert plan.reason(last, 15_000, 15_000, 0, HOUR, helped=False) is None
    assert plan.reason(last, 15_000, 15_000, 0, HOUR, helped=True) == "new reviews"
    plan.backoff.note_training(last_helped=True)
    assert plan.backoff.factor(helped=False) == 4


def test_only_the_newest_version_and_a_real_gain_count_as_help():
    def helps(version, state, gain):
        return newest_helps(
            Head(towers=[TowerStatus("ranm", version, state, 500, gain)], offered={"ranm": 2})
        )

    assert helps(2, "active", 0.05)
    assert not any([helps(1, "active", 0.05), helps(2, "shadow", 0.05), helps(2, "active", 0.001)])
