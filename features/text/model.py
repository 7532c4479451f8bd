"""The text model, which is the compiled reader: the aspects and the sentiment of each clause of a review."""

import logging
import math
import threading
import time
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from features.text import storage
from features.text.answers import DIGITS, sentences_of
from features.text.arrays import Floats, Indices
from features.text.aspects.definitions import Definitions
from features.text.aspects.model import AspectModel, fit_aspects
from features.text.keywords import Frequencies
from features.text.lda.fitting import fit_topics
from features.text.lda.topics import Topics
from features.text.lexicon import Lexicon, load_lexicon
from features.text.mentions import add_aspects
from features.text.reading import Parsed, Reading, Refinement, read
from features.text.sentiment import SentimentModel, sentiments, totals
from features.text.stars import StarModel
from features.text.stored import KIND as KIND
from features.text.stored import REMOTE_LOOK_SECONDS
from features.text.terms import terms_of
from features.text.tokens import scans
from reviewcore.contract.answers import Aspect, TextAnalysis
from reviewcore.contract.events import Event, Review
from reviewcore.errors import BadInput, NewerFormat, Unavailable
from reviewcore.formats.facts import ANALYSIS, Records
from reviewcore.registry import DamagedModel, Registry
from reviewcore.settings.text import TextSettings

FIRST_FIT = 250  # the fewest reviews with text that are worth fitting aspects on
ASPECT_SAMPLE = 5_000  # the most that a fit reads
SHUFFLE_WINDOW = 50_000
LONG_TEXT = 60  # words

