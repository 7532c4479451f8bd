"""With the real pretrained models, in their own process."""

import os
from contextlib import closing
from dataclasses import replace

import pytest

from features.text.careful.process import NetworksProcess, is_enabled
from features.text.careful.reader import MOST_SENTENCES, CarefulReader
from features.text.careful.teaching import teach
from features.text.model import TextModel
from reviewcore.errors import Unavailable
from reviewcore.registry import Registry
from reviewcore.settings.text import TextSettings

pytestmark = pytest.mark.skipif(not is_enabled(TextSettings()), reason="the extra `reader` is not installed")
SIGNS = {
    "I would buy it again in a heartbeat.": 1,
    "Not bad at all for the money.": 1,
    "Who doesn't love these tuners?": 1,
    "Ich würde es jederzeit wieder kaufen.": 1,
    "Your money is best spent elsewhere.": -1,
    "It went straight into the bin.": -1,
    "Kindly improve your packaging": -1,
    "الأكل ليس جيد": -1,  # which the models cannot read
}


@pytest.fixture(scope="module")
def networks():
    with closing(NetworksProcess(TextSettings())) as process:
        try:
            process.embed([])
        except Unavailable as error:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
        yield process


@pytest.fixture(scope="module")
def taught(model, generate, networks):
    aspects = model.aspect_model
    result = teach(aspects.definitions, generate(40)[0], model.lexicon, networks, model.settings.encoder)
    return replace(model, aspect_model=aspects.taught(*result))


def test_it_reads_with_nothing_learned(initial, networks):
    texts = [*SIGNS, "", "Great price, terrible battery life."]
    *answers, empty, mixed = CarefulReader(initial, networks).describe_all(texts)
    assert [1 if answer.sentiment > 0 else -1 for answer in answers] == list(SIGNS.values())
    assert (empty.sentiment, empty.expected, empty.reader) == (0, 3, "careful")
    opinions = [(opinion.aspect, round(opinion.sentiment)) for opinion in mixed.sentences[0].opinions]
    assert opinions == [("price", 1), ("battery", -1)]


def test_it_finds_aspects_by_meaning_and_quotes_only_what_is_sure(model, taught, networks):
    quote = "The shipping was horribly slow and careless."
    document = f"I got it for my son. It took three weeks to come. {quote} Why is the battery so terrible?"
    careful = CarefulReader(taught, networks).analyse([document])[0]
    found = [
        (document[at : at + size], taught.aspect_names[aspect], sign < 0)
        for at, size, aspect, sign in careful["quotes"].tolist()
        if size
    ]
    assert found == [(quote, "delivery", True)]
    assert careful["mentions"][taught.aspect_names.index("delivery")] == 2
    assert model.revision < taught.revision == careful["revision"] - 1


def test_a_lukewarm_remark_is_no_complaint_to_quote(taught, networks):
    texts = ["The sound is okay, nothing great.", "The sound is horrible and useless."]
    found = CarefulReader(taught, networks).analyse(texts)["quotes"]["sentiment"][:, 0]
    assert (found < 0).tolist() == [False, True]


def test_a_long_document_costs_a_bounded_amount(taught, networks, monkeypatch):
    asked, log_odds = [], networks.log_odds
    monkeypatch.setattr(networks, "log_odds", lambda texts: asked.extend(texts) or log_odds(texts))
    record = CarefulReader(taught, networks).analyse(["Great tone. " * 200])[0]
    assert (len(asked), record["mentions"].sum()) == (MOST_SENTENCES, 200)


def test_what_was_taught_is_stored_and_outlasts_a_refit(taught, generate, tmp_path):
    registry, documents = Registry(tmp_path), generate(300, seed=5)[0]
    loaded = TextModel.load(registry, taught.publish(registry, {}), taught.settings).refit_aspects(documents)
    assert (loaded.aspect_model.head.weights == taught.aspect_model.head.weights).all()
    assert max(loaded.aspect_model.first_revisions) < loaded.revision  # teaching changes no aspect's meaning
    assert (loaded.analyse(documents) == taught.analyse(documents)).all()
    assert loaded.describe("The courier and the parcel").sentences[0].aspect == "delivery"
