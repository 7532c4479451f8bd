import pytest

from features.text.model import TextModel
from reviewcore.settings.text import TextSettings
from streams.generator import generate
from tests.support.shop import START, Shop


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="session")
def generated():
    return [event for batch in generate(3000, users=300, items=150, end=START) for event in batch]


@pytest.fixture(scope="session")
def text_with_aspects(generated):
    return TextModel.learned(TextSettings(), [generated])