SENTENCE = np.dtype(
    [
        ("document", "<i4"),
        ("start", "<i4"),  # characters into the document
        ("end", "<i4"),
        ("aspect", "i1"),  # its LDA topic; -1 where there is none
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
    """Immutable and safe to share between threads: the methods that learn give a new model.

    >>> model = TextModel.initial(TextSettings())
    >>> (sentence,) = model.describe("Great price, terrible battery life.").sentences
    >>> [(opinion.aspect, opinion.sentiment > 0) for opinion in sentence.opinions]
    [('price', True), ('battery', False)]
    """

    settings: TextSettings
    lexicon: Lexicon
    stars: StarModel
    sentiment: SentimentModel
    frequencies: Frequencies
    aspect_model: AspectModel | None = None
    topics: Topics | None = None  # for ADLRP
    learned_from: int = 0  # reviews given to `learn_sentiment`
    version: int = 0  # in the registry; 0 if it was not loaded from one

    @classmethod
    def initial(cls, settings: TextSettings) -> Self:
        """Knows the lexicon only, and no aspects."""
        return cls(
            settings,
            load_lexicon(settings.sentiwordnet),
            StarModel.initial(),
            SentimentModel.initial(),
            Frequencies.initial(),
        )

    @classmethod
    def learned(cls, settings: TextSettings, batches: Iterable[list[Event]]) -> Self:
        """Learns sentiment, aspects and topics from a stream of events, in bounded memory."""
        model, sample = cls.learned_sentiment(settings, batches)
        return model.refit_aspects(sample).refit_topics(sample)

    @classmethod
    def learned_sentiment(
        cls, settings: TextSettings, batches: Iterable[list[Event]]
    ) -> tuple[Self, list[str]]:
        """Also gives an even sample of the texts."""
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
        return model, sample

    @property
    def aspects(self) -> list[Aspect]:
        """By their place in the stored sums, so with those that are hidden or merged."""
        return self.aspect_model.listed if self.aspect_model else []

    @property
    def aspect_names(self) -> list[str]:
        """By place; empty for an aspect that is hidden or merged into another."""
        return self.aspect_model.names if self.aspect_model else []

    @property
    def is_settled(self) -> bool:
        """Whether its aspects were chosen on a full sample. Until then, what it reads may be read again."""
        return self.aspect_model is not None and self.aspect_model.settled_at > 0

    @property
    def revision(self) -> int:
        """Of the analyses that it makes."""
        return self.aspect_model.revision if self.aspect_model else 0

    def analyse(self, documents: Sequence[str], refine: Refinement | None = None) -> Records:
        """An ANALYSIS record for each document, whatever else is in the batch."""
        records = np.zeros(len(documents), ANALYSIS)
        records["revision"] = self.revision
        for part, parsed, stars, reading in self._read(documents, refine):
            found = records[part]
            found["stars"], found["sentiment"] = stars, reading.document_sentiments
            found["keywords"], found["keyword_weights"] = self.frequencies.keywords(parsed.text, parsed.cues)
            if self.aspect_model:
                add_aspects(found, parsed, reading)
        return records

    def describe(self, document: str) -> TextAnalysis:
        return self.describe_all([document])[0]

    def describe_all(self, documents: Sequence[str], refine: Refinement | None = None) -> list[TextAnalysis]:
        """The answers for users. A document without words is neutral: three stars."""
        names, answers = (self.aspect_model or AspectModel.common()).names, []
        for part, parsed, stars, reading in self._read(documents, refine):
            answers += [
                TextAnalysis(round(sentiment, DIGITS), round(expected, DIGITS) or 3.0, [], self.version)
                for sentiment, expected in zip(
                    reading.document_sentiments.tolist(), stars.tolist(), strict=True
                )
            ]
            for document, sentence in sentences_of(parsed, reading, names):
                answers[part.start + document].sentences.append(sentence)
        return answers

    def _read(
        self, documents: Sequence[str], refine: Refinement | None
    ) -> Iterator[tuple[slice, Parsed, Floats, Reading]]:
        """Some of the documents at a time, with their expected stars."""
        for part, text in scans(documents):
            cues = self.lexicon.read(text)
            terms = terms_of(text, cues)
            parsed = Parsed(documents[part], text, cues, self.sentiment.scores(terms))
            stars = self.stars.predict(terms)
            verdicts = self._verdicts(stars, parsed.scores, text.document_bounds)
            reading = read(parsed, self.aspect_model or AspectModel.common(), verdicts)
            yield part, parsed, stars, refine(parsed, reading) if refine else reading

    def _verdicts(self, stars: Floats, scores: Floats, bounds: Indices) -> Floats:
        """Stars tell the verdict best, but in a short text a lopsided shop's base rate drowns the words."""
        lengths = np.diff(bounds)
        own = (1 - self.sentiment.class_balance**4) * np.exp(-((lengths / LONG_TEXT) ** 4))
        mixed = own * sentiments(scores, bounds) + (1 - own) * (stars - 3) / 2
        return np.where(lengths > 0, mixed, 0).astype(np.float32)

    def sentences(self, documents: Sequence[str]) -> Records:
        """A SENTENCE record for each sentence, in order: what ADLRP reads."""
        parts = [np.zeros(0, SENTENCE)]
        for part, text in scans(documents):
            found, cues = np.zeros(len(text.spans), SENTENCE), self.lexicon.read(text)
            found["document"] = part.start + text.sentence_owners
            found["start"], found["end"] = text.spans.T
            found["aspect"] = self.topics.assign(text.stems, text.first_words) if self.topics else -1
            found["sentiment"] = sentiments(self.sentiment.scores(terms_of(text, cues)), text.first_words)
            found["intensity"] = totals(cues.valences, text.first_words)
            parts.append(found)
        return np.concatenate(parts)

    def learn_sentiment(self, documents: Sequence[str], stars: NDArray[Any]) -> Self:
        """Goes on learning from new reviews. One whose stars are 0 adds to the word counts only."""
        stars = np.array(stars, np.float32)
        if stars.shape != (len(documents),) or not ((stars == 0) | (stars >= 1) & (stars <= 5)).all():
            raise BadInput("each review needs its stars, from 1 to 5, or 0 for none")
        model = replace(
            self,
            stars=StarModel(*map(np.copy, self.stars)),
            sentiment=SentimentModel(*map(np.copy, self.sentiment)),
            frequencies=Frequencies(*map(np.copy, self.frequencies)),
            learned_from=self.learned_from + len(documents),
            version=0,
        )
        for part, text in scans(documents):
            cues = self.lexicon.read(text)
            terms = terms_of(text, cues)
            model.stars.learn(terms, stars[part])
            model.sentiment.learn(terms, stars[part])
            model.frequencies.learn(text, cues)
        return model

    def refit_aspects(self, documents: Sequence[str], definitions: Definitions | None = None) -> Self:
        """Opens the aspects that the text supports, after its own or else after `definitions`."""
        if definitions is None:
            definitions = self.aspect_model.definitions if self.aspect_model else ()
        fitted = fit_aspects(thinned(documents), self.lexicon, self.settings, self.aspect_model, definitions)
        return replace(self, aspect_model=fitted, version=0)

    def refit_topics(self, documents: Sequence[str]) -> Self:
        """Fits the LDA, or refreshes it. Text with no recurring words leaves it as it is."""
        topics = fit_topics(thinned(documents), self.lexicon, self.settings, self.topics)
        return replace(self, topics=topics, version=0)

    def publish(self, registry: Registry, details: dict[str, Any]) -> int:
        parts = storage.Parts(self.stars, self.sentiment, self.frequencies, self.aspect_model, self.topics)
        return storage.publish(registry, parts, {**details, "learned_from": self.learned_from})

    @classmethod
    def load(cls, registry: Registry, version: int, settings: TextSettings) -> Self:
        parts, learned_from = storage.load(registry, version, settings)
        return cls(settings, load_lexicon(settings.sentiwordnet), *parts, learned_from, version)


def thinned(documents: Sequence[str]) -> Sequence[str]:
    """At most ASPECT_SAMPLE of them, evenly spread."""
    return documents[:: -(-len(documents) // ASPECT_SAMPLE) or 1]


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
                if self._registry.folder.is_remote:  # from now on no caller waits for the network
                    self._next_look = math.inf
                    threading.Thread(target=self._follow, args=[weakref.ref(self)], daemon=True).start()
            return self._model

    @staticmethod
    def _follow(reference: "weakref.ref[LatestTextModel]") -> None:
        while latest := reference():
            with suppress(Unavailable):  # the model in use goes on serving
                latest._look()
            del latest
            time.sleep(REMOTE_LOOK_SECONDS)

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
