"""Trains a tower on a frame of reviews."""

import dataclasses
import math
import time

import numpy as np
import polars as pl
import torch
from threadpoolctl import threadpool_limits

from features.text.model import TextModel
from reviewcore.errors import BadInput
from reviewcore.settings.towers import TowerSettings
from trainers.towers.adlrp import Adlrp
from trainers.towers.bias import fit_bias
from trainers.towers.descent import Budget, descend
from trainers.towers.examples import MASKED_SHARE, Examples
from trainers.towers.heads import to_stars
from trainers.towers.history import SIDES, Floats, Visibility
from trainers.towers.network import seeded, torch_threads
from trainers.towers.passages import WORD_SCORES, Passages, openings, words_of
from trainers.towers.ranm import Ranm
from trainers.towers.ratings import STATISTICS, GlobalStars, Ratings
from trainers.towers.tower import NETWORKS, Tower, one_a_pair
from trainers.towers.trifactor import learn_bases
from trainers.towers.vocabulary import common_words, first_vectors, with_known

__all__ = ["LEAST_RATED", "Budget", "Tower", "train"]

LEAST_RATED = 10  # so that one is left to validate on
VALIDATION_SHARE = 0.1
MOST_VALIDATION = 2_000  # more would make each check slower, and hardly surer
# A warm start does not inherit these.
REFITTED = ("intercept", "bias_weights", "word_weights", "bases", "feature_words")


def train(
    kind: str,
    reviews: pl.DataFrame,
    text: TextModel,
    settings: TowerSettings,
    *,
    previous: Tower | None = None,
    budget: Budget,
    causal: bool,
    seed: int = 0,
) -> Tower:
    """`reviews` has user, item, rating and words, in log order, and may have the archive's statistics.

    If `causal`, a pair sees only earlier reviews, and the latest validate. If not, it sees all but its own.

    >>> reviews = pl.DataFrame(
    ...     {"user": f"u{n % 10}", "item": f"i{n // 10}", "rating": 5 - n // 10 % 2 * 4, "words": f"{n}."}
    ...     for n in range(100)
    ... )
    >>> from reviewcore.settings.text import TextSettings
    >>> from trainers.towers import heads
    >>> text = TextModel.initial(TextSettings())
    >>> tower = train("adlrp", reviews, text, TowerSettings(), budget=Budget(steps=2), causal=False)
    >>> users = tower.encode("user", ["u0", "u0"], reviews, text)
    >>> items = tower.encode("item", ["i0", "i1"], reviews, text)
    >>> liked, disliked = heads.predict("adlrp", tower.head, users, items)
    >>> bool(liked > 3 > disliked)
    True
    """
    deadline = time.monotonic() + (math.inf if budget.seconds is None else budget.seconds)
    rng = np.random.default_rng(seed)
    with threadpool_limits(budget.threads), torch_threads(budget.threads):
        tower, examples = prepare(kind, reviews, text, settings, causal, rng)
        scores, metrics = _fit_bias_terms(tower, examples, rng)
        warm = _inherited(previous, tower) if previous else {}
        tower.network.to("cuda" if budget.seconds is not None and torch.cuda.is_available() else "cpu")
        metrics |= descend(
            tower.network,
            examples,
            scores,
            warm=warm,
            learning_rate=settings.learning_rate,
            steps=budget.steps,
            deadline=deadline,
            rng=rng,
        )
    return dataclasses.replace(tower, metrics=metrics | {"warm_start": bool(warm)})


def prepare(
    kind: str,
    reviews: pl.DataFrame,
    text: TextModel,
    settings: TowerSettings,
    causal: bool,
    rng: np.random.Generator,
) -> tuple[Tower, Examples]:
    """An untrained tower and its examples. Nothing in the tower comes from the validation reviews."""
    reviews, known = _arranged(one_a_pair(reviews).tail(settings.most_reviews), causal, rng)
    norms = GlobalStars.of(reviews["rating"].head(known))
    ratings = Ratings(reviews, norms, known, causal)
    documents = openings(reviews["words"])
    words = words_of(documents)
    vocabulary = common_words(words.filter(pl.col("document") < known), reviews["user"])
    passages = Passages.of(documents, words, vocabulary, text)
    tokens = passages.tokens[: known + 1].reshape(known + 1, -1).astype(np.int64)
    vectors = first_vectors(vocabulary, tokens, settings.glove, int(rng.integers(2**31)))
    topics = text.topics.aspects if text.topics else []
    aspects = max(len(topics), 1)
    with seeded(rng):
        network = NETWORKS[kind](settings, len(vocabulary), vectors.shape[1], aspects)
    network.vectors.weight.data.copy_(torch.as_tensor(vectors))
    if isinstance(network, Ranm):
        network.bases.copy_(torch.as_tensor(learn_bases(ratings, known, rng)))
    if isinstance(network, Adlrp):
        for row, aspect in zip(network.feature_words, topics, strict=False):
            row[1:] = torch.as_tensor(np.isin(vocabulary, aspect.words))
    tower = Tower(network, settings, vocabulary, aspects, norms, causal, {})
    return tower, Examples(tower.lookup(ratings), passages, known, causal)


