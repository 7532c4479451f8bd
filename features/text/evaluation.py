"""Scores the polarity model on random splits, beside two plain baselines."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.dummy import DummyClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import accuracy_score, balanced_accuracy_score, precision_recall_fscore_support
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from tqdm import trange

from features.text.polarity import PolarityModel
from reviewcore.contract.events import Event, Review
from reviewcore.errors import BadInput

MEASURES = ("accuracy", "balanced_accuracy", "precision", "recall", "f1")
TEST_SHARE = 0.3
FEWEST_OF_A_CLASS = 5


def evaluate_polarity(batches: Iterable[list[Event]], seeds: int) -> dict[str, Any]:
    """Means over the splits: the polarity model's at the top level, the others' under "baselines".

    Precision, recall and F1 are of the positive class. A text counts once, so no copy crosses a split.
    """
    labelled = {
        event.words: 1 if event.rating > 3 else -1
        for batch in batches
        for event in batch
        if isinstance(event, Review) and event.rating and event.rating != 3 and event.words.strip()
    }
    signs = np.array(list(labelled.values()))
    positive, negative = int((signs > 0).sum()), int((signs < 0).sum())
    if min(positive, negative) < FEWEST_OF_A_CLASS:
        raise BadInput(
            f"polarity needs {FEWEST_OF_A_CLASS} different texts of each sign, "
            f"and there are {positive} positive and {negative} negative"
        )
    runs = [
        list(_scores(list(labelled), signs, seed))
        for seed in trange(seeds, desc="splits", delay=1, disable=None, leave=False)
    ]
    ours, words, dummy = (dict(zip(MEASURES, row, strict=True)) for row in np.mean(runs, axis=0).tolist())
    baselines = {"word TF-IDF SVM": words, "stratified dummy": dummy}
    return {**ours, "baselines": baselines, "positive": positive, "negative": negative, "seeds": seeds}


def _scores(documents: list[str], signs: NDArray[np.int64], seed: int) -> Iterator[list[float]]:
    known, asked, known_signs, truth = train_test_split(
        documents, signs, test_size=TEST_SHARE, random_state=seed, stratify=signs
    )
    for model in (
        PolarityModel(),
        make_pipeline(TfidfVectorizer(), LinearSVC(random_state=seed)),
        DummyClassifier(strategy="stratified", random_state=seed),
    ):
        try:
            answers = model.fit(known, known_signs).predict(asked)
        except ValueError as error:
            raise BadInput(f"the texts cannot be learned from: {error}") from None
        rest = precision_recall_fscore_support(truth, answers, average="binary", zero_division=0)[:3]
        yield [accuracy_score(truth, answers), balanced_accuracy_score(truth, answers), *rest]
