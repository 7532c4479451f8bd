import numpy as np
import pytest

from benchmarks.experiments import LOOKS, RUNS, clicks, purchases
from trainers.outcomes.sequential import margin, shares_are_off, winners


def ever(found):
    """The share of runs in which it held at any look."""
    return found.any(axis=1).mean(axis=0)


@pytest.mark.parametrize(
    "sample",
    [
        clicks([0.05, 0.05], [25_000, 25_000]),
        clicks([0.05, 0.05], [1000, 1000]),
        clicks([0.005, 0.005], [45_000, 5000]),
        clicks([0.05] * 5, [25_000] * 5),
        purchases([0.03, 0.03], [45_000, 5000]),
    ],
)
def test_equal_variants_seldom_have_a_winner_however_often_one_looks(sample):
    assert sample.users.shape[:2] == (RUNS, LOOKS)
    assert ever(winners(sample).any(axis=-1)) <= 0.05


def test_a_rise_from_five_to_six_percent_is_found():
    worse, better = ever(winners(clicks([0.05, 0.06], [25_000, 25_000])))
    assert better >= 0.8 and worse == 0


@pytest.mark.parametrize("rate", [0.001, 0.05, 0.5])
def test_an_interval_holds_the_true_rate_at_every_look(rate):
    sample = clicks([rate], [25_000])
    assert ever(np.abs(sample.mean - rate) > margin(sample.variance, sample.users)) <= 0.05


def test_shares_that_are_off_are_told_from_chance():
    def warned(true):
        users = np.random.default_rng(0).multinomial(1500, true, (RUNS, LOOKS)).cumsum(axis=1)
        return ever(shares_are_off(users, np.array([0.9, 0.1])).any(axis=-1))

    assert warned([0.9, 0.1]) <= 0.004 and warned([0.91, 0.09]) >= 0.95
