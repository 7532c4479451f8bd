"""The Arabic hybrid's polarity: TF-IDF of normalised words, and a linear SVM. It serves any script.

Beside the paper's single words it reads pairs of words, and the letter groups of words that are not plain
ASCII, since Arabic joins pronouns and particles to them. A word under negation is a term of its own.
The lexicon's verdict is one more input, which carries a small file.
"""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import HashingVectorizer
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

from features.text import wordlists
from features.text.lexicon import NEGATED, load_lexicon
from features.text.sentiment import sentiments
from features.text.tokens import Scan, scan, scans
from reviewcore.errors import BadInput

WIDTH = 1 << 20
MOST_REVIEWS = 50_000  # the SVM holds them all in memory
# Terms are also weighed by their log-odds between the classes, to this power (after Wang and Manning, 2012).
CLASS_POWER = 0.7
PENALTY = 0.15
LEXICON_SCALE = 1.0
BALANCE = 0.5  # a class's weight is its rarity to this power, so that a rare one is not ignored


class PolarityModel:
    def fit(self, documents: Sequence[str], signs: NDArray[Any]) -> Self:
        """Learns from signs of -1 and +1; past MOST_REVIEWS, from an even sample."""
        chosen = np.linspace(0, len(documents) - 1, min(len(documents), MOST_REVIEWS)).astype(int)
        liked = np.asarray(signs)[chosen] > 0
        if liked.all() or not liked.any():
            raise BadInput("polarity needs both positive and negative reviews to learn from")
        texts = [documents[at] for at in chosen]
        blocks = _counts(texts)
        self._weights = [_term_weights(block, liked) for block in blocks]
        weights = {side: (2 * np.mean(liked == side)) ** -BALANCE for side in (False, True)}
        self._svm = LinearSVC(C=PENALTY, class_weight=weights, dual=True, random_state=0)
        self._svm.fit(self._vectors(blocks, texts), liked)
        return self

    def predict(self, documents: Sequence[str]) -> NDArray[np.int8]:
        liked = np.zeros(len(documents), bool)
        for first in range(0, len(documents), MOST_REVIEWS):
            part = slice(first, first + MOST_REVIEWS)
            liked[part] = self._svm.predict(self._vectors(_counts(documents[part]), documents[part]))
        return np.where(liked, 1, -1).astype(np.int8)

    def _vectors(self, blocks: list[sparse.csr_matrix], documents: Sequence[str]) -> sparse.csr_matrix:
        """Weighs the counts in place."""
        for block, weights in zip(blocks, self._weights, strict=True):
            block.data = (1 + np.log(block.data)) * weights[block.indices]
            block.eliminate_zeros()
        lexicon = load_lexicon(None)
        verdicts = [
            sentiments(lexicon.read(text).valences, text.document_bounds) for _, text in scans(documents)
        ]
        column = sparse.csr_matrix(LEXICON_SCALE * np.concatenate(verdicts)[:, None])
        return sparse.hstack([*(normalize(block, copy=False) for block in blocks), column], "csr")


def _term_weights(counts: sparse.csr_matrix, liked: NDArray[np.bool_]) -> NDArray[np.float32]:
    pro, con = (np.bincount(counts[side].indices, minlength=counts.shape[1]) for side in (liked, ~liked))
    shared = pro + con > 1
    rarity = 1 + np.log((len(liked) + 1) / (pro + con + 1))
    odds = (pro + 1) / (con + 1) * ((con + 1) @ shared + 1) / ((pro + 1) @ shared + 1)
    # The floor keeps every term in play where a few reviews leave the odds at 1.
    return np.asarray(shared * rarity * (np.abs(np.log(odds)) + 0.01) ** CLASS_POWER, np.float32)


def _counts(documents: Sequence[str]) -> list[sparse.csr_matrix]:
    """Documents by words and pairs, and documents by letter groups."""
    parts = [_scan_counts(text) for _, text in scans(documents)]
    return [sparse.vstack(blocks, "csr") for blocks in zip(*parts, strict=True)]


def _scan_counts(text: Scan) -> tuple[sparse.csr_matrix, sparse.csr_matrix]:
    size = len(text.first_sentences) - 1
    kept = np.flatnonzero(~np.isin(text.hashes, scan([wordlists.ARABIC_STOPS]).hashes))
    owners = text.owners[kept]
    negated = load_lexicon(None).read(text).roles[kept] & NEGATED
    terms = (text.hashes[kept].astype(np.int64) >> 1) + negated
    follows = np.flatnonzero(owners[1:] == owners[:-1])
    pairs = terms[follows] * 1_000_003 + terms[follows + 1] >> 3
    words = _matrix(np.r_[owners, owners[follows]], np.r_[terms, pairs] % WIDTH, (size, WIDTH))

    _, firsts, rows = np.unique(terms, return_index=True, return_inverse=True)
    spelled = [word if not word.isascii() else "" for word in text.words_at(kept[firsts])]
    cutter = HashingVectorizer(
        analyzer="char_wb",
        ngram_range=(2, 5),
        n_features=WIDTH,
        alternate_sign=False,
        norm=None,
        dtype=np.float32,
    )
    groups = cutter.transform([*spelled, ""])
    return words, _matrix(owners, rows, (size, len(spelled) + 1)) @ groups


def _matrix(rows: NDArray[Any], columns: NDArray[Any], shape: tuple[int, int]) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(rows), np.float32), (rows, columns)), shape)
