"""The model `context`: the towers' bias terms, with what no encoding can hold, such as the pair's time."""

import numpy as np
import polars as pl
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, aslinearoperator
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_predict

from features.text.model import TextModel
from features.text.terms import SLOTS, terms_of
from features.text.tokens import scans
from reviewcore.state.rows import DAY
from trainers.evaluation.splits import Split, Stars
from trainers.towers.bias import Inputs, fit_bias
from trainers.towers.history import SIDES, Floats, History, Rows, Side, Sight
from trainers.towers.passages import SHRINKAGE
from trainers.towers.ratings import HEAVY, LIGHT, PLAIN, Norms, Ratings

# Stars given within one such span of days are more alike than the owner's others.
SPANS: dict[Side, tuple[int, ...]] = {"user": (1, 180), "item": (180, 720)}
FOLDS = 5
LEAST_USES, MOST_SHARE = 3, 0.1  # of reviews that have a term
PAIR_WEIGHT = 1.3  # pairs of words show a writer's habits better than single ones


def context(split: Split) -> Stars:
    """Each training review is predicted from all the others, just as a test pair is from them all."""
    known, reviews = len(split.frame), pl.concat([split.frame, split.asked])
    ratings = Ratings(reviews, Norms.of(reviews["rating"]), known, causal=False)
    documents, days = reviews["words"].to_list(), reviews["time"].fill_null(0).to_numpy() / DAY
    bags, analysis = _bags(documents, split.text), split.text.analyse(documents)
    is_written, sentiment = analysis["stars"] > 0, analysis["sentiment"]
    tones = np.column_stack([sentiment - sentiment.sum() / max(is_written.sum(), 1), _delight(bags, ratings)])

    def inputs(side: Side, rows: Rows) -> Inputs:
        history, sight = ratings.histories[side], Sight.of_pairs(rows, known, causal=False)
        owners = history.owners[rows]
        unusual, _ = ratings.beyond(side, tones * is_written[:, None], is_written)
        written = history.total(history.running(np.column_stack([is_written, unusual])), owners, sight)
        statistics = [
            ratings.statistics(side, owners, sight),
            *(written[:, 1:] / (written[:, :1] + strength) for strength in (LIGHT, HEAVY)),
            *(_meanwhile(ratings, side, days // span, sight) for span in SPANS[side]),
            _lateness(history, days, sight)[:, None],
        ]
        others = _others(history, rows, 1 / (written[:, 0] + SHRINKAGE))
        return Inputs(np.hstack(statistics), others @ aslinearoperator(bags))

    training, asked = np.flatnonzero(ratings.rated), np.arange(known, len(reviews))
    terms = fit_bias([inputs(side, training) for side in SIDES], ratings.stars[training])
    return np.asarray(terms.expected(terms.scores([inputs(side, asked) for side in SIDES])), np.float64)


def _bags(documents: list[str], text: TextModel) -> sparse.csr_array:
    """TF-IDF of each document's words, beside that of its pairs of words."""
    parts, blocks = [], []
    for part, scan in scans(documents):
        slots, shape = terms_of(scan, text.lexicon.read(scan)).slots, (part.stop - part.start, SLOTS)
        parts.append([sparse.csr_array((np.ones(len(each)), (scan.owners, each)), shape) for each in slots.T])
    for pieces, weight in zip(zip(*parts, strict=True), (1, PAIR_WEIGHT), strict=True):
        counts = sparse.vstack(pieces, "csr")
        uses = np.bincount(counts.indices, minlength=SLOTS)
        counts = counts[:, (uses >= LEAST_USES) & (uses <= MOST_SHARE * len(documents))]
        blocks.append(
            weight * TfidfTransformer(sublinear_tf=True).fit_transform(counts) if counts.nnz else counts
        )
    return sparse.csr_array(sparse.hstack(blocks))


def _delight(bags: sparse.csr_array, ratings: Ratings) -> Floats:
    """How much more than usual each review reads like five stars, to a model that has not seen it."""
    rows, delight = np.flatnonzero(ratings.rated & (bags.sum(1) > 0)), np.zeros(len(ratings.stars))
    if len(rows) >= FOLDS:
        top, folds = ratings.stars[rows] == 5, KFold(FOLDS, shuffle=True, random_state=0)
        delight[rows] = cross_val_predict(Ridge(2.0, tol=0.01), bags[rows], top - top.mean(), cv=folds)
    return delight


def _meanwhile(ratings: Ratings, side: Side, periods: Floats, sight: Sight) -> Floats:
    """How the owner's stars in the pair's own period differ from all of theirs, and how many those are."""
    history = ratings.histories[side]
    spells = History(pl.select(pl.struct(owner=history.owners, period=periods).rank("dense")).to_series())
    values = ratings.details[side][:, :3]
    then, ever = (
        each.total(each.running(values), each.owners[sight.without], sight) for each in (spells, history)
    )
    count = then[:, :1]
    gaps = then[:, 1:] - count * ever[:, 1:] / (ever[:, :1] + PLAIN)
    return np.hstack([gaps, count]) / (count + LIGHT)


def _lateness(history: History, days: Floats, sight: Sight) -> Floats:
    """How long after the owner's other reviews the pair comes."""
    running = history.running(np.column_stack([np.ones(len(days)), days]))
    count, total = history.total(running, history.owners[sight.without], sight).T
    return np.asarray(np.tanh((count * days[sight.without] - total) / (count + 1) / 365))


def _others(history: History, rows: Rows, weights: Floats) -> LinearOperator:
    """Sums over the other reviews of each row's owner. As a matrix it would be quadratic in size."""
    size = len(history.owners)
    belongs = sparse.csr_array((np.ones(size), (history.owners, np.arange(size))))
    own = sparse.csr_array((weights, (np.arange(len(rows)), rows)), (len(rows), size))
    return aslinearoperator(own @ belongs.T) @ aslinearoperator(belongs) - aslinearoperator(own)
