"""Generated reviews whose stars follow from the text of other reviews, and from nothing else."""

import numpy as np

from features.text.model import TextModel
from reviewcore.contract.events import Review
from reviewcore.settings.text import TextSettings

PLAYERS = ["I play jazz in small clubs", "I play metal on big stages"]
TONES = ["The tone is warm and mellow", "The tone is harsh and bright"]
FILLER = [
    "The box came by post on a weekday",
    "The cable is three metres long",
    "The price was as listed in the shop",
    "The knobs are black plastic",
    "The manual has ten pages",
]


def tastes(users=400, items=200, each=5, seed=0):
    """Jazz players like warm gear and metal players harsh gear, so every user's and item's mean is 3."""
    rng = np.random.default_rng(seed)
    pairs = [(user, item) for user in range(users) for item in rng.choice(items, each, replace=False)]
    reviews = []
    for time, at in enumerate(rng.permutation(len(pairs))):
        user, item = pairs[at]
        sentences = [PLAYERS[user % 2], TONES[item % 2], *rng.choice(FILLER, 2, replace=False)]
        stars = (4 if user % 2 == item % 2 else 2) + rng.choice([-1, 0, 0, 0, 1])
        text = ". ".join([*rng.permutation(sentences), f"Order {time}."])
        reviews.append(Review(f"u{user}", f"i{item}", float(stars), text=text, time=float(time)))
    return reviews


def text_model(reviews):
    return TextModel.learned(TextSettings(aspects=6), [reviews])
