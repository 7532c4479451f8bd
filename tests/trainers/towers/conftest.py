import functools

import pytest

from reviewcore.settings.towers import TowerSettings
from tests.support.tastes import tastes, text_model
from trainers.evaluation.splits import as_frame
from trainers.towers.heads import KINDS

pytest.importorskip("torch")


@pytest.fixture(scope="session")
def reviews():
    return as_frame(tastes(users=240, items=100))


@pytest.fixture(scope="session")
def text():
    return text_model(tastes(users=240, items=100)[:1000])


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture(scope="session")
def trained(reviews, text):
    """Gives a tower that learned from the first 1,000 reviews, as in the live service."""
    from trainers.towers.training import Budget, train

    return functools.cache(
        lambda kind: train(kind, reviews.head(1000), text, TowerSettings(), budget=Budget(75), causal=True)
    )


@pytest.fixture
def tower(trained, kind):
    return trained(kind)