def _arranged(reviews: pl.DataFrame, causal: bool, rng: np.random.Generator) -> tuple[pl.DataFrame, int]:
    """Puts the validation reviews last, and says where they begin."""
    if not causal:  # a review copied to a product's variants is still the pair's own
        first = pl.struct("user", "rating", "words").is_first_distinct()
        reviews = reviews.filter(first | (pl.col("words").fill_null("") == ""))
    rated = reviews["rating"].is_not_null().arg_true().to_numpy()
    if len(rated) < LEAST_RATED:
        raise BadInput(f"a tower needs {LEAST_RATED} distinct reviews with stars, and there are {len(rated)}")
    count = min(int(len(rated) * VALIDATION_SHARE), MOST_VALIDATION)
    if causal:
        return reviews, int(rated[-count])
    held_out = np.isin(np.arange(len(reviews)), rng.choice(rated, count, replace=False))
    return reviews[np.argsort(held_out, kind="stable")], len(reviews) - count


def _fit_bias_terms(
    tower: Tower, examples: Examples, rng: np.random.Generator
) -> tuple[Floats, dict[str, float]]:
    """Gives their scores for the validation pairs, and their error beside a plain bias model's."""
    training, validation = examples.training_rows, examples.validation_rows
    shown = rng.random((len(SIDES), len(training))) > MASKED_SHARE
    inputs = examples.bias_inputs(training, shown)
    terms = fit_bias(inputs, examples.stars(training))
    intercept, stretch = terms.as_heads_score(inputs)
    scores = intercept + stretch * terms.scores(examples.bias_inputs(validation))

    weights, word_weights = stretch * np.array(terms.weights), stretch * np.array(terms.word_weights)
    # From here on, each side's words reach it as one of the summaries.
    weights[:, STATISTICS:][:, WORD_SCORES] = np.eye(len(SIDES))
    examples.passages.weigh_words(word_weights)
    tower.network.intercept.fill_(intercept)
    tower.network.bias_weights.copy_(torch.as_tensor(weights))
    tower.network.word_weights.copy_(torch.as_tensor(word_weights))

    ratings, visible = (
        examples.lookup.ratings,
        Visibility.of_pairs(validation, examples.known, examples.causal),
    )
    user_bias, item_bias = (
        ratings.plain_bias(side, ratings.histories[side].owners[validation], visible) for side in SIDES
    )
    stars = examples.stars(validation)
    return scores, {
        "training_pairs": len(training),
        "validation_pairs": len(validation),
        "bias_mse": float(np.mean((np.clip(tower.norms.mean + user_bias + item_bias, 1, 5) - stars) ** 2)),
        "bias_terms_mse": float(np.mean((to_stars(np, scores) - stars) ** 2)),
    }


def _inherited(previous: Tower, tower: Tower) -> dict[str, torch.Tensor]:
    """The previous version's parameters, or none if the architecture has changed since."""
    old = {
        name: value.detach().cpu()
        for name, value in previous.network.state_dict().items()
        if name not in REFITTED
    }
    new = {name: value.detach() for name, value in tower.network.state_dict().items() if name not in REFITTED}
    old_vectors, new_vectors = old.pop("vectors.weight").numpy(), new.pop("vectors.weight").numpy()
    same_shapes = {name: old[name].shape for name in old} == {name: new[name].shape for name in new}
    same_design = getattr(previous.settings, tower.kind) == getattr(tower.settings, tower.kind)
    if not previous.trusted:
        return {}
    if not (same_shapes and same_design and old_vectors.shape[1] == new_vectors.shape[1]):
        return {}
    _, here, there = np.intersect1d(tower.vocabulary, previous.vocabulary, return_indices=True)
    return old | {
        "vectors.weight": torch.as_tensor(with_known(new_vectors, here + 1, old_vectors[there + 1]))
    }
