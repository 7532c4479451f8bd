from dataclasses import replace

from reviewcore.settings.text import TextSettings

PROBES = ["tone and treble", "battery and charger", "price and discount", "courier and parcel"]


def topics_of(model):
    return model.sentences(PROBES)["aspect"].tolist()


def test_planted_topics_are_found_and_general_opinions_are_not(model):
    assert sorted(topics_of(model)) == [0, 1, 2, 3]
    assert not {"great", "terrible", "the"} & {word for topic in model.topics.aspects for word in topic.words}
    assert model.sentences(["I love it"])["aspect"].tolist() == [-1]


def test_fitting_repeats_exactly(initial, model, generate):
    assert initial.refit_topics(generate(600)[0]).topics.aspects == model.topics.aspects


def test_a_refresh_keeps_places_and_names(model, generate):
    refreshed = model.refit_topics(generate(900, seed=1)[0])
    assert refreshed.topics.names == model.topics.names
    assert topics_of(refreshed) == topics_of(model)


def test_new_topics_come_after_the_known_ones(model, generate):
    topics = [*(" ".join(one.words[:6]) for one in model.topics.aspects), "strap buckle leather stitching"]
    grown = replace(model, settings=TextSettings(aspects=5)).refit_topics(generate(900, 2, topics)[0])
    assert topics_of(grown) == topics_of(model)
    assert grown.sentences(["leather strap"])["aspect"].tolist() == [4]
