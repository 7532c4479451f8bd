import gzip

import numpy as np
import polars as pl
import pytest

from reviewcore.errors import BadInput
from trainers.towers.passages import words_of
from trainers.towers.vocabulary import common_words, first_vectors

WORDS = ["warm", "tone", "null", "fretboard"]
TOKENS = np.array([[1, 2, 3, 4], [4, 2, 1, 0]] * 10)
GLOVE = b'" 9 9 9\nwarm 1 0 0\ntone 0 1 0\nnull 0 0 1\n'


def test_one_writers_words_stay_out_however_often_used():
    documents = ["nice strings"] * 5 + ["nice zbigniew"] * 50
    assert common_words(words_of(documents), pl.Series([*"abcde", *"z" * 50])) == ["nice", "strings"]


@pytest.mark.parametrize("content", [GLOVE, gzip.compress(GLOVE)], ids=["plain", "gzip"])
def test_glove_is_used_and_other_words_are_mapped_beside_it(tmp_path, content):
    (tmp_path / "glove").write_bytes(content)
    vectors = first_vectors(WORDS, TOKENS, tmp_path / "glove", 0)
    assert vectors[1:4].argmax(1).tolist() == [0, 1, 2]
    assert vectors[4].any() and not vectors[0].any()


@pytest.mark.parametrize("content", [b"", b"warm is a word\n", b"other 1 2\n", b"tone 1 2\nwarm 1\n"])
def test_a_file_that_is_not_glove_is_named(tmp_path, content):
    (tmp_path / "notes").write_bytes(content)
    with pytest.raises(BadInput, match="notes"):
        first_vectors(WORDS, TOKENS, tmp_path / "notes", 0)
