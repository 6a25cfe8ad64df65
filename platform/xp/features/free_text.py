"""Features of a table's free text."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from xp.core import Array, learnt
from xp.features.column_arrays import frame_of
from xp.features.kinds import LabelFree
from xp.features.roles import UNSPACED, columns_for

_MARKS = "\u0300-\u036f\u0900-\u0963\u0966-\u0dff"  # `\w` would cut Indic words at each vowel
_TOKEN = rf"[{UNSPACED}]|(?:(?![{UNSPACED}])[\w{_MARKS}])+|[!?]"
_MOST_TEXTS_FITTED = 100_000


class Words(LabelFree):
    """TF-IDF of the words and word pairs of each text column, as a sparse block.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns of text. By default, all that hold free text.
    vocabulary : int
        The most words and word pairs that are kept for a column.
    """

    columns: str | list[str] | None = None
    vocabulary: int = 50_000
    vectorizers_: dict[str, Any] = learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.vectorizers_ = {
            name: TfidfVectorizer(
                token_pattern=_TOKEN,
                ngram_range=(1, 2),
                max_features=self.vocabulary,
                sublinear_tf=True,
                dtype=np.float32,
            ).fit(_sampled(X[name]))
            for name in columns_for(X, self.columns, "text")
        }
        return self

    def transform(self, X: pd.DataFrame) -> Any:
        parts = [each.transform(_texts(X[name])) for name, each in self.vectorizers_.items()]
        return sparse.hstack(parts, format="csr") if parts else frame_of([], X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        pairs = self.vectorizers_.items()
        names = [
            f"{name} has {word}" for name, each in pairs for word in each.get_feature_names_out()
        ]
        return np.array(names, dtype=object)


class Topics(Words):
    """For trees and networks: each text's length, and its TF-IDF reduced by SVD.

    Parameters
    ----------
    size : int
        How many components are kept for a column.
    """

    size: int = 32
    vocabulary = 10_000
    axes_: dict[str, Any] = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        from sklearn.decomposition import TruncatedSVD  # slow to import, and only `fit` needs it

        super().fit(X)
        self.axes_ = {}
        for name, vectorizer in self.vectorizers_.items():
            weights = vectorizer.transform(_sampled(X[name]))
            reduction = TruncatedSVD(min(self.size, min(weights.shape) - 1), random_state=0)
            self.axes_[name] = np.ascontiguousarray(reduction.fit(weights).components_.T)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        blocks = []
        for name, vectorizer in self.vectorizers_.items():
            texts = _texts(X[name])
            topics = vectorizer.transform(texts) @ self.axes_[name]
            blocks += [np.array([len(text) for text in texts], np.float32)[:, None], topics]
        if not blocks:
            return frame_of([], X)
        names = list(self.get_feature_names_out())
        return pd.DataFrame(np.hstack(blocks), X.index, names, copy=False)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = [
            f"{name} {part}"
            for name, axes in self.axes_.items()
            for part in ["length", *(f"topic {number}" for number in range(axes.shape[1]))]
        ]
        return np.array(names, dtype=object)


def _texts(column: pd.Series) -> list[str]:
    return list(map(str, column.to_numpy(object, na_value="")))


def _sampled(column: pd.Series) -> list[str]:
    return _texts(column.iloc[:: -(-len(column) // _MOST_TEXTS_FITTED)])
