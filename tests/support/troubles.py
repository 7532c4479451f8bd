"""Generated reviews of things that go wrong in a shop."""

import random

from reviewstream import Item, Review
from streams.generator.stream import DEFAULT_END

FAULTS = [
    "The battery is terrible and died after an hour.",
    "Awful battery life, it will not hold a charge.",
    "The battery drains horribly fast, very disappointing.",
    "Sadly the battery is useless and never charges.",
]
PRAISE = [
    "The sound is warm and wonderful.",
    "Great price for such good quality.",
    "The battery life is excellent.",
]
MARKUP = "<img src=x onerror=alert(1)>"


def failing_speaker():
    """After 200 of its reviews, three in ten fault its battery."""
    chance, events = random.Random(1), [Item("speaker", f"Speaker {MARKUP}", ["Boomboxes"])]
    for n in range(280):
        faults = chance.random() < (0.05 if n < 200 else 0.3)
        text = FAULTS[n % 4] if faults else chance.choice(PRAISE)
        moment = DEFAULT_END - (280 - n) * 6 * 3600
        events.append(
            Review(f"buyer{n}", "speaker", 1 if faults else 5, text=text, time=moment, verified=True)
        )
    return events


def attacked(item, fakes=60):
    """Ten buyers praise it over the weeks. Then come one-star fakes, and one buyer among them."""
    start = DEFAULT_END - 3600

    def buyer(n, moment):
        return Review(f"{item}-buyer{n}", item, 5, text=PRAISE[n % 3], time=moment, verified=True)

    burst = [Review(f"{item}-fake{n}", item, 1, MARKUP, FAULTS[n % 4], start + n) for n in range(fakes)]
    burst.insert(fakes // 2, buyer(10, start + fakes // 2))
    return [*(buyer(n, start - (10 - n) * 5 * 86_400) for n in range(10)), *burst]
