"""How soon a rise in complaints becomes an issue, and how often a steady item does, on generated data.

    python -m benchmarks.issues

In most shops each review faults each aspect by a toss of its own, which measures the detector alone. In the
last, the reviews are generated texts and the compiled reader says which of them complain.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import click
import numpy as np
from scipy.special import betaln, comb
from scipy.stats import binom

from features.insights.histories import Histories
from features.insights.rises import Floats, least_evidence
from features.insights.view import Opinions
from features.text.model import TextModel
from reviewcore.contract.events import Review
from reviewcore.settings.text import TextSettings
from streams.generator.wording import Wording
from streams.generator.world import ASPECTS

WINDOW_DAYS = 30
USUAL, RISEN, WITHIN = 0.05, 0.30, 80
VARIED = 1, 11.5  # a beta distribution of rates with a mean of 8%; one in twenty is over 22%
HISTORIES, PACES = (50, 100, 200, 500), (0.3, 1, 4)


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

    def issues(self, day: float, only: int | None = None) -> list[tuple[int, int]]:
        """Each item and aspect, the best-founded first."""
        known = np.searchsorted(self.days, day, "right")
        histories = Histories(self.items[:known], self.days[:known], day - WINDOW_DAYS)
        least, found = least_evidence(self.complains[:, :known]), []
        for aspect, complains in enumerate(self.complains):
            if only in (None, aspect):
                rises = histories.new_rises(complains[histories.order], least)
                items = self.items[histories.order[rises.splits]].tolist()
                found += [
                    (-evidence, item, aspect) for evidence, item in zip(rises.evidence, items, strict=True)
                ]
        return [(item, aspect) for _, item, aspect in sorted(found)]


@dataclass(frozen=True)
class Kind:
    """Of shop. Its items' rates are all 5%, unless they are varied."""

    varied: bool = False
    aspects: int = 15
    texts: "Texts | None" = None

    def rates(self, random: np.random.Generator, items: int) -> Floats:
        shape = 1 if self.texts else self.aspects, items
        return random.beta(*VARIED, shape) if self.varied else np.full(shape, USUAL)

    def detections(
        self, runs: int, history: int, items: int = 50, daily: float = 4, rising: int = 1
    ) -> Iterator[int | None]:
        """For each run, after how many reviews the rise was among the first three issues, by tens.

        Where more items go wrong at once, the others take no place from it.
        """
        for seed in range(runs):
            random = np.random.default_rng([11, seed])
            rates = self.rates(random, items)
            rates[0, :rising] = USUAL
            shop = Shop.steady(random, rates, np.full(items, daily), 1.3 * (history + WITHIN + 30) / daily)
            after = np.flatnonzero(shop.items == 0)[history : history + WITHIN]
            risen = (shop.items < rising) & (shop.days >= shop.days[after[0]])
            shop.complains[0, risen] = random.random(risen.sum()) < RISEN
            if self.texts:
                self.texts.read(random, shop)
            aspect = self.texts.aspect if self.texts else 0
            alike = [(item, aspect) for item in range(1, rising)]
            for count in range(10, WITHIN + 1, 10):
                day = shop.days[after[count - 1]]
                # Most looks find nothing, and one aspect is enough to tell that.
                if (0, aspect) in shop.issues(day, aspect) and (0, aspect) in [
                    issue for issue in shop.issues(day) if issue not in alike
                ][:3]:
                    yield count
                    break
            else:
                yield None

    def false_issues(self, seed: int, daily: float, items: int = 1000) -> int:
        """Those that begin within a month, with a look every day, after 60 days or 100 reviews each."""
        random, first = np.random.default_rng([12, seed]), round(max(60, 100 / daily))
        paces = daily * random.lognormal(-0.5, 1, items) if self.varied else np.full(items, daily)
        shop = Shop.steady(random, self.rates(random, items), paces, first + WINDOW_DAYS)
        if self.texts:
            self.texts.read(random, shop)
        seen = {issue for day in range(1, WINDOW_DAYS + 1) for issue in shop.issues(first + day)}
        return len(seen - set(shop.issues(first)))


def ceiling(history: int, aspects: int) -> float:
    """The most runs that any test could pass among varied items, at one false issue in 1,000 items.

    This is the Neyman-Pearson test that is told when the rise began, both its rates and the spread of
    the steady ones, and that looks only once.
    """
    before, after = np.meshgrid(np.arange(history + 1), np.arange(WITHIN + 1))
    risen = (binom.pmf(before, history, USUAL) * binom.pmf(after, WITHIN, RISEN)).ravel()
    fit = betaln(VARIED[0] + before + after, VARIED[1] + history + WITHIN - before - after) - betaln(*VARIED)
    steady = (comb(history, before) * comb(WITHIN, after) * np.exp(fit)).ravel()
    order = np.argsort(-risen / steady)
    return float(np.interp(1 / (1000 * aspects), steady[order].cumsum(), risen[order].cumsum()))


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
    kinds = {
        "all 5%, 15 aspects": Kind(),
        "all 5%, 5 aspects": Kind(aspects=5),
        "varied, 15 aspects": Kind(varied=True),
        "varied, 5 aspects": Kind(varied=True, aspects=5),
        "generated texts": Kind(texts=Texts()),
    }
    cases: dict[str, dict[str, Any]] = {
        "among 1,000 items": {"items": 1000},
        "a review in three days": {"daily": 1 / 3},
        "ten items at once": {"rising": 10},
    }
    print(f"Runs in which the rise was found (and the median reviews to that), after {HISTORIES} reviews")
    rows = [(name, kind, {}) for name, kind in kinds.items()]
    for name, kind, case in rows + [
        (f"all 5%, 15 aspects, {name}", Kind(), case) for name, case in cases.items()
    ]:
        found = [[n for n in kind.detections(runs, history, **case) if n] for history in HISTORIES]
        print(f"  {name:44}" + "".join(f"{len(each) / runs:8.1%} ({np.median(each):.0f})" for each in found))
    for aspects in (15, 5):
        bounds = "".join(f"{ceiling(history, aspects):8.1%}     " for history in HISTORIES)
        print(f"  {f'no test can beat, varied, {aspects} aspects':44}{bounds}")
    print(f"False issues a month among 1,000 steady items, with {PACES} reviews a day each")
    for name, kind in kinds.items():
        counts = [[kind.false_issues(seed, daily) for seed in range(months)] for daily in PACES]
        print(f"  {name:44}" + "".join(f"{np.mean(each):8.2f}" for each in counts))


if __name__ == "__main__":
    main()
