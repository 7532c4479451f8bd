"""Measures the compiled reader and the polarity model beside their peers, on public data.

    python -m benchmarks.text [arabic] [stars] [aspects] [speed]

With no names it runs all four. Times are CPU seconds of one thread, after compilation.
"""

import functools
import gzip
import json
import sys
import time

import numpy as np
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.linear_model import SGDRegressor
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import train_test_split
from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from benchmarks.inputs import DATA, HOTELS
from features.text.evaluation import evaluate_polarity
from features.text.model import ASPECT_SAMPLE, TextModel, next_aspect_refresh, next_refresh
from reviewcore.formats.facts import SENTIMENT_SCALE
from reviewcore.settings.text import TextSettings
from streams.files import ReadOptions, read

SETTINGS = TextSettings()
# The hotel reviewers' topics, and the aspect for each.
TOPICS = {
    "location": "location",
    "rooms": "room",
    "cleanliness": "cleanliness",
    "service": "service",
    "value": "price",
}


@functools.cache
def reviews_of(path):
    if not path.exists():
        raise FileNotFoundError(path.name)
    batches = read(path, ReadOptions(ids_optional=True))
    return [review for batch in batches for review in batch if review.words.strip() and review.rating]


def texts_and_stars(reviews):
    return [review.words for review in reviews], np.array([review.rating for review in reviews])


def arabic():
    reviews = reviews_of(DATA / "labelled/arabic_restaurants.csv.gz")
    report = evaluate_polarity([reviews], seeds=5)
    distinct, streamed = list({review.words: review for review in reviews}.values()), []
    signs = texts_and_stars(distinct)[1] > 3
    for seed in range(5):
        known, asked = train_test_split(distinct, test_size=0.3, random_state=seed, stratify=signs)
        texts, stars = texts_and_stars(asked)
        verdicts = TextModel.learned(SETTINGS, [known]).analyse(texts)["sentiment"]
        streamed.append(np.mean((verdicts > 0) == (stars > 3)))
    print("Accuracy on Arabic restaurants, five 70/30 splits")
    rows = {"polarity model": report, "the stream's model": {"accuracy": np.mean(streamed)}}
    for name, scores in (rows | report["baselines"]).items():
        print(f"  {name:28}{scores['accuracy']:.3f}")
    print(f"  {'always positive':28}{signs.mean():.3f}")


@functools.cache
def backtest():
    """Analyses the hotel reviews in time order, learning on the service's schedule."""
    texts, stars = texts_and_stars(reviews_of(HOTELS))
    model = TextModel.initial(SETTINGS)
    model.learn_sentiment(texts[-500:], stars[-500:]).refit_aspects(texts[-500:]).analyse(
        texts[:9]
    )  # compiles
    started = time.process_time()
    parts, done, learned, fitted = [], 0, 0, 0
    while done < len(texts):
        end = min(next_refresh(learned), next_aspect_refresh(fitted), len(texts))
        parts.append(model.analyse(texts[done:end]))
        if end == next_refresh(learned):
            model, learned = model.learn_sentiment(texts[learned:end], stars[learned:end]), end
        if end == next_aspect_refresh(fitted):
            model, fitted = model.refit_aspects(texts[max(0, end - 2 * ASPECT_SAMPLE) : end]), end
        done = end
    return model, np.concatenate(parts), time.process_time() - started


def stars():
    texts, truth = texts_and_stars(reviews_of(HOTELS))
    terms = HashingVectorizer(ngram_range=(1, 2), binary=True, alternate_sign=False)
    # The best of the rates 0.1, 0.25 and 0.5 on this file.
    sgd = SGDRegressor(alpha=1e-7, learning_rate="constant", eta0=0.25, fit_intercept=False, random_state=0)
    peer = np.full(len(texts), 4.0)
    for first in range(0, len(texts), 200):
        part = slice(first, first + 200)
        vectors = terms.transform(texts[part])
        if first:
            peer[part] += sgd.predict(vectors)
        sgd.partial_fit(vectors, truth[part] - 4)
    print(f"RMSE of stars from a review's own text, predicting then learning, {len(texts):,} hotel reviews")
    for name, guesses in {
        "ours": backtest()[1]["stars"],
        "hashed bigrams with SGD": peer,
        "the mean so far": (np.cumsum(truth) - truth + 4) / np.arange(1, len(truth) + 1),
    }.items():
        print(f"  {name:28}{root_mean_squared_error(truth, guesses.clip(1, 5)):.3f}")


def aspects():
    reviews, model = reviews_of(HOTELS), backtest()[0]
    print("Hotel aspects after the backtest")
    for aspect in model.aspects:
        print(f"  {aspect.name:28}{' '.join(aspect.words[:10])}")
    with gzip.open(HOTELS) as lines:
        given = {(row["user"], row["item"]): row["aspect_stars"] for row in map(json.loads, lines)}
    records = model.analyse([review.words for review in reviews])
    own = np.array([[given[one.user, one.item].get(topic, np.nan) for topic in TOPICS] for one in reviews])
    print("Correlation with the reviewer's stars for a topic.")
    print("'Apart' is those stars less the reviewer's mean for the five topics.")
    print(f"  {'topic':13}  reviews  aspect   whole   apart: aspect   whole")
    for column, (topic, name) in enumerate(TOPICS.items()):
        best = model.aspect_names.index(name)
        rows = (records["mentions"][:, best] > 0) & ~np.isnan(own).any(axis=1)
        local = records["aspect_sentiment"][rows, best] / records["mentions"][rows, best] / SENTIMENT_SCALE
        truth = own[rows, column]
        table = np.corrcoef([local, records["sentiment"][rows], truth, truth - own[rows].mean(axis=1)])
        print(
            f"  {topic:13}{rows.sum():9,}"
            f"{table[0, 2]:8.2f}{table[1, 2]:8.2f}{table[0, 3]:16.2f}{table[1, 3]:8.2f}"
        )


def speed():
    texts = texts_and_stars(reviews_of(HOTELS))[0]
    model, _, everything = backtest()
    vader, sample = SentimentIntensityAnalyzer(), texts[::40]
    started = time.process_time()
    for first in range(0, len(texts), 500):
        model.analyse(texts[first : first + 500])
    middle = time.process_time()
    for text in sample:
        vader.polarity_scores(text)
    ours, theirs = len(texts) / (middle - started), len(sample) / (time.process_time() - middle)
    print("Hotel reviews a second")
    print(f"  {'our whole analysis':28}{ours:,.0f} ({ours / theirs:.0f} times VADER)")
    print(f"  {'with learning and fitting':28}{len(texts) / everything:,.0f} ({everything:.1f} s in all)")
    print(f"  {'VADER, every 40th review':28}{theirs:,.0f}")


if __name__ == "__main__":
    PARTS = {part.__name__: part for part in (arabic, stars, aspects, speed)}
    if set(sys.argv[1:]) - set(PARTS):
        sys.exit(__doc__)
    for chosen in sys.argv[1:] or PARTS:
        try:
            PARTS[chosen]()
        except FileNotFoundError as missing:
            print(f"skipped {chosen}: {missing} is absent; set REVIEW_DATA to the folder that holds it")
