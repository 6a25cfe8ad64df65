"""Features of a table's free text."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer

from xp.core import learnt
from xp.features.kinds import LabelFree
from xp.features.roles import columns_for

_TOKEN = r"[\u3040-\u30ff\u4e00-\u9fff]|\w+|[!?]"  # scripts without spaces go by character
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
        return sparse.hstack(parts, format="csr") if parts else None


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
        super().fit(X)
        self.axes_ = {}
        for name, vectorizer in self.vectorizers_.items():
            weights = vectorizer.transform(_sampled(X[name]))
            reduction = TruncatedSVD(min(self.size, min(weights.shape) - 1), random_state=0)
            self.axes_[name] = np.ascontiguousarray(reduction.fit(weights).components_.T)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        columns = {}
        for name, vectorizer in self.vectorizers_.items():
            texts = _texts(X[name])
            topics = vectorizer.transform(texts) @ self.axes_[name]
            columns[f"{name} length"] = texts.str.len().to_numpy(np.float32)
            columns |= {f"{name} topic {number}": each for number, each in enumerate(topics.T)}
        return pd.DataFrame(columns, index=X.index) if columns else None


def _texts(column: pd.Series) -> pd.Series:
    return column.astype(str).fillna("")


def _sampled(column: pd.Series) -> pd.Series:
    return _texts(column.iloc[:: -(-len(column) // _MOST_TEXTS_FITTED)])
