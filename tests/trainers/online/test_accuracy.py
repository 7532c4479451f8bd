"""The blend's probabilities, and the watch on its errors."""

import numpy as np
import pytest

from reviewcore.contract.events import Review
from reviewcore.monitoring.accuracy import errors_of, read_blocks, window
from tests.support.shop import START, Shop

SHARES = [0.03, 0.04, 0.1, 0.23, 0.6]


def reviews(first, ratings):
    return [
        Review(f"u{n % 9973}", f"i{n % 499}", float(rating), "", "", START + n)
        for n, rating in enumerate(ratings, first)
    ]


def steady(count, seed=0):
    return np.random.default_rng(seed).choice(5, count, p=SHARES) + 1


def test_probabilities_settle_on_the_true_shares(shop):
    steps = shop.send(reviews(0, steady(20_000)))
    assert steps["probabilities"].sum(axis=1) == pytest.approx(1)
    assert np.abs(steps["probabilities"][-2000:] - SHARES).mean() < 0.015


def test_a_shop_where_everyone_agrees_stays_finite_and_can_change_its_mind(shop):
    assert shop.send(reviews(0, [5] * 30_000))["medians"][-1, 0] == 5
    steps = shop.send(reviews(30_000, [1] * 2000))
    assert np.isfinite(steps["probabilities"]).all()
    assert steps["medians"][-1, 0] == 1


def test_the_blend_beats_the_dull_baselines_on_generated_reviews(shop, generated):
    shop.send(generated)
    errors = errors_of(window(read_blocks(shop.store, "backfill"), "long"))
    assert errors["served"].rmse < min(errors["running_mean"].rmse, errors["river_mf"].rmse)
    assert errors["served"].mae < errors["running_median"].mae


def test_steady_traffic_raises_no_alarm(shop):
    for part in range(10):
        shop.send(reviews(10_000 * part, steady(10_000, part)), live=True)
    assert shop.head.drift_alarms == 0


def shifted(count, seed):
    """Reviews turn to one star until the MAE, which was 0.67, is 30% higher."""
    ratings = steady(count, seed + 100)
    for n in np.random.default_rng(seed).permutation(count):
        if (5 - ratings).mean() >= 1.3 * 0.67:
            return ratings
        ratings[n] = 1
    raise AssertionError


@pytest.mark.parametrize("seed", range(3))
def test_a_rise_of_30_percent_is_caught_within_1000_reviews(shop, seed):
    shop.send(reviews(0, steady(8000, seed)), live=True)
    shop.restart()
    shop.send(reviews(8000, shifted(1000, seed)), live=True)
    assert shop.head.drift_alarms == 1
    assert read_blocks(shop.store, "live")["alarms"].sum() == 1


def test_a_fall_in_error_raises_no_alarm(shop):
    shop.send(reviews(0, [*steady(5000), *[5] * 3000]), live=True)
    assert shop.head.drift_alarms == 0


def test_a_backfill_beside_live_traffic_raises_no_alarm(tmp_path):
    shop = Shop(tmp_path)
    noise = np.random.default_rng(0).choice([1, 5], 4000)
    shop.send(reviews(0, steady(4000)))
    shop.send(reviews(4000, noise))
    shop.send(reviews(8000, steady(500)), live=True)
    assert (shop.head.drift_alarms, shop.head.backfilled) == (0, 8000)
    assert errors_of(read_blocks(shop.store, "live"))["served"].reviews == 500
