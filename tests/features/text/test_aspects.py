from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from features.text.aspects import definitions as edits
from features.text.model import TextModel
from reviewcore.errors import BadInput
from reviewcore.settings.text import TextSettings

ZIPS = [f"The zip is {verdict}, I find {n}." for n, verdict in enumerate(["great", "awful"] * 40)]
PEDALS = [f"The pedal is great. I love this pedal {n}." for n in range(80)]


def opinions_of(model, text):
    (sentence,) = model.describe(text).sentences
    return [(opinion.aspect, opinion.sentiment > 0) for opinion in sentence.opinions]


def changed(model, change, *arguments):
    aspects = model.aspect_model
    return replace(model, aspect_model=aspects.redefined(change(aspects.definitions, *arguments)))


def test_the_common_aspects_that_the_text_supports_are_opened(model):
    assert set(model.aspect_names) == {"sound", "battery", "price", "delivery"}
    assert opinions_of(model, "The postage is awful") == [("delivery", False)]
    assert opinions_of(model, "The warehouse is awful") == [("delivery", False)]  # gathered from the text
    assert model.describe("I love it").sentences[0].aspect is None


def test_a_judged_part_is_discovered_and_a_kind_of_product_is_not(model, generate):
    roomy = replace(model, settings=TextSettings())
    grown = roomy.refit_aspects(generate(600)[0] + ZIPS + PEDALS)
    assert grown.aspect_names == [*model.aspect_names, "zip"]
    assert grown.revision > model.revision == roomy.refit_aspects(generate(600, seed=1)[0]).revision


def test_no_aspect_opens_by_itself_after_a_full_sample(generate):
    settled = TextModel.initial(TextSettings(aspects=6)).refit_aspects(generate(4000)[0])
    later = generate(600)[0] + ZIPS
    assert "zip" not in settled.refit_aspects(later).aspect_names
    assert "zip" in replace(settled, settings=TextSettings(aspects=7)).refit_aspects(later).aspect_names


def test_in_a_language_that_the_list_lacks_topics_serve(initial, generate):
    topics = ("aani basso kaiutin", "akku laturi johto", "hinta euro alennus", "posti paketti kuriiri")
    model = initial.refit_aspects(generate(600, topics=topics)[0])
    found = {model.describe(topic).sentences[0].aspect for topic in topics}
    assert found == set(model.aspect_names)
    assert (len(found), model.aspect_model.is_english) == (4, False)


@pytest.mark.parametrize(
    ("text", "opinions"),
    [
        ("Great price, terrible battery life.", [("price", True), ("battery", False)]),
        ("The tone is great but sadly, the battery is awful", [("sound", True), ("battery", False)]),
        ("The tone and the price were awful", [("sound", False), ("price", False)]),
        ("Great tone, great treble, and I love it", [("sound", True)]),
        ("Good price, terrible zipper.", [("price", True)]),
        ("A lovely zipper but a bad price", [("price", False)]),
        ("The price looked good but was awful", [("price", False)]),
    ],
)
def test_a_sentence_may_hold_several_opinions(initial, model, text, opinions):
    assert opinions_of(model, text) == opinions_of(initial, text) == opinions
    sentence = model.describe(text).sentences[0]
    assert len(opinions) == 1 or (sentence.aspect, sentence.sentiment > 0) in opinions
    assert model.analyse([text])["mentions"].sum() == len(opinions)


def test_a_renaming_reads_nothing_again_and_a_seed_follows_it(generate):
    documents = generate(600)[0]
    model = TextModel.initial(TextSettings(seeds={"cost": ["price"]})).refit_aspects(documents)
    renamed = changed(model, edits.renamed, "cost", "Value").refit_aspects(documents)
    assert (renamed.aspect_names, renamed.revision) == (["Value", *model.aspect_names[1:]], model.revision)


def test_merged_and_hidden_aspects_keep_their_places(model, generate):
    text, place = "Great price, terrible battery life.", model.aspect_names.index
    merged = changed(changed(model, edits.merged, "battery", "delivery"), edits.merged, "delivery", "sound")
    hidden = changed(merged, edits.with_hidden, "sound", True).refit_aspects(generate(600)[0])
    assert opinions_of(merged, text) == [("price", True), ("sound", False)]
    assert merged.aspects[place("battery")].merged_into == "sound"
    assert [name for name in hidden.aspect_names if name] == ["price"]
    assert hidden.analyse([text])["mentions"][0].nonzero()[0].tolist() == [place("price")]
    assert model.revision < merged.revision < hidden.revision
    firsts = merged.aspect_model.first_revisions
    assert (firsts[place("price")], firsts[place("sound")]) == (model.revision, merged.revision)
    assert changed(hidden, edits.with_hidden, "sound", False).aspect_names == merged.aspect_names


@pytest.mark.parametrize(
    ("change", "arguments", "cause"),
    [
        (edits.renamed, ("tone", "x"), "no aspect 'tone'; there are: "),
        (edits.renamed, ("sound", "Price"), "already"),
        (edits.renamed, ("sound", "a\nb"), "printable"),
        (edits.merged, ("sound", "sound"), "itself"),
        (edits.added, ("zip", ["!"]), "at least one word"),
    ],
)
def test_a_bad_change_names_its_cause(model, change, arguments, cause):
    with pytest.raises(BadInput, match=cause):
        changed(model, change, *arguments)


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
