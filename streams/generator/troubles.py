"""Things that go wrong in the generated shop: a product that goes bad, and a burst of fakes."""

import numpy as np

from reviewcore.contract.events import Item, Review
from streams.generator.phrases import BATTERY
from streams.generator.stream import item_id
from streams.generator.wording import Wording
from streams.generator.world import ASPECTS, NICHES, category_of, product_of

_DAYS, _BAD_DAYS, _REVIEWS = 100, 20, 300
_USUAL_FAULTS, _RISEN_FAULTS = 0.05, 0.45
_PLEASED = 2.0  # an opinion, in stars above three
_FAKES, _SECONDS_A_FAKE = 60, 20


def failing_product(end: float) -> tuple[Item, list[Review]]:
    """Its buyers begin to fault its battery some weeks before the end."""
    random, name = np.random.default_rng(0), "generated-failing-item"
    niche = next(number for number in range(NICHES) if BATTERY in category_of(number).aspects)
    category, product = category_of(niche), product_of(niche)
    battery, ages = category.aspects.index(BATTERY), np.linspace(_DAYS, 0, _REVIEWS)
    faults = random.random(_REVIEWS) < np.where(ages < _BAD_DAYS, _RISEN_FAULTS, _USUAL_FAULTS)
    opinions = np.full((_REVIEWS, ASPECTS), _PLEASED)
    opinions[faults, battery] = -_PLEASED
    stars, focus = np.where(faults, 2, 5), np.where(faults, battery, random.integers(ASPECTS, size=_REVIEWS))
    titles, texts = Wording().write(random, np.full(_REVIEWS, niche), opinions, stars, focus)
    times = (end - ages * 86_400).tolist()
    reviews = [
        Review(f"generated-buyer-{n}", name, float(stars[n]), titles[n], texts[n], times[n], verified=True)
        for n in range(_REVIEWS)
    ]
    return Item(name, f"Volt {product} (generated)", [category.name, product], time=times[0]), reviews


def fake_praise(item: int, end: float) -> list[Review]:
    """Five stars from new accounts, within minutes."""
    random, opinions = np.random.default_rng(0), np.full((_FAKES, ASPECTS), _PLEASED)
    focus = random.integers(ASPECTS, size=_FAKES)
    titles, texts = Wording().write(random, np.full(_FAKES, item), opinions, np.full(_FAKES, 5), focus)
    return [
        Review(
            f"generated-fake-{n}",
            item_id(item),
            5.0,
            titles[n],
            texts[n],
            end - (_FAKES - n) * _SECONDS_A_FAKE,
        )
        for n in range(_FAKES)
    ]
