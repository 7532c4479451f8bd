"""A small shop to try components on, for the examples in their docstrings."""

from collections.abc import Iterator
from contextlib import contextmanager

from features.analyser import facts_of
from features.text.model import TextModel
from reviewcore.contract.events import Review
from reviewcore.settings import Settings
from trainers.online.scratch import scratch_learner
from trainers.scoring.recommender import Recommender

_TIME = 1_700_000_000.0


@contextmanager
def after_learning(*reviews: tuple[str, str, float] | tuple[str, str, float, str]) -> Iterator[Recommender]:
    """Each review is a user, an item, stars and perhaps a text. They come a second apart."""
    settings = Settings.model_construct()
    events = [
        Review(user, item, stars, "", " ".join(text), _TIME + n)
        for n, (user, item, stars, *text) in enumerate(reviews)
    ]
    with scratch_learner(settings) as learner:
        learner.learn(events, facts_of(events, TextModel.initial(settings.text)))
        learner.commit("", 0)
        yield Recommender(learner.state.store, settings)
