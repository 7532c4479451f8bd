"""Measures the compiled and the careful reader on labelled public data, beside their baselines.

    python -m benchmarks.readers [aspects] [sentences] [languages] [quotes] [complaints]

With no names it runs all five, which takes about half an hour of one core. Nothing learns from a label.
"""

import functools
import gzip
import json
import sys
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
from sklearn.metrics import balanced_accuracy_score, f1_score
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from benchmarks.inputs import DATA, INSTRUMENTS, present
from benchmarks.text import reviews_of, texts_and_stars
from features.insights.quotes import BEYOND_DOUBT
from features.text.careful.reader import CarefulReader
from features.text.careful.teaching import teach
from features.text.mentions import LONGEST_QUOTE, SHORTEST_QUOTE
from features.text.model import TextModel
from reviewcore.settings.text import TextSettings

YELP, OPINIONS = DATA / "yelp.csv.zip", DATA / "labelled/restaurant_opinions.jsonl.gz"
SEEDS = {
    "food": ["food", "dish", "taste"],
    "service": ["service", "staff", "waiter"],
    "price": ["price", "value", "expensive"],
    "ambience": ["atmosphere", "decor", "music"],
}
REVIEWS_OF_A_SIGN, COMPLAINTS = 50, 100


@functools.cache
def networks():
    from features.text.careful.networks import Networks

    return Networks(TextSettings())


@functools.cache
def models_of(path, seeded=False):
    """The text model as it is learned from a file, and once it is taught."""
    settings = TextSettings(seeds=SEEDS if seeded else {})
    model, sample = TextModel.learned_sentiment(settings, [reviews_of(path)])
    model = model.refit_aspects(sample).refit_topics(sample)
    taught = teach(model.aspect_model.definitions, sample, model.lexicon, networks(), settings.encoder)
    return model, replace(model, aspect_model=model.aspect_model.taught(*taught))


@functools.cache
def opinions():
    with gzip.open(OPINIONS) as lines:
        return [json.loads(line) for line in lines]


def aspects():
    rows = [row for row in opinions() if len({topic for topic, _ in row["opinions"]}) == 1]
    rows = [row for row in rows if row["opinions"][0][0] in SEEDS]
    texts, truth = [row["text"] for row in rows], np.array([row["opinions"][0][0] for row in rows])
    print(f"Macro F1 of aspects on {len(rows):,} one-topic restaurant sentences, having learned from Yelp")
    print("With no seeds, each aspect counts as its commonest topic. A sentence with no aspect is a miss.")
    for seeded in (True, False):
        untaught, taught = models_of(YELP, seeded)
        print(f"  {'seeded' if seeded else 'no seeds'}: {', '.join(taught.aspect_names)}")
        found = untaught.sentences(texts)
        topics = found["aspect"][np.searchsorted(found["document"], range(len(texts)))]
        for name, guesses in {
            "careful": _first_aspects(CarefulReader(taught, networks()).describe_all(texts)),
            "compiled, taught": _first_aspects(taught.describe_all(texts)),
            "compiled, untaught": _first_aspects(untaught.describe_all(texts)),
            "sentence LDA": np.array([*untaught.topics.names, ""])[topics],
            "always food": np.full(len(texts), "food"),
        }.items():
            if not seeded:
                commonest = {one: Counter(truth[guesses == one]).most_common(1)[0][0] for one in set(guesses)}
                guesses = [one and commonest[one] for one in guesses]
            print(f"    {name:26}{f1_score(truth, guesses, labels=list(SEEDS), average='macro'):.3f}")


def _first_aspects(answers):
    return np.array([answer.sentences[0].aspect or "" for answer in answers])


def _balanced_accuracy(model, texts, liked):
    vader = SentimentIntensityAnalyzer()
    for name, scores in {
        "careful": CarefulReader(model, networks()).analyse(texts)["sentiment"],
        "compiled": model.analyse(texts)["sentiment"],
        "VADER": np.array([vader.polarity_scores(text)["compound"] for text in texts]),
        "always positive": np.ones(len(texts)),
    }.items():
        print(f"    {name:26}{balanced_accuracy_score(liked, scores > 0):.3f}")


