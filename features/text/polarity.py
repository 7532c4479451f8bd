"""The Arabic hybrid's polarity: TF-IDF of normalised words, and a linear SVM. It serves any script."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from features.text.tokens import words


class PolarityModel:
    def fit(self, documents: Sequence[str], signs: NDArray[Any]) -> Self:
        self._terms = TfidfVectorizer(analyzer=words, sublinear_tf=True)
        self._svm = LinearSVC(random_state=0).fit(self._terms.fit_transform(documents), signs)
        return self

    def predict(self, documents: Sequence[str]) -> NDArray[np.int8]:
        return np.asarray(self._svm.predict(self._terms.transform(documents)), np.int8)
