"""A shop's aspects with the classifiers that assign them, and when history must be read again."""

import functools
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from features.text.arrays import Floats, Labels
from features.text.aspects.classifier import WordClassifier
from features.text.aspects.definitions import Definition, Definitions, all_common, places_of
from features.text.aspects.selection import is_covered, with_seeds, with_supported
from features.text.corpus import Corpus, corpus_of
from features.text.lda.fitting import REVIEWS_FOR_ALL, fit_topics
from features.text.lda.topics import FEATURE_WORDS, Topics
from features.text.lexicon import Lexicon
from reviewcore.contract.answers import Aspect
from reviewcore.settings.text import TextSettings

TOPIC_SEEDS = 15  # of a topic's words, where it serves as an aspect
FORMAT_1_REVISION, FIRST_REVISION = 1, 2


class EmbeddingHead(NamedTuple):
    """The careful reader's classifier, over the aspects and then "none"."""

    encoder: str
    weights: Floats  # dimensions by classes
    bias: Floats


@dataclass(frozen=True, eq=False)
class AspectModel:
    definitions: Definitions
    classifier: WordClassifier
    top_words: list[list[str]]  # for users to see
    # An even number, raised whenever history must be read again. The careful reader's results have the next
    # odd one.
    revision: int = 0
    # `text.aspects` when a full sample was read. No aspect opens by itself unless that setting is raised.
    settled_at: int = 0
    is_english: bool = True  # the examples are, so only then does the careful reader assign aspects
    head: EmbeddingHead | None = None  # set by teaching
    # By place, the revision from which it has meant what it does now. Empty if that is `revision` for all.
    defined_at: tuple[int, ...] = ()

    @classmethod
    @functools.cache
    def common(cls) -> "AspectModel":
        """Answers questions until the shop has aspects of its own."""
        known = all_common()
        return cls(known, WordClassifier.of_seeds(known), [one.words for one in known])

    @classmethod
    def of_topics(cls, topics: Topics, settled_at: int) -> Self:
        """The aspects of a model of format 1, which were its topics."""
        bias = np.full(len(topics.names), -max(topics.threshold, 0), np.float32)
        classifier = WordClassifier(topics.words, topics.log_lifts, bias)
        top_words = [one.words for one in topics.aspects]
        is_english = is_covered(topics.stems, topics.counts.sum(axis=1), with_translations=False)
        return cls(_defined_by(topics), classifier, top_words, FORMAT_1_REVISION, settled_at, is_english)

    @property
    def careful_revision(self) -> int:
        return max(self.revision, FIRST_REVISION) + 1

    @property
    def first_revisions(self) -> tuple[int, ...]:
        return self.defined_at or (self.revision,) * len(self.definitions)

    @functools.cached_property
    def places(self) -> Labels:
        """Where the mentions of each class count. The last is for -1, no aspect."""
        return np.array([*places_of(self.definitions), -1], np.int8)

    @functools.cached_property
    def names(self) -> list[str]:
        """By place; empty where the aspect is hidden or merged into another."""
        return [one.name if self.places[at] == at else "" for at, one in enumerate(self.definitions)]

    @functools.cached_property
    def listed(self) -> list[Aspect]:
        names = [one.name for one in self.definitions]
        return [
            Aspect(one.name, words, one.hidden, None if one.merged_into is None else names[one.merged_into])
            for one, words in zip(self.definitions, self.top_words, strict=True)
        ]

    def redefined(self, definitions: Definitions) -> Self:
        """For a change of names, merges or hiding, which the classifiers need not learn."""
        return replace(self, definitions=definitions).succeeding(self)

    def succeeding(self, earlier: "AspectModel | None") -> Self:
        """With the revision that it needs to take over from `earlier`."""
        ours, theirs = self.definitions, earlier.definitions if earlier else ()
        is_same = classes_of(ours) == classes_of(theirs) and places_of(ours) == places_of(theirs)
        revision = earlier.revision if earlier else 0
        revision = revision if is_same else next_revision(revision)
        known = dict(zip(_meanings(theirs), earlier.first_revisions if earlier else (), strict=True))
        defined_at = tuple(known.get(meaning, revision) for meaning in _meanings(ours))
        return replace(self, revision=revision, defined_at=defined_at)

    def taught(self, head: EmbeddingHead, classifier: WordClassifier, corpus: Corpus) -> Self:
        """The first teaching is worth reading history again for."""
        is_first = self.head is None or self.head.encoder != head.encoder
        return replace(
            self,
            classifier=classifier,
            top_words=_top_words(classifier, corpus),
            head=head,
            defined_at=self.first_revisions,
            revision=next_revision(self.revision) if is_first else self.revision,
        )