def sentences():
    texts, stars = texts_and_stars(reviews_of(DATA / "labelled/product_sentences.csv.gz"))
    print(f"Balanced accuracy on {len(texts):,} product sentences")
    for name, model in {
        "having learned from Instruments": models_of(INSTRUMENTS)[1],
        "with nothing learned": TextModel.initial(TextSettings()),
    }.items():
        print(f"  {name}")
        _balanced_accuracy(model, texts, stars > 3)


def languages():
    print(f"Balanced accuracy with nothing learned, on {REVIEWS_OF_A_SIGN} reviews of each sign")
    for language in ("de", "es"):
        texts, stars = texts_and_stars(reviews_of(DATA / f"labelled/marc_{language}.csv.gz"))
        shuffled = np.random.default_rng(0).permutation(len(texts))
        chosen = np.r_[*(shuffled[side[shuffled]][:REVIEWS_OF_A_SIGN] for side in (stars > 3, stars < 3))]
        print(f"  {language}")
        _balanced_accuracy(TextModel.initial(TextSettings()), [texts[at] for at in chosen], stars[chosen] > 3)


def quotes():
    texts = [row["text"] for row in opinions()]
    signs = np.array([" ".join(sorted({sign for _, sign in row["opinions"]})) for row in opinions()])
    untaught, taught = models_of(YELP)
    print(f"Quotes among {len(texts):,} restaurant sentences, having learned from Yelp")
    print("Strictly, one is right only if all its labels have its sign. Else mixed and neutral are left out.")
    print(
        f"  {'':22}{'praise':>30}{'complaints':>30}\n  {'':22}"
        + f"{'right':>10}{'strictly':>10}{'quoted':>10}" * 2
    )
    for name, found in {
        "careful": CarefulReader(taught, networks()).analyse(texts)["quotes"]["sentiment"][:, 0],
        "compiled, taught": taught.analyse(texts)["quotes"]["sentiment"][:, 0],
        "compiled, untaught": untaught.analyse(texts)["quotes"]["sentiment"][:, 0],
        "every sentence": taught.analyse(texts)["sentiment"],
    }.items():
        is_clear, shares = np.isin(signs, ["positive", "negative"]), []
        for quoted, true in [(found > 0, signs == "positive"), (found < 0, signs == "negative")]:
            shares += [true[quoted & is_clear].mean(), true[quoted].mean(), quoted[true].mean()]
        print(f"  {name:22}" + "".join(f"{share:10.3f}" for share in shares))


def complaints():
    """Prints complaints that may be shown, from reviews in random order, to be labelled by reading them."""
    for path in (INSTRUMENTS, YELP):
        model, reviews, shown = models_of(path)[1], reviews_of(path), []
        order = iter(np.random.default_rng(0).permutation(len(reviews)))
        while len(shown) < COMPLAINTS:
            shown += _complaints_in([reviews[at] for at in islice(order, 100)], model)
        print(f"Complaints in {path.name}")
        for number, (stars, aspect, confidence, text) in enumerate(shown[:COMPLAINTS], 1):
            print(f"{number:4} {stars:.0f}* {confidence} {aspect}: {text}")


def _complaints_in(reviews, model):
    """To save time, it reads only the sentences that could pass: short ones with a negative clause."""
    answers = model.describe_all([review.words for review in reviews])
    sentences = [
        (review.rating, one.text)
        for review, answer in zip(reviews, answers, strict=True)
        for one in answer.sentences
        if SHORTEST_QUOTE <= len(one.text) <= LONGEST_QUOTE and one.sentiment < 0
    ]
    found = CarefulReader(model, networks()).analyse([text for _, text in sentences])["quotes"][:, 0]
    return [
        (stars, model.aspect_names[quote["aspect"]], -quote["sentiment"], text)
        for (stars, text), quote in zip(sentences, found, strict=True)
        if quote["sentiment"] < 0 and (stars <= 3 or -quote["sentiment"] >= BEYOND_DOUBT)
    ]


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (aspects, sentences, languages, quotes, complaints)}
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(__doc__)
    if present(YELP, OPINIONS, INSTRUMENTS):
        for chosen in sys.argv[1:] or PARTS:
            PARTS[chosen]()
