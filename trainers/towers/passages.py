"""The opening of each review, as arrays of a fixed size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import normalize

from features.text.model import TextModel
from features.text.tokens import scans
from trainers.towers.history import SIDES, Floats, Rows

# How much of a review is read, which bounds the time and memory that each one takes.
CHARACTERS, SENTENCES, SENTENCE_WORDS = 1_500, 6, 12
SUMMARY = 6  # numbers for each review; see `Passages.summaries`
WRITTEN, WORD_SCORES = 0, slice(SUMMARY - len(SIDES), SUMMARY)
# These bring a sentence's intensity, and the log of a review's sentences, to about 1.
INTENSITY_SCALE, LENGTH_SCALE = 2, 4
SHRINKAGE = 4  # a document's summaries and words are averaged as though this many blank reviews came too


def openings(reviews: pl.Series) -> list[str]:
    return reviews.fill_null("").str.head(CHARACTERS).to_list()


def words_of(documents: Sequence[str]) -> pl.DataFrame:
    """The words that the towers read, in order, each with its document and sentence."""
    parts = []
    for part, scan in scans(documents or [""]):
        sentence = np.repeat(np.arange(len(scan.spans)), np.diff(scan.first_words))
        document = np.repeat(np.arange(part.stop - part.start), np.diff(scan.document_bounds))
        columns = {
            "document": document + part.start,
            "sentence": sentence - scan.first_sentences[document],
            "word": pl.Series(scan.words(), dtype=pl.String),
        }
        parts.append(pl.DataFrame(columns))
    return pl.concat(parts)


@dataclass(frozen=True)
class Passages:
    """Row 0 is blank, and stands for no review: document n is in row n + 1."""

    tokens: NDArray[np.int16]  # [row, sentence, word], 0 after a sentence's end
    aspects: NDArray[np.int8]  # [row, sentence]
    intensities: Floats  # [row, sentence]
    summaries: Floats  # [row, (written, learned sentiment, lexicon's sentiment, length, each side's words)]
    bags: sparse.csr_array  # [row, token]: TF-IDF

    @classmethod
    def of(
        cls, documents: Sequence[str], words: pl.DataFrame, vocabulary: Sequence[str], text: TextModel
    ) -> Self:
        rows = len(documents) + 1
        numbered = pl.DataFrame({"word": vocabulary}, {"word": pl.String}).with_row_index("token", 1)
        known = words.join(numbered, on="word", maintain_order="left")
        bags = _bags(known["document"].to_numpy() + 1, known["token"].to_numpy(), (rows, len(vocabulary) + 1))
        known = known.filter(pl.col("sentence") < SENTENCES)
        slot = ((known["document"] + 1) * SENTENCES + known["sentence"]).to_numpy()
        place = _places(slot)
        early = place < SENTENCE_WORDS
        tokens = np.zeros((rows, SENTENCES, SENTENCE_WORDS), np.int16)
        tokens.reshape(-1, SENTENCE_WORDS)[slot[early], place[early]] = known["token"].to_numpy()[early]

        found = text.sentences(documents)
        row = found["document"] + 1
        sentence = _places(row)
        early, intensity = sentence < SENTENCES, np.tanh(found["intensity"] / INTENSITY_SCALE)
        aspects, intensities = np.zeros((rows, SENTENCES), np.int8), np.zeros((rows, SENTENCES), np.float32)
        aspects[row[early], sentence[early]] = found["aspect"][early]
        intensities[row[early], sentence[early]] = intensity[early]

        count = np.bincount(row, minlength=rows)
        means = [np.bincount(row, values, rows) / (count + 1) for values in (found["sentiment"], intensity)]
        word_scores = np.zeros((rows, len(SIDES)))
        summaries = np.column_stack([count > 0, *means, np.log1p(count) / LENGTH_SCALE, word_scores])
        return cls(tokens, aspects, intensities, summaries.astype(np.float32), bags)

    def weigh_words(self, weights: Floats) -> None:
        """Fills the summaries' word scores, from the bias terms' weights for each side and token."""
        self.summaries[:, WORD_SCORES] = self.bags @ weights.T


def _bags(rows: Rows, tokens: Rows, shape: tuple[int, int]) -> sparse.csr_array:
    counts = sparse.csr_array((np.ones(len(rows)), (rows.astype(np.int32), tokens.astype(np.int32))), shape)
    # Tokens are numbered from the commonest, so by Zipf's law this is their inverse document frequency.
    counts.data = (1 + np.log(counts.data)) * np.log(counts.indices + 2)
    return sparse.csr_array(normalize(counts))


def _places(groups: Rows) -> Rows:
    """Each member's place in its group, where the groups are sorted."""
    counts = np.bincount(groups)
    return np.asarray(np.arange(len(groups)) - np.repeat(counts.cumsum() - counts, counts))
