from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from features.text.model import TextModel
from reviewcore.settings.text import TextSettings

PROBES = ["tone and treble", "battery and charger", "price and discount", "courier and parcel"]


def aspects_of(model):
    return model.sentences(PROBES)["aspect"].tolist()


def test_planted_topics_are_found_and_moods_are_not(model):
    assert sorted(aspects_of(model)) == [0, 1, 2, 3]
    assert len({aspect.name for aspect in model.aspects}) == 4
    assert not {"great", "terrible", "the"} & {word for aspect in model.aspects for word in aspect.words}
    assert model.describe("I love it").sentences[0].aspect is None


def test_fitting_repeats_exactly(initial, model, generate):
    assert initial.refit_aspects(generate(600)[0]).aspects == model.aspects


def test_a_refresh_keeps_places_and_names(model, generate):
    refreshed = model.refit_aspects(generate(900, seed=1)[0])
    assert [aspect.name for aspect in refreshed.aspects] == [aspect.name for aspect in model.aspects]
    assert aspects_of(refreshed) == aspects_of(model)


def test_new_aspects_come_after_the_known_ones(model, generate):
    topics = [*(" ".join(aspect.words[:6]) for aspect in model.aspects), "strap buckle leather stitching"]
    grown = replace(model, settings=TextSettings(aspects=5)).refit_aspects(generate(900, 2, topics)[0])
    assert aspects_of(grown) == aspects_of(model)
    assert grown.sentences(["leather strap"])["aspect"].tolist() == [4]


def test_seeds_come_first_with_their_names(generate):
    seeds = {"Shipping": ["Courier", "parcels"], "Warranty": ["guarantee"], "Audio": ["tone"]}
    model = TextModel.initial(TextSettings(aspects=5, seeds=seeds)).refit_aspects(generate(600)[0])
    assert [aspect.name for aspect in model.aspects[:3]] == list(seeds)
    found = model.describe("The postage and packaging. A guarantee. The bass and treble.").sentences
    assert [sentence.aspect for sentence in found] == list(seeds)


@pytest.mark.parametrize("seeds", [{"a": []}, {" ": ["x"]}, {"a": ["!"]}, {"a": ["x"], "b": ["y"]}])
def test_bad_seeds_are_refused(seeds):
    with pytest.raises(ValidationError, match="seed"):
        TextSettings(aspects=1, seeds=seeds)


@pytest.mark.parametrize("documents", [[], [""], ["great"] * 300, ["👍"] * 300, ["one odd sentence"]])
def test_text_without_topics_changes_nothing(initial, model, documents):
    assert initial.refit_aspects(documents).aspects == []
    assert model.refit_aspects(documents).aspects == model.aspects


@given(st.lists(st.lists(st.sampled_from(["tone", "cord", "الألعاب", "好", "3", ".", "good"])), max_size=30))
def test_any_small_sample_can_be_fitted(initial, model, sample):
    documents = [" ".join(words) for words in sample]
    names = [aspect.name for aspect in initial.refit_aspects(documents).refit_aspects(documents).aspects]
    assert len(set(names)) == len(names) <= 4
    assert [a.name for a in model.refit_aspects(documents).aspects] == [a.name for a in model.aspects]
