"""Fits the careful reader's aspect classifier with no labels, and distils it into the compiled reader's.

The teacher is a multinomial logistic regression on sentence embeddings. It learns first from the aspects'
examples, and then also from the shop's sentences on which those and the seed words agree: self-training
(Yarowsky 1995). The student is one on words, which learns the teacher's labels (Karamanolakis, Hsu and
Gravano 2019).
"""

from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from features.text.arrays import Floats
from features.text.aspects.classifier import SEED_WEIGHT, WordClassifier, seed_weights
from features.text.aspects.common import common_list
from features.text.aspects.definitions import Definition, Definitions
from features.text.aspects.model import EmbeddingHead
from features.text.corpus import LONGEST_DOCUMENT, Corpus, corpus_of
from features.text.lexicon import Lexicon
from features.text.markup import plain
from features.text.tokens import scan

SENTENCES = 5_000  # the most that are embedded
SHORTEST, LONGEST = 12, 120  # characters; a longer sentence is seldom on one aspect
TEMPLATES = ("The {} is great.", "The {} is bad.")
TEMPLATE_WORDS = 6
# Inverse strengths of the L2 penalties.
EXAMPLES_C, TEACHER_C, STUDENT_C = 30.0, 5.0, 3.0
EXAMPLE_WEIGHT = 2.0
AGREEMENT_RANK = 3  # a seed word's label stands where the examples put it among so many likeliest
SEED_BONUS = 1.5  # log-odds that a seed word adds to its aspect, in either classifier


class Models(Hashable, Protocol):
    """As `networks.Networks`."""

    def embed(self, texts: Sequence[str]) -> Floats: ...

    def log_odds(self, texts: Sequence[str]) -> Floats: ...

    def severity(self, texts: Sequence[str]) -> Floats: ...


class Taught(NamedTuple):
    head: EmbeddingHead
    classifier: WordClassifier
    corpus: Corpus


def teach(
    definitions: Definitions, documents: Sequence[str], lexicon: Lexicon, models: Models, encoder: str
) -> Taught:
    corpus = corpus_of(documents, lexicon, [word for one in definitions for word in one.words])
    # Single words carry the encoder's knowledge of their meaning to the student, however rare they are.
    sentences, words = _sample(documents), corpus.vocabulary
    vectors, seeds = models.embed([*sentences, *words]), seed_weights(definitions, words)
    bags = sparse.vstack([corpus.bags_of(sentences), sparse.eye_array(len(words))], "csr")
    hits = bags @ seeds
    head = fit_head(definitions, models, encoder, vectors[: len(sentences)], hits[: len(sentences)])
    labels = class_scores(head, vectors, hits).argmax(axis=1)
    emphasis = np.sqrt(np.bincount(labels))[labels]  # or a rare aspect would claim the words of common ones
    weights, bias = _regression(bags, labels, len(definitions) + 1, STUDENT_C, emphasis)
    weights = weights[:, :-1] - weights[:, -1:] + seeds * (SEED_BONUS / SEED_WEIGHT)
    return Taught(head, WordClassifier(words, weights, bias[:-1] - bias[-1]), corpus)


def fit_head(
    definitions: Definitions,
    models: Models,
    encoder: str,
    vectors: Floats | None = None,
    hits: Floats | None = None,
) -> EmbeddingHead:
    """From the examples, and any sentences' vectors with the weight of each aspect's seeds in them."""
    used = {one.common for one in definitions}
    unused = [
        text for key, entry in common_list().aspects.items() if key not in used for text in entry.examples
    ]
    groups = [*map(_examples, definitions), common_list().background + unused]
    examples = models.embed([text for group in groups for text in group])
    labels = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
    weights, bias = _regression(examples, labels, len(groups), EXAMPLES_C)
    if vectors is not None and hits is not None and len(vectors):
        scores, aspects_hit = vectors @ weights + bias, (hits > 0).sum(axis=1)
        weak = np.where(aspects_hit > 0, hits.argmax(axis=1), len(definitions))
        rank = (scores > scores[np.arange(len(weak)), weak][:, None]).sum(axis=1)
        agreed = np.where(aspects_hit > 0, (aspects_hit == 1) & (rank < AGREEMENT_RANK), rank == 0)
        emphasis = np.r_[np.full(len(labels), EXAMPLE_WEIGHT), np.ones(agreed.sum())]
        inputs, labels = np.vstack([examples, vectors[agreed]]), np.r_[labels, weak[agreed]]
        weights, bias = _regression(inputs, labels, len(groups), TEACHER_C, emphasis)
    return EmbeddingHead(encoder, weights, bias)


def class_scores(head: EmbeddingHead, vectors: Floats, hits: Floats) -> Floats:
    """Texts by classes, in logits. `hits` is the weight of each aspect's seeds in each text."""
    scores = vectors @ head.weights + head.bias
    scores[:, :-1] += SEED_BONUS * np.minimum(hits / SEED_WEIGHT, 1)
    return scores


def _examples(definition: Definition) -> list[str]:
    entry = common_list().aspects.get(definition.common or "")
    words = definition.own_words[:TEMPLATE_WORDS] or (() if entry else (definition.name,))
    return [*(entry.examples if entry else ()), *(form.format(word) for word in words for form in TEMPLATES)]


def _sample(documents: Sequence[str]) -> list[str]:
    documents = [document[:LONGEST_DOCUMENT] for document in documents]
    text = scan(documents)
    spans = zip(text.sentence_owners.tolist(), text.spans.tolist(), strict=True)
    found = list(dict.fromkeys(documents[at][a:b] for at, (a, b) in spans if SHORTEST <= b - a <= LONGEST))
    return [plain(found[at]) for at in np.random.default_rng(0).permutation(len(found))[:SENTENCES]]


def _regression(
    inputs: Any, labels: NDArray[Any], classes: int, c: float, emphasis: NDArray[Any] | float = 1.0
) -> tuple[Floats, Floats]:
    """Weights, inputs by classes, and biases. Classes weigh the same, but for `emphasis`.

    One with no label never wins.
    """
    from sklearn.linear_model import LogisticRegression

    weights, bias = np.zeros((inputs.shape[1], classes), np.float32), np.full(classes, -20, np.float32)
    present = np.unique(labels)
    bias[present] = 0
    if len(present) > 1:
        shares = emphasis / np.bincount(labels)[labels]
        fitted = LogisticRegression(C=c, tol=1e-3, max_iter=300).fit(inputs, labels, shares / shares.mean())
        # Of two classes, scikit-learn gives only the second's log-odds.
        columns = present[-len(fitted.intercept_) :]
        weights[:, columns], bias[columns] = fitted.coef_.T, fitted.intercept_
    return weights, bias
