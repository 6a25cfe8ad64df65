"""A linear model of which tokens a pair shares and which it does not."""

import warnings
from collections.abc import Iterator
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import xp
from xp_experiments.question_pairs.features.columns import as_frame
from xp_experiments.question_pairs.tokens import Level, Tokens

GRAMS: tuple[tuple[Level, int], ...] = (("words", 1), ("chars", 1), ("chars", 2))
_PASSES = 5  # of coordinate descent; more cost time and predict no better


class TokenWeights(xp.CrossFitted):
    """Logistic regression in which each word, character and character bigram has two weights.

    Powerful tokens are judged one by one; these are fitted together, beside plain overlap. A
    side's column is the sum of its tokens' weights over the root of their number.

    Parameters
    ----------
    strength : float
        scikit-learn's `C`: the larger, the weaker the penalty.
    """

    strength: Annotated[float, Field(gt=0)] = 1.0
    weights_: list[tuple[pd.Series, pd.Series]] = xp.learnt()  # two-sided and one-sided
    overlap_weights_: xp.Array = xp.learnt()
    intercept_: float = xp.learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        grams, sides, overlaps = zip(*_token_features(X), strict=True)
        parts = [side for both in sides for side in both]
        overlap = sparse.csr_array(np.column_stack(overlaps))
        design = sparse.hstack([*parts, overlap], format="csr", dtype=np.float64)
        design.resize(len(X) + 2, design.shape[1])  # an empty pair of each class, so both occur
        model = LogisticRegression(
            C=self.strength, solver="liblinear", dual=True, max_iter=_PASSES, random_state=0
        )
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            model.fit(design, np.append(y, [0, 1]))
        *weights, rest = np.split(model.coef_[0], np.cumsum([part.shape[1] for part in parts]))
        self.weights_ = [
            (pd.Series(two, tokens.vocabulary), pd.Series(one, tokens.vocabulary))
            for tokens, two, one in zip(grams, weights[::2], weights[1::2], strict=True)
        ]
        self.overlap_weights_, self.intercept_ = rest, model.intercept_[0]
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        two_sided, one_sided, plain = np.zeros((3, len(X)))
        for i, (tokens, (two, one), overlap) in enumerate(_token_features(X)):
            two_sided += two @ tokens.lookup(self.weights_[i][0])
            one_sided += one @ tokens.lookup(self.weights_[i][1])
            plain += self.overlap_weights_[i] * overlap
        columns = {"two_sided_weight": two_sided, "one_sided_weight": one_sided}
        columns["token_logit"] = self.intercept_ + plain + two_sided + one_sided
        return as_frame(columns, X)


def _token_features(pairs: pd.DataFrame) -> Iterator[tuple[Tokens, tuple[Any, Any], xp.Array]]:
    split = {level: Tokens.of(pairs, level) for level in dict(GRAMS)}
    for level, size in GRAMS:
        tokens = split[level].ngrams(size)
        two, one = tokens.sides()
        shared, unshared = np.diff(two.indptr), np.diff(one.indptr)
        yield tokens, (xp.bags.unit(two), xp.bags.unit(one)), shared / (shared + unshared)
