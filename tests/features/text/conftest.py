import random

import numpy as np
import pytest

from features.text.model import TextModel
from reviewcore.settings.text import TextSettings

TOPICS = (
    "sound tone bass treble volume speaker",
    "battery charger voltage cord socket adapter",
    "price cost dollars discount budget receipt",
    "delivery courier parcel packaging postage warehouse",
)


def generated(count, seed=0, topics=TOPICS):
    """Reviews of three sentences, each on one topic. "zorp" and "blick" are opinions in no lexicon."""
    draw = random.Random(seed)
    documents, stars = [], []
    for _ in range(count):
        liked = draw.random() < 0.7
        moods = ["great", "excellent", "zorp"] if liked else ["terrible", "awful", "blick"]
        picks = [(*draw.sample(topic.split(), 3), draw.choice(moods)) for topic in draw.sample(topics, 3)]
        documents.append(" ".join("The {} and the {} with its {} are {}.".format(*pick) for pick in picks))
        stars.append(5 if liked else 1)
    return documents, np.array(stars)


@pytest.fixture(scope="session")
def generate():
    return generated


@pytest.fixture(scope="session")
def initial():
    return TextModel.initial(TextSettings(aspects=4))


@pytest.fixture(scope="session")
def model(initial):
    documents, stars = generated(600)
    return initial.learn_sentiment(documents, stars).refit_aspects(documents).refit_topics(documents)
