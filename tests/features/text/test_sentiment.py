import numpy as np
import pytest

from features.text.model import TextModel
from reviewcore.contract.events import Item, Review
from reviewcore.errors import BadInput
from reviewcore.settings.text import TextSettings


@pytest.mark.parametrize(
    ("text", "sign"),
    [
        ("Great amp", 1),
        ("This is not good", -1),
        ("It isn&#39;t very good", -1),
        ("I never had a problem", 1),
        ("It looks great but it is awful", -1),
        ("It looks awful but it is great", 1),
        ("No, it is good", 1),
        ("I wish it were good", -1),
        ("It fell apart", -1),
        ("Not bad at all", 1),
        ("Tuning couldn't be easier.", 1),
        ("It could not have been better", 1),
        ("I couldn't be happier", 1),
        ("Tuning could be easier.", -1),
        ("★★★★★", 1),
        ("★★★★☆", 1),
        ("★★☆☆☆", -1),
        ("★☆☆☆☆", -1),
        ("⭐️⭐️", -1),
        ("10/10", 1),
        ("😍", 1),
        ("👎", -1),
        ("المطعم ممتاااااز", 1),
        ("الأكل ليس جيد", -1),
        ("The box is blue", 0),
        ("Can't recommend it enough.", 1),
        ("I cannot praise this shop highly enough", 1),
        ("I can't recommend it.", -1),
        ("It is not good enough", -1),
        ("Without a doubt the best strings I own.", 1),
        ("No question the worst cable", -1),
        ("Who doesn't love these tuners?", 1),
        ("There's nothing better than these strings.", 1),
        ("Die Qualität ist hervorragend.", 1),
        ("Das war leider nicht gut", -1),
        ("They die in a week", -1),
        ("The adapter got hot and started to smoke.", -1),
        ("Never came :(", -1),
        ("No manual 😡", -1),
        ("Kindly improve your packaging", -1),
        ("Please fix the zip", -1),
    ],
)
def test_the_lexicon_gives_the_start(initial, text, sign):
    answer = initial.describe(text)
    assert np.sign(round(answer.sentiment, 2)) == np.sign(answer.sentences[0].sentiment) == sign


def test_stars_teach_words_that_no_lexicon_has(initial, model):
    assert initial.describe("zorp").sentiment == pytest.approx(0, abs=0.01)
    liked, disliked = model.describe_all(["They are zorp.", "They are blick."])
    assert liked.sentiment > 0.3 > -0.3 > disliked.sentiment
    assert liked.expected > 4 > 2.5 > disliked.expected


def test_a_denied_fault_is_praise_whatever_the_stars_taught(initial):
    texts = ["not bad at all for the money", "not at all worth the money", "great tone"]
    learned = initial.learn_sentiment(texts * 200, np.tile([3, 1, 5], 200))
    assert learned.describe("Not bad at all for the money.").sentences[0].sentiment > 0


def test_the_domain_overrules_the_lexicon(initial):
    texts = ["short wait", "long battery life", "sick tone", "long wait", "short battery life", "cute tone"]
    stars = np.array([5, 5, 5, 1, 1, 1])
    learned = initial.learn_sentiment(texts * 200, np.tile(stars, 200))
    assert (np.sign(learned.sentences(texts)["sentiment"]) == np.sign(stars - 3)).all()
    assert (learned.sentences(texts)["intensity"] == initial.sentences(texts)["intensity"]).all()


def test_learning_continues_and_leaves_the_old_model_alone(initial, generate):
    documents, stars = generate(100)
    before = initial.analyse(documents)
    at_once = initial.learn_sentiment(documents, stars)
    in_steps = initial.learn_sentiment(documents[:30], stars[:30]).learn_sentiment(documents[30:], stars[30:])
    assert (at_once.analyse(documents) == in_steps.analyse(documents)).all()
    assert (initial.analyse(documents) == before).all()
    assert (initial.learned_from, in_steps.learned_from) == (0, 100)


def test_reviews_without_stars_or_words_teach_no_sentiment(initial):
    learned = initial.learn_sentiment(["zorp is great", "", "..."], np.array([0, 5, 1]))
    assert learned.describe("zorp is great") == initial.describe("zorp is great")


@pytest.mark.parametrize("stars", [[6], [np.nan], [5, 5]])
def test_bad_stars_are_refused(initial, stars):
    with pytest.raises(BadInput, match="stars"):
        initial.learn_sentiment(["fine"], np.array(stars))


def test_a_file_sorted_by_stars_is_learned_as_well(initial, generate):
    pairs = sorted(zip(*generate(600), strict=True), key=lambda pair: -pair[1])
    events = [[Review("u", "i", float(stars), "", text), Item("i")] for text, stars in pairs]
    learned = TextModel.learned(initial.settings, events)
    assert (learned.learned_from, len(learned.aspects)) == (600, 4)
    assert learned.describe("The sound and the tone").expected > 3


def test_sentiwordnet_takes_the_place_of_the_default(real_data):
    model = TextModel.initial(TextSettings(sentiwordnet=real_data("resources/SentiWordNet_3.0.0.txt.gz")))
    assert np.sign(model.sentences(["estimable", "not estimable", "lol"])["intensity"]).tolist() == [1, -1, 0]


@pytest.mark.parametrize("content", ["", "<html>Not found</html>"])
def test_a_wrong_sentiwordnet_file_is_named(tmp_path, content):
    (tmp_path / "words.txt").write_text(content)
    with pytest.raises(BadInput, match=r"words\.txt is not SentiWordNet"):
        TextModel.initial(TextSettings(sentiwordnet=tmp_path / "words.txt"))


def test_sentences_are_given_as_plain_text(initial):
    answer = initial.describe("It&#8217;s <b>very</b> good.<br>Tom &amp; I <i>love it</i>")
    assert [sentence.text for sentence in answer.sentences] == ["It’s very good.", "Tom & I love it"]
