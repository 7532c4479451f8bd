import gzip
import json
import tarfile
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from features.text.model import KIND, LatestTextModel, TextModel, next_aspect_refresh, next_refresh
from features.text.tokens import scan
from reviewcore.errors import NewerFormat
from reviewcore.formats.facts import ANALYSIS
from reviewcore.registry import Registry
from reviewcore.settings.text import TextSettings


def test_an_empty_document_gives_zeros(initial, model):
    blank = np.zeros(2, ANALYSIS)
    assert (initial.analyse(["", " <br> ..."]) == blank).all()
    blank["revision"] = model.revision
    assert (model.analyse(["", " <br> ..."]) == blank).all()
    assert len(model.analyse([])) == len(model.sentences([])) == 0


def test_each_clause_gives_its_own_aspect_its_sentiment(model):
    sound, battery = map(model.aspect_names.index, ("sound", "battery"))
    record = model.analyse(["The tone and bass are great but the battery and cord are terrible."])[0]
    assert record["mentions"].sum() == 2
    assert record["aspect_sentiment"][sound] > 0 > record["aspect_sentiment"][battery]


def test_quotes_are_spans_of_the_original(initial, model):
    praise, blame = "The tone &amp; the treble are excellent!", "The courier and the parcel were terrible."
    document = f"😀 é\n{praise} Its bass and its volume are good.<br>{blame} Awful cord."
    quotes = [quote for quote in model.analyse([document])[0]["quotes"].tolist() if quote[1]]
    assert {document[at : at + size]: sign > 0 for at, size, _, sign in quotes} == {
        praise: True,
        blame: False,
    }
    assert not initial.analyse([document])["quotes"]["length"].any()


def test_keywords_are_topic_words_and_the_rarer_weigh_more(initial):
    learned = initial.learn_sentiment(["guitar"] * 90 + ["guitar capo"] * 10, np.full(100, 5))
    record = learned.analyse(["I love this great guitar and the capos"])[0]
    assert record["keywords"][:3].tolist() == [*scan(["capo guitar"]).stems, 0]
    assert 255 == record["keyword_weights"][0] > record["keyword_weights"][1] > 0
    assert set(initial.analyse(["Guitar Capo"])[0]["keywords"]) == set(record["keywords"])


def test_the_longest_review_stays_within_its_record(model):
    repeated, varied = "Great tone and bass. " * 5000, " ".join(f"w{number}x" for number in range(15_000))
    records = model.analyse([repeated, varied])
    assert records["mentions"][0].max() == 255
    assert records["aspect_sentiment"][0].min() == 0
    assert records["keywords"][1].all()


@given(st.lists(st.text() | st.sampled_from(["Great tone and treble, truly great.", "not"]), max_size=5))
def test_any_text_gives_sound_numbers_whatever_its_batch(model, documents):
    records = model.analyse(documents)
    assert (np.abs(records["sentiment"]) <= 1).all()
    assert ((records["stars"] == 0) | (np.abs(records["stars"] - 3) <= 2)).all()
    assert all(record == model.analyse([one])[0] for record, one in zip(records, documents, strict=True))


def test_real_reviews_do_not_depend_on_batch_or_thread(real_data):
    with gzip.open(real_data("hotels.jsonl.gz")) as lines:
        rows = [json.loads(line) for line in islice(lines, 1500)]
    documents, stars = [row["text"] for row in rows], np.array([row["rating"] for row in rows])
    model = TextModel.initial(TextSettings()).learn_sentiment(documents, stars).refit_aspects(documents)
    assert {"location", "service", "room", "price", "cleanliness"} <= set(model.aspect_names)
    assert not {"hotel", "delivery", "battery"} & set(model.aspect_names)
    with ThreadPoolExecutor(2) as pool:
        alone = list(pool.map(lambda document: model.analyse([document])[0], documents))
    assert (np.array(alone) == model.analyse(documents)).all()


def test_a_loaded_model_answers_and_learns_as_the_published_one(model, generate, tmp_path):
    registry, (documents, stars) = Registry(tmp_path), generate(50, seed=3)
    loaded = TextModel.load(registry, model.publish(registry, {}), model.settings)
    assert (loaded.version, loaded.learned_from, loaded.aspects) == (1, 600, model.aspects)
    ours, theirs = (one.learn_sentiment(documents, stars).refit_aspects(documents) for one in (model, loaded))
    assert (ours.analyse(documents) == theirs.analyse(documents)).all()


def test_a_model_of_format_1_keeps_its_aspects(generate, tmp_path):
    with tarfile.open(Path(__file__).parents[2] / "upgrade/format-1.tar.xz") as packed:
        packed.extractall(
            tmp_path, [one for one in packed if "backup/models/text/" in one.name], filter="data"
        )
    registry = Registry(tmp_path / "backup")
    old = LatestTextModel(registry, TextSettings()).get()
    names = registry.manifest(KIND, 2).details["names"]
    assert (old.version, old.revision, old.aspect_names) == (2, 1, names)
    assert old.describe(" ".join(old.aspects[1].words[:3])).sentences[0].aspect == names[1]
    refitted = old.refit_aspects(generate(600)[0])
    stored = TextModel.load(registry, refitted.publish(registry, {}), old.settings)
    assert (stored.revision, stored.aspect_names) == (1, names)


def test_a_stored_model_is_small_and_holds_no_rare_word(initial, generate, tmp_path):
    documents = generate(300)[0] + ["the tone of zelda4life and xanthippe, " * 9] * 20
    model = initial.learn_sentiment(documents, np.full(320, 5)).refit_aspects(documents)
    model.publish(Registry(tmp_path), {})
    stored = next(tmp_path.rglob("*.safetensors")).read_bytes()
    assert b"treble" in stored
    assert b"xanthippe" not in stored
    assert len(stored) < 5 << 20


def test_the_latest_model_skips_damaged_and_newer_files(model, tmp_path, monkeypatch):
    monkeypatch.setattr(LatestTextModel, "LOOK_EVERY", 0)
    registry = Registry(tmp_path)
    latest = LatestTextModel(registry, model.settings)
    assert latest.get().version == 0
    model.publish(registry, {})
    model.publish(registry, {})
    max(tmp_path.rglob("*.safetensors")).write_bytes(b"cut off")
    registry.publish(KIND, {"other": np.zeros(1)}, {"format": 1})
    newer = registry.publish(KIND, {"other": np.zeros(1)}, {"format": 99})
    with pytest.raises(NewerFormat):
        TextModel.load(registry, newer, model.settings)
    assert latest.get().version == 1
    version = model.publish(registry, {})
    assert latest.get().describe("fine").model_version == version


@given(st.integers(0, 10**9))
def test_schedules_move_on(count):
    assert min(next_refresh(count), next_aspect_refresh(count)) > count
