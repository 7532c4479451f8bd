"""The text model: what each sentence of a review is about, and how its writer feels."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from features.text.aspects import Topics, fit_topics
from features.text.keywords import Frequencies
from features.text.lexicon import Lexicon, load_lexicon
from features.text.mentions import add_mentions, pick_quotes
from features.text.sentiment import Sentiment, totals
from features.text.tokens import scans
from reviewcore.answers import Aspect, Sentence, TextAnalysis
from reviewcore.events import Event, Review
from reviewcore.facts import ANALYSIS, SENTIMENT_SCALE, Records
from reviewcore.registry import DamagedModel, Registry
from reviewcore.settings.text import TextSettings

KIND = "text"
FIRST_FIT = 300
ASPECT_SAMPLE = 5_000

SENTENCE = np.dtype(
    [
        ("document", "<i4"),
        ("start", "<i4"),  # characters into the document
        ("end", "<i4"),
        ("aspect", "i1"),  # -1 where there is none
        ("sentiment", "<f4"),  # -1 to 1
        ("intensity", "<f4"),  # the sum of the lexicon's scores alone
    ]
)


def next_refresh(reviews_so_far: int) -> int:
    """The count of reviews at which sentiment next learns from those that have come since."""
    return reviews_so_far + min(max(reviews_so_far // 5, 50), 10_000)


def next_aspect_refresh(reviews_so_far: int) -> int:
    """The count of reviews with text at which the aspects are next fitted."""
    return FIRST_FIT if reviews_so_far < FIRST_FIT else min(3 * reviews_so_far, reviews_so_far + 500_000)


@dataclass(frozen=True, eq=False)
class TextModel:
    """Immutable and safe to share between threads: the methods that learn give a new model."""

    settings: TextSettings
    lexicon: Lexicon
    sentiment: Sentiment
    frequencies: Frequencies
    topics: Topics | None = None
    learned_from: int = 0  # reviews given to `learn_sentiment`
    version: int = 0  # in the registry; 0 if it was not loaded from one

    @classmethod
    def initial(cls, settings: TextSettings) -> Self:
        """Knows the lexicon only, and no aspects."""
        return cls(settings, load_lexicon(settings.sentiwordnet), Sentiment.initial(), Frequencies.initial())

    @classmethod
    def learned(cls, settings: TextSettings, batches: Iterable[list[Event]]) -> Self:
        """Learns sentiment and aspects from a stream of events, in bounded memory."""
        model = cls.initial(settings)
        sample: list[str] = []
        random, seen = np.random.default_rng(0), 0
        for batch in batches:
            reviews = [event for event in batch if isinstance(event, Review) and event.words]
            documents = [review.words for review in reviews]
            model = model.learn_sentiment(documents, np.array([review.rating or 0 for review in reviews]))
            for document in documents:
                seen += 1
                if seen <= ASPECT_SAMPLE:
                    sample.append(document)
                elif (place := int(random.random() * seen)) < ASPECT_SAMPLE:
                    sample[place] = document
        return model.refit_aspects(sample)

    @property
    def aspects(self) -> list[Aspect]:
        return self.topics.aspects if self.topics else []

    def analyse(self, documents: Sequence[str]) -> Records:
        """An ANALYSIS record for each document, whatever else is in the batch."""
        records = np.zeros(len(documents), ANALYSIS)
        records["has_aspects"] = self.topics is not None
        for part, text in scans(documents):
            found, cues = records[part], self.lexicon.read(text)
            stars, scores = self.sentiment.score(text, cues)
            written = np.diff(text.first_sentences) > 0
            found["stars"], found["sentiment"] = stars * written, (stars - 3) / 2 * written
            found["keywords"], found["keyword_weights"] = self.frequencies.keywords(text, cues)
            if self.topics and written.any():
                aspects = self.topics.assign(text, text.first_words)
                feelings = np.tanh(totals(scores, text.first_words))
                add_mentions(
                    text.first_sentences, aspects, feelings, found["mentions"], found["aspect_sentiment"]
                )
                picks = pick_quotes(text.first_sentences, text.spans, aspects, feelings)
                quotes, real = found["quotes"], picks >= 0
                quotes["start"] = text.spans[picks, 0] * real
                quotes["length"] = (text.spans[picks, 1] - text.spans[picks, 0]) * real
                quotes["aspect"] = aspects[picks] * real
                quotes["sentiment"] = np.rint(feelings[picks] * SENTIMENT_SCALE) * real
        return records

    def sentences(self, documents: Sequence[str]) -> Records:
        """A SENTENCE record for each sentence, in order."""
        parts = [np.zeros(0, SENTENCE)]
        for part, text in scans(documents):
            found, cues = np.zeros(len(text.spans), SENTENCE), self.lexicon.read(text)
            found["document"] = np.repeat(np.arange(part.start, part.stop), np.diff(text.first_sentences))
            found["start"], found["end"] = text.spans.T
            found["aspect"] = self.topics.assign(text, text.first_words) if self.topics else -1
            found["sentiment"] = np.tanh(totals(self.sentiment.score(text, cues)[1], text.first_words))
            found["intensity"] = totals(cues.valences, text.first_words)
            parts.append(found)
        return np.concatenate(parts)

    def describe(self, document: str) -> TextAnalysis:
        record = self.analyse([document])[0]
        sentences = [
            Sentence(document[start:end], self.aspects[aspect].name if aspect >= 0 else None, feeling)
            for _, start, end, aspect, feeling, _ in self.sentences([document]).tolist()
        ]
        return TextAnalysis(
            float(record["sentiment"]), float(record["stars"]) or 3.0, sentences, self.version
        )

    def learn_sentiment(self, documents: Sequence[str], stars: NDArray[Any]) -> Self:
        """Goes on learning from new reviews. One whose stars are 0 adds to the word counts only."""
        stars = np.asarray(stars, np.float32)
        sentiment = Sentiment(*(array.copy() for array in self.sentiment))
        frequencies = Frequencies(self.frequencies.counts.copy())
        rated = np.flatnonzero(stars > 0)
        for part, text in scans([documents[at] for at in rated]):
            cues = self.lexicon.read(text)
            sentiment.learn(text, cues, stars[rated[part]])
            frequencies.learn(text, cues)
        count = self.learned_from + len(documents)
        return replace(self, sentiment=sentiment, frequencies=frequencies, learned_from=count, version=0)

    def refit_aspects(self, documents: Sequence[str]) -> Self:
        """Fits the aspects, or refreshes them. Text with no recurring words leaves them as they are."""
        sample = documents[:: -(-len(documents) // ASPECT_SAMPLE) or 1]
        return replace(self, topics=fit_topics(sample, self.lexicon, self.settings, self.topics), version=0)

    def publish(self, registry: Registry, details: dict[str, Any]) -> int:
        tensors = {**self.sentiment._asdict(), "frequencies": self.frequencies.counts}
        details = {**details, "learned_from": self.learned_from}
        if self.topics:
            tensors["topics"] = self.topics.counts
            details |= {"names": self.topics.names, "words": self.topics.words}
        return registry.publish(KIND, tensors, details)

    @classmethod
    def load(cls, registry: Registry, version: int, settings: TextSettings) -> Self:
        manifest, tensors = registry.load(KIND, version)
        details = manifest.details
        return cls(
            settings,
            load_lexicon(settings.sentiwordnet),
            Sentiment(*(tensors[name] for name in Sentiment._fields)),
            Frequencies(tensors["frequencies"]),
            Topics(details["names"], details["words"], tensors["topics"]) if "topics" in tensors else None,
            details["learned_from"],
            version,
        )


class LatestTextModel:
    """Follows the registry, so that a new version serves without a restart."""

    LOOK_EVERY = 0.2  # seconds

    def __init__(self, registry: Registry, settings: TextSettings) -> None:
        self._registry = registry
        self._model = TextModel.initial(settings)
        self._damaged: set[int] = set()
        self._next_look = 0.0
        self._lock = threading.Lock()

    def get(self) -> TextModel:
        """The newest sound version, or the initial model while there is none."""
        with self._lock:
            if time.monotonic() >= self._next_look:
                self._look()
                self._next_look = time.monotonic() + self.LOOK_EVERY
            return self._model

    def _look(self) -> None:
        for version in reversed(self._registry.versions(KIND)):
            if version == self._model.version:
                return
            if version not in self._damaged:
                try:
                    self._model = TextModel.load(self._registry, version, self._model.settings)
                    return
                except DamagedModel as error:
                    self._damaged.add(version)
                    logging.getLogger(__name__).warning("skipped: %s", error)
