"""The words that a tower knows, and their first vectors: GloVe's, or learned from the reviews."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import polars as pl
from scipy import sparse
from sklearn.utils.extmath import randomized_svd

from reviewcore.errors import BadInput
from trainers.towers.history import Floats, Rows

DIMENSIONS = 50
MOST_WORDS = 8_000
LEAST_WRITERS = 5  # a rarer word may be a name or an address, and must not outlive its writer's erasure
WINDOW = 4  # words this far apart count as near
CONTEXT_POWER = 0.75  # keeps rare words from dominating
NOISE = 0.3  # words that keep the same company, such as opposites, must still differ


def common_words(words: pl.DataFrame, writers: pl.Series) -> list[str]:
    """`words` has a row for each use of a `word` in a `document`; `writers` has one for each document."""
    uses = words.select("word", writer=writers.rank("dense").gather(words["document"]))
    counted = uses.group_by("word").agg(pl.col("writer").n_unique()).filter(pl.col("writer") >= LEAST_WRITERS)
    return counted.sort("writer", "word", descending=True)["word"].head(MOST_WORDS).to_list()


def first_vectors(vocabulary: Sequence[str], tokens: Rows, glove: Path | None, seed: int) -> Floats:
    """A row for each token, of length about 1. Token 0 is padding, and token n is word n - 1."""
    vectors = _learned(tokens, len(vocabulary) + 1, seed)
    if glove:
        vectors = with_known(vectors, *_read_glove(glove, vocabulary))
    return vectors


def with_known(vectors: Floats, tokens: Rows, known: Floats) -> Floats:
    """Gives some tokens their known vectors, and maps the others into that space."""
    shared = vectors[tokens]
    mapping = np.linalg.solve(shared.T @ shared + np.eye(shared.shape[1]), shared.T @ known)
    mapped = np.asarray(vectors @ mapping, np.float32)
    mapped[tokens] = known
    return mapped


def _learned(tokens: Rows, size: int, seed: int) -> Floats:
    """The SVD of the positive pointwise mutual information of words that stand near one another.

    PPMI(w, c) = max(0, log(P(w, c) / (P(w) · P(c)))), as in Levy, Goldberg and Dagan 2015.
    """
    side = max(size, DIMENSIONS)
    near = sparse.csr_array((side, side), dtype=np.float32)
    for gap in range(1, WINDOW + 1):
        left, right = tokens[:, :-gap].ravel(), tokens[:, gap:].ravel()
        real = (left > 0) & (right > 0)
        near += sparse.csr_array((np.ones(real.sum(), np.float32), (left[real], right[real])), near.shape)
    pairs = (near + near.T).tocoo()
    counts = pairs.sum(0)
    context = counts**CONTEXT_POWER
    pairs.data = np.log(pairs.data * context.sum() / (counts[pairs.row] * context[pairs.col])).clip(0)
    left, strengths, _ = randomized_svd(pairs.tocsr(), DIMENSIONS, n_iter=2, random_state=seed)
    noise = np.random.default_rng(seed).normal(size=(size, DIMENSIONS))
    vectors = _unit(_unit((left * np.sqrt(strengths))[:size]) + NOISE * _unit(noise))
    vectors[0] = 0
    return vectors


def _read_glove(path: Path, vocabulary: Sequence[str]) -> tuple[Rows, Floats]:
    wanted = pl.DataFrame({"word": vocabulary}, {"word": pl.String}).with_row_index("token", 1)
    try:
        table = pl.scan_csv(
            path, has_header=False, separator=" ", quote_char=None, infer_schema=False, encoding="utf8-lossy"
        )
        table = table.rename({table.collect_schema().names()[0]: "word"})
        found = table.join(wanted.lazy(), on="word").sort("token").collect()
        vectors = found.drop("word", "token").cast(pl.Float32).to_numpy()
    except (pl.exceptions.PolarsError, OSError) as error:
        cause = str(error).splitlines()[0]
        raise BadInput(f"{path} is not in GloVe's format, a word and its numbers a line: {cause}") from None
    if not vectors.size or not np.isfinite(vectors).all():
        raise BadInput(f"{path} has no whole vectors for the reviews' words: is it GloVe for their language?")
    return found["token"].cast(pl.Int64).to_numpy(), _unit(vectors - vectors.mean(0))


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9), np.float32)
