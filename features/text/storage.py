"""The text model's stored form in the registry."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from features.text.aspects.classifier import WordClassifier
from features.text.aspects.definitions import Definitions
from features.text.aspects.model import AspectModel, EmbeddingHead
from features.text.keywords import Frequencies
from features.text.lda.topics import Topics
from features.text.sentiment import SentimentModel
from features.text.stars import StarModel
from features.text.stored import KIND
from reviewcore.errors import check_format
from reviewcore.registry import DamagedModel, Registry, Tensors
from reviewcore.settings.text import TextSettings

# In format 1 the LDA's topics were the aspects.
FORMAT = 2
# What the names of each part's tensors begin with, in every format.
_PREFIXES = ("StarModel", "FeelingModel", "Frequencies")
_FIELDS = (StarModel._fields, SentimentModel._fields, Frequencies._fields)


class Parts(NamedTuple):
    stars: StarModel
    sentiment: SentimentModel
    frequencies: Frequencies
    aspects: AspectModel | None
    topics: Topics | None


class _StoredAspects(Struct, forbid_unknown_fields=True):
    definitions: Definitions
    words: list[str]
    top_words: list[list[str]]
    revision: int
    settled_at: int
    is_english: bool
    encoder: str | None
    defined_at: tuple[int, ...] = ()


def publish(registry: Registry, parts: Parts, details: dict[str, Any]) -> int:
    learned = (parts.stars._asdict(), parts.sentiment._asdict(), parts.frequencies._asdict())
    tensors = {
        f"{prefix}.{name}": array
        for prefix, arrays in zip(_PREFIXES, learned, strict=True)
        for name, array in arrays.items()
    }
    details = {**details, "format": FORMAT}
    if topics := parts.topics:
        tensors["topics"] = topics.counts
        details |= {"names": topics.names, "words": topics.words}
    if aspects := parts.aspects:
        classifier, head = aspects.classifier, aspects.head
        tensors |= {"aspects.weights": classifier.weights, "aspects.bias": classifier.bias}
        tensors |= {"head.weights": head.weights, "head.bias": head.bias} if head else {}
        details["aspects"] = _StoredAspects(
            aspects.definitions,
            classifier.words,
            aspects.top_words,
            aspects.revision,
            aspects.settled_at,
            aspects.is_english,
            head.encoder if head else None,
            aspects.defined_at,
        )
    return registry.publish(KIND, tensors, details)


def load(registry: Registry, version: int, settings: TextSettings) -> tuple[Parts, int]:
    """Also gives how many reviews it has learned from."""
    manifest, tensors = registry.load(KIND, version)
    details = manifest.details
    try:
        check_format(f"{KIND} model {version}", details["format"], FORMAT)
        stars, sentiment, frequencies = (
            [tensors[f"{prefix}.{name}"] for name in fields]
            for prefix, fields in zip(_PREFIXES, _FIELDS, strict=True)
        )
        topics = Topics(details["names"], details["words"], tensors["topics"]) if "names" in details else None
        if details["format"] == 1:
            aspects = AspectModel.of_topics(topics, settings.aspects) if topics else None
        else:
            aspects = _aspects(details["aspects"], tensors) if "aspects" in details else None
        parts = Parts(
            StarModel(*stars), SentimentModel(*sentiment), Frequencies(*frequencies), aspects, topics
        )
        return parts, details["learned_from"]
    except KeyError as missing:
        raise DamagedModel(f"{KIND} model {version} lacks {missing}") from None
    except msgspec.ValidationError as error:
        raise DamagedModel(f"{KIND} model {version} has aspects that cannot be read: {error}") from None


def _aspects(details: dict[str, Any], tensors: Tensors) -> AspectModel:
    stored = msgspec.convert(details, _StoredAspects)
    return AspectModel(
        stored.definitions,
        WordClassifier(stored.words, tensors["aspects.weights"], tensors["aspects.bias"]),
        stored.top_words,
        stored.revision,
        stored.settled_at,
        stored.is_english,
        EmbeddingHead(stored.encoder, tensors["head.weights"], tensors["head.bias"])
        if stored.encoder
        else None,
        stored.defined_at,
    )
