"""How soon a rise in complaints becomes an issue, and how often a steady item does, on generated data.

    python -m benchmarks.issues

In most rows each review faults each of 15 aspects by a toss of its own, which measures the detector alone. In
the last, the reviews are generated texts and the compiled reader says which of them complain.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import click
import numpy as np

from features.insights.histories import Histories
from features.insights.rises import LEAST_EVIDENCE, Floats
from features.insights.view import Opinions
from features.text.model import TextModel
from reviewcore.contract.events import Review
from reviewcore.settings.text import TextSettings
from streams.generator.wording import Wording
from streams.generator.world import ASPECTS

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


def detections(
    runs: int, history: int, varied: bool, items: int = 50, texts: "Texts | None" = None
) -> Iterator[int | None]:
    """For each run, after how many reviews the rise was among the first three issues, by tens."""
    for seed in range(runs):
        random = np.random.default_rng([11, seed])
        rates = rates_of(random, 3, items, varied)
        rates[0, 0] = USUAL
        shop = Shop.steady(random, rates, np.full(items, 4.0), (history + 2 * WITHIN) / 4 + 10)
        after = np.flatnonzero(shop.items == 0)[history : history + WITHIN]
        shop.complains[0, after] = random.random(WITHIN) < RISEN
        if texts:
            texts.read(random, shop)
        rise = 0, texts.aspect if texts else 0
        looks = range(10, WITHIN + 1, 10)
        yield next((n for n in looks if rise in shop.issues(shop.days[after[n - 1]])[:3]), None)


def false_issues(
    seed: int, daily: float, varied: bool, items: int = 1000, texts: "Texts | None" = None
) -> int:
    """Those that begin within a month, with a look every day, after 60 days of history."""
    random = np.random.default_rng([12, seed])
    paces = daily * random.lognormal(-0.5, 1, items) if varied else np.full(items, daily)
    shop = Shop.steady(random, rates_of(random, 15, items, varied), paces, 90)
    if texts:
        texts.read(random, shop)
    return len({issue for day in range(61, 91) for issue in shop.issues(day)} - set(shop.issues(60)))


class Texts:
    """What the reader finds in generated reviews. Those of the first half fault the product's main aspect."""

    def __init__(self, count: int = 4000) -> None:
        random, faults = np.random.default_rng(13), np.arange(count) < count // 2
        opinions = np.where(random.random((count, ASPECTS)) < USUAL, -2.0, 2.0)
        opinions[:, 0] = np.where(faults, -2, 2)
        stars, focus = np.where(faults, 2, 5), np.where(faults, 0, random.integers(ASPECTS, size=count))
        written = zip(
            *Wording().write(random, np.zeros(count, int), opinions, stars, focus), stars, strict=True
        )
        reviews = [Review("u", "i", float(rating), title, text) for title, text, rating in written]
        model = TextModel.learned(TextSettings(), [reviews[int(count / 2 * (1 - USUAL)) :]])
        read = model.analyse([review.words for review in reviews])
        opinions = Opinions(read["mentions"].astype(np.int16), read["aspect_sentiment"])
        self._complains = opinions.complains[:, : len(model.aspects)].T
        # The aspect under which the reader puts them.
        self.aspect = int(self._complains[:, faults].sum(axis=1).argmax())

    def read(self, random: np.random.Generator, shop: Shop) -> None:
        """Gives each review a text that agrees with its first aspect, and what the reader finds in that."""
        half = self._complains.shape[1] // 2
        shop.complains = self._complains[
            :, random.integers(half, size=len(shop.items)) + half * ~shop.complains[0]
        ]


@click.command()
@click.option("--runs", default=200, show_default=True, help="For each kind of rise.")
@click.option("--months", default=10, show_default=True, help="For each kind of steady shop.")
def main(runs: int, months: int) -> None:
    for kind, varied, texts in (("equal", False, None), ("varied", True, None), ("read", False, Texts())):
        for history in (50, 100, 200, 500):
            found = [n for n in detections(runs, history, varied, texts=texts) if n]
            print(
                f"{kind} items, {history} reviews before the rise: found in {len(found) / runs:.1%} of runs, "
                f"after {np.median(found):.0f} reviews (median)"
            )
        for daily in (0.3, 1, 4):
            rate = np.mean([false_issues(seed, daily, varied, texts=texts) for seed in range(months)])
            print(f"1,000 {kind} steady items, {daily} reviews a day each: {rate:.1f} false issues a month")


if __name__ == "__main__":
    main()