def next_revision(revision: int) -> int:
    """
    >>> [next_revision(revision) for revision in (0, FORMAT_1_REVISION, 2, 4)]
    [2, 4, 4, 6]
    """
    return max(revision, FIRST_REVISION) + 2 if revision else FIRST_REVISION


def classes_of(definitions: Definitions) -> list[tuple[tuple[str, ...], str | None]]:
    """What the classifiers depend on."""
    return [(one.own_words, one.common) for one in definitions]


def _meanings(definitions: Definitions) -> list[Hashable]:
    """Each place, with the classes whose mentions count in it."""
    owned = list(zip(places_of(definitions), classes_of(definitions), strict=True))
    return [(at, *(one for place, one in owned if place == at)) for at in range(len(owned))]


def fit_aspects(
    documents: Sequence[str],
    lexicon: Lexicon,
    settings: TextSettings,
    earlier: AspectModel | None,
    definitions: Definitions,
) -> AspectModel | None:
    """Goes on from `definitions`. Gives `earlier` back where there are none, and the text supports none."""
    definitions = with_seeds(definitions, settings)
    corpus = corpus_of(documents, lexicon, [w for one in (*definitions, *all_common()) for w in one.words])
    settled_at = earlier.settled_at if earlier else 0
    if settled_at < settings.aspects and len(corpus.words):
        if is_covered(corpus.stems, corpus.uses, with_translations=True):
            definitions = with_supported(definitions, corpus, settings.aspects)
        elif topics := fit_topics(documents, lexicon, settings, None):
            definitions = _with_topics(definitions, topics)
        settled_at = settings.aspects if len(documents) >= REVIEWS_FOR_ALL else settled_at
    if not definitions:
        return earlier
    is_same = earlier is not None and classes_of(definitions) == classes_of(earlier.definitions)
    if earlier and is_same and (earlier.head or not len(corpus.words)):
        return replace(earlier.redefined(definitions), settled_at=settled_at)
    classifier = WordClassifier.of_seeds(definitions, corpus if len(corpus.words) else None)
    is_english = is_covered(corpus.stems, corpus.uses, with_translations=False)
    return AspectModel(
        definitions, classifier, _top_words(classifier, corpus), 0, settled_at, is_english
    ).succeeding(earlier)


def _defined_by(topics: Topics) -> Definitions:
    return tuple(Definition(one.name, one.name, tuple(one.words[:TOPIC_SEEDS])) for one in topics.aspects)


def _with_topics(definitions: Definitions, topics: Topics) -> Definitions:
    """In a language that the common list lacks, the topics that most differ from the known aspects serve."""
    names = {name.casefold() for one in definitions for name in (one.name, one.first_name)}
    words = {word for one in definitions for word in one.words}
    fresh = [one for one in _defined_by(topics) if one.name.casefold() not in names]
    fresh.sort(key=lambda one: len(words.intersection(one.own_words)))
    return (*definitions, *fresh[: max(len(topics.names) - len(definitions), 0)])


def _top_words(classifier: WordClassifier, corpus: Corpus) -> list[list[str]]:
    """The shop's commonest words among those that suffice for each aspect."""
    uses = np.zeros(len(classifier.words) + 1)
    uses[classifier.rows(corpus.stems)] = corpus.uses
    scores = classifier.weights + classifier.bias
    ranks = np.where(scores == scores.max(axis=1, keepdims=True), scores, 0) * np.sqrt(uses[:-1, None])
    return [
        [classifier.words[row] for row in np.argsort(-own, kind="stable")[:FEATURE_WORDS] if own[row] > 0]
        for own in ranks.T
    ]
