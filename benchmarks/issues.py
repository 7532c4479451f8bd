"""How soon a rise in complaints becomes an issue, and how often a steady item does, on generated data.

    python -m benchmarks.issues

Each review faults each aspect by a toss of its own, so this measures the detector and not the reader.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import click
import numpy as np

from features.insights.histories import Histories
from features.insights.rises import LEAST_EVIDENCE, Floats

WINDOW_DAYS = 30
USUAL, RISEN, WITHIN = 0.05, 0.30, 80


@dataclass
class Shop:
    items: np.ndarray
    days: Floats
    complains: np.ndarray  # aspects by reviews

    @classmethod
    def steady(cls, random: np.random.Generator, rates: Floats, daily: Floats, days: float) -> "Shop":
        """`rates` is aspects by items, and `daily` each item's reviews a day."""
        times = np.sort(random.uniform(0, days, random.poisson(daily.sum() * days)))
        items = random.choice(len(daily), len(times), p=daily / daily.sum()).astype(np.int32)
        return cls(items, times, np.array([random.random(len(items)) < rate[items] for rate in rates]))

    def issues(self, day: float) -> list[tuple[int, int]]:
        """Each item and aspect, the best-founded first."""
        known = np.searchsorted(self.days, day, "right")
        histories = Histories(self.items[:known], self.days[:known], day - WINDOW_DAYS)
        found = []
        for aspect, complains in enumerate(self.complains):
            evidence, splits = histories.weigh(complains[histories.order])
            for at in np.flatnonzero(evidence >= LEAST_EVIDENCE):
                found.append((-evidence[at], int(self.items[histories.order[splits[at]]]), aspect))
        return [(item, aspect) for _, item, aspect in sorted(found)]


def rates_of(random: np.random.Generator, aspects: int, items: int, varied: bool) -> Floats:
    """Varied rates have a mean of 8%, and one in twenty is over 22%."""
    return random.beta(1, 11.5, (aspects, items)) if varied else np.full((aspects, items), USUAL)


def detections(runs: int, history: int, varied: bool, items: int = 50) -> Iterator[int | None]:
    """For each run, after how many reviews the rise was among the first three issues, by tens."""
    for seed in range(runs):
        random = np.random.default_rng([11, seed])
        rates = rates_of(random, 3, items, varied)
        rates[0, 0] = USUAL
        shop = Shop.steady(random, rates, np.full(items, 4.0), (history + 2 * WITHIN) / 4 + 10)
        after = np.flatnonzero(shop.items == 0)[history : history + WITHIN]
        shop.complains[0, after] = random.random(WITHIN) < RISEN
        looks = range(10, WITHIN + 1, 10)
        yield next((n for n in looks if (0, 0) in shop.issues(shop.days[after[n - 1]])[:3]), None)


def false_issues(seed: int, daily: float, varied: bool, aspects: int = 15, items: int = 1000) -> int:
    """Those that begin within a month, with a look every day, after 60 days of history."""
    random = np.random.default_rng([12, seed])
    paces = daily * random.lognormal(-0.5, 1, items) if varied else np.full(items, daily)
    shop = Shop.steady(random, rates_of(random, aspects, items, varied), paces, 90)
    return len({issue for day in range(61, 91) for issue in shop.issues(day)} - set(shop.issues(60)))


@click.command()
@click.option("--runs", default=200, show_default=True, help="For each kind of rise.")
@click.option("--months", default=10, show_default=True, help="For each kind of steady shop.")
def main(runs: int, months: int) -> None:
    for varied in (False, True):
        kind = "varied" if varied else "equal"
        for history in (50, 100, 200, 500):
            found = [n for n in detections(runs, history, varied) if n]
            print(
                f"{kind} items, {history} reviews before the rise: found in {len(found) / runs:.1%} of runs, "
                f"after {np.median(found):.0f} reviews (median)"
            )
        for daily in (0.3, 1, 4):
            rate = np.mean([false_issues(seed, daily, varied) for seed in range(months)])
            print(f"1,000 {kind} steady items, {daily} reviews a day each: {rate:.1f} false issues a month")


if __name__ == "__main__":
    main()
