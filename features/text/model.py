"""The text model: what each sentence of a review is about, and how its writer feels."""

import logging
import threading
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from features.text.arrays import Floats, Indices
from features.text.aspects import Topics
from features.text.feelings import FeelingModel, feelings, totals
from features.text.fitting import fit_topics
from features.text.keywords import Frequencies
from features.text.lexicon import Lexicon, load_lexicon
from features.text.markup import plain
from features.text.mentions import add_aspects
from features.text.stars import StarModel
from features.text.terms import terms_of
from features.text.tokens import scans
from reviewcore.contract.answers import Aspect, Sentence, TextAnalysis
from reviewcore.contract.events import Event, Review
from reviewcore.errors import BadInput, NewerFormat, check_format
from reviewcore.formats.facts import ANALYSIS, Records
from reviewcore.registry import DamagedModel, Registry
from reviewcore.settings.text import TextSettings

KIND = "text"
FORMAT = 1
FIRST_FIT = 250  # the fewest reviews with text that are worth fitting aspects on
ASPECT_SAMPLE = 5_000  # the most that a fit reads
SHUFFLE_WINDOW = 50_000
LONG_TEXT = 60  # words
DIGITS = 4  # in answers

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
    if reviews_so_far < FIRST_FIT:
        return FIRST_FIT
    return min(reviews_so_far * (2 if reviews_so_far < 4_000 else 4), reviews_so_far + 500_000)


@dataclass(frozen=True, eq=False)
class TextModel:
    """Immutable and safe to share between threads: the methods that learn give a new model."""

    settings: TextSettings
    lexicon: Lexicon
    stars: StarModel
    feelings: FeelingModel
    frequencies: Frequencies
    topics: Topics | None = None
    learned_from: int = 0  # reviews given to `learn_sentiment`
    version: int = 0  # in the registry; 0 if it was not loaded from one

    @classmethod
    def initial(cls, settings: TextSettings) -> Self:
        """Knows the lexicon only, and no aspects."""
        return cls(
            settings,
            load_lexicon(settings.sentiwordnet),
            StarModel.initial(),
            FeelingModel.initial(),
            Frequencies.initial(),
        )

    @classmethod
    def learned(cls, settings: TextSettings, batches: Iterable[list[Event]]) -> Self:
        """Learns sentiment and aspects from a stream of events, in bounded memory."""
        model, random = cls.initial(settings), np.random.default_rng(0)
        sample: list[str] = []
        reviews = (event for batch in batches for event in batch if isinstance(event, Review) and event.words)
        while window := list(islice(reviews, SHUFFLE_WINDOW)):
            # A file may be sorted by item or by stars, and an online learner remembers best what came last.
            window = [window[at] for at in random.permutation(len(window))]
            documents = [review.words for review in window]
            model = model.learn_sentiment(documents, np.array([review.rating or 0 for review in window]))
            fresh = round(ASPECT_SAMPLE * len(window) / model.learned_from)
            sample = [sample[at] for at in random.permutation(len(sample))[: ASPECT_SAMPLE - fresh]]
            sample += documents[:fresh]
        return model.refit_aspects(sample)

    @property
    def aspects(self) -> list[Aspect]:
        return self.topics.aspects if self.topics else []

    def analyse(self, documents: Sequence[str]) -> Records:
        """An ANALYSIS record for each document, whatever else is in the batch."""
        records = np.zeros(len(documents), ANALYSIS)
        records["revision"] = self.topics is not None
        for part, text in scans(documents):
            found, cues = records[part], self.lexicon.read(text)
            terms = terms_of(text, cues)
            scores = self.feelings.scores(terms)
            found["stars"] = self.stars.predict(terms)
            found["sentiment"] = self._verdicts(found["stars"], scores, text.document_bounds)
            found["keywords"], found["keyword_weights"] = self.frequencies.keywords(text, cues)
            if self.topics:
                add_aspects(found, text, cues, scores, self.topics)
        return records

    def _verdicts(self, stars: Floats, scores: Floats, bounds: Indices) -> Floats:
        """Stars tell the verdict best, but in a short text a lopsided shop's base rate drowns the words."""
        lengths = np.diff(bounds)
        own = (1 - self.feelings.evenness**4) * np.exp(-((lengths / LONG_TEXT) ** 4))
        mixed = own * feelings(scores, bounds) + (1 - own) * (stars - 3) / 2
        return np.where(lengths > 0, mixed, 0).astype(np.float32)

    def sentences(self, documents: Sequence[str]) -> Records:
        """A SENTENCE record for each sentence, in order."""
        parts = [np.zeros(0, SENTENCE)]
        for part, text in scans(documents):
            found, cues = np.zeros(len(text.spans), SENTENCE), self.lexicon.read(text)
            found["document"] = np.repeat(np.arange(part.start, part.stop), np.diff(text.first_sentences))
            found["start"], found["end"] = text.spans.T
            found["aspect"] = self.topics.assign(text.stems, text.first_words)[0] if self.topics else -1
            found["sentiment"] = feelings(self.feelings.scores(terms_of(text, cues)), text.first_words)
            found["intensity"] = totals(cues.valences, text.first_words)
            parts.append(found)
        return np.concatenate(parts)

    def describe(self, document: str) -> TextAnalysis:
        return self.describe_all([document])[0]

    def describe_all(self, documents: Sequence[str]) -> list[TextAnalysis]:
        """The answers for users. A document without words is neutral: three stars."""
        names = [*(aspect.name for aspect in self.aspects), None]
        answers = [
            TextAnalysis(round(sentiment, DIGITS), round(stars, DIGITS) or 3.0, [], self.version)
            for sentiment, stars in self.analyse(documents)[["sentiment", "stars"]].tolist()
        ]
        for at, start, end, aspect, sentiment, _ in self.sentences(documents).tolist():
            sentence = Sentence(plain(documents[at][start:end]), names[aspect], round(sentiment, DIGITS))
            answers[at].sentences.append(sentence)
        return answers

    def learn_sentiment(self, documents: Sequence[str], stars: NDArray[Any]) -> Self:
        """Goes on learning from new reviews. One whose stars are 0 adds to the word counts only."""
        stars = np.array(stars, np.float32)
        if stars.shape != (len(documents),) or not ((stars == 0) | (stars >= 1) & (stars <= 5)).all():
            raise BadInput("each review needs its stars, from 1 to 5, or 0 for none")
        model = replace(
            self,
            stars=StarModel(*map(np.copy, self.stars)),
            feelings=FeelingModel(*map(np.copy, self.feelings)),
            frequencies=Frequencies(*map(np.copy, self.frequencies)),
            learned_from=self.learned_from + len(documents),
            version=0,
        )
        for part, text in scans(documents):
            cues = self.lexicon.read(text)
            terms = terms_of(text, cues)
            model.stars.learn(terms, stars[part])
            model.feelings.learn(terms, stars[part])
            model.frequencies.learn(text, cues)
        return model

    def refit_aspects(self, documents: Sequence[str]) -> Self:
        """Fits the aspects, or refreshes them. Text with no recurring words leaves them as they are."""
        sample = documents[:: -(-len(documents) // ASPECT_SAMPLE) or 1]
        return replace(self, topics=fit_topics(sample, self.lexicon, self.settings, self.topics), version=0)

    def publish(self, registry: Registry, details: dict[str, Any]) -> int:
        tensors = {
            f"{type(part).__name__}.{name}": array
            for part in (self.stars, self.feelings, self.frequencies)
            for name, array in zip(part._fields, part, strict=True)
        }
        details = {**details, "format": FORMAT, "learned_from": self.learned_from}
        if self.topics:
            tensors["topics"] = self.topics.counts
            details |= {"names": self.topics.names, "words": self.topics.words}
        return registry.publish(KIND, tensors, details)

    @classmethod
    def load(cls, registry: Registry, version: int, settings: TextSettings) -> Self:
        manifest, tensors = registry.load(KIND, version)
        details = manifest.details
        try:
            check_format(f"{KIND} model {version}", details["format"], FORMAT)
            stars, feeling, frequencies = (
                [tensors[f"{part.__name__}.{name}"] for name in part._fields]
                for part in (StarModel, FeelingModel, Frequencies)
            )
            topics = (
                Topics(details["names"], details["words"], tensors["topics"]) if "names" in details else None
            )
            return cls(
                settings,
                load_lexicon(settings.sentiwordnet),
                StarModel(*stars),
                FeelingModel(*feeling),
                Frequencies(*frequencies),
                topics,
                details["learned_from"],
                version,
            )
        except KeyError as missing:
            raise DamagedModel(f"{KIND} model {version} lacks {missing}") from None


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
                except (DamagedModel, NewerFormat) as error:
                    self._damaged.add(version)
                    logging.getLogger(__name__).warning("skipped: %s", error)
