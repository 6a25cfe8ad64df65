"""Whole numbers that name things rather than measure them."""

from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd

from xp.core import Array, learnt
from xp.features.categories import many_valued
from xp.features.column_arrays import arrays_in, frame_of, sums_by_code
from xp.features.columns import Columns
from xp.features.key_statistics import Key, KeyStatistics, count_outputs, standard_targets
from xp.features.kinds import FeatureSet
from xp.features.roles import columns_for

_FEWEST_VALUES = 20  # a tree parts fewer by itself
_MOST_ROWS_JUDGED = 50_000
_CLEAR = 5.0  # standard errors of a target that is noise
_STEADY = 3.0  # standard errors between the values, so that a few odd ones do not decide
_LEAST_ROUGHNESS = 0.5
_ORDERLESS = 0.85
_MOST_PAIRS = 36  # for one target column


class CodedColumns(FeatureSet):
    """`Columns`, with whole numbers that act as codes, such as a shop's number, as categories.

    They act so if rows with the same number have like targets, and rows with neighbouring numbers
    do not. That is judged on each fold's training rows. A number whose order still tells something
    stays, beside its category.

    Parameters
    ----------
    codes : str or list of str, optional
        The columns to take as codes. By default, those with over 20 values that act so.

    Examples
    --------
    >>> rows = pd.DataFrame({"shop": np.arange(900) % 30, "size": np.arange(900) // 30})
    >>> sales = rows["shop"] * 13 % 30 + rows["size"] * 1.0
    >>> xp.CodedColumns().fit(rows, sales).get_feature_names_out().tolist()
    ['size', 'shop code']
    """

    codes: str | list[str] | None = None
    columns_: Columns = learnt()
    known_: dict[str, pd.Index] = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        roughness = code_columns(X, self.codes, y)
        self.known_ = {name: pd.Index(X[name].dropna().unique()) for name in roughness}
        self.columns_ = Columns().fit(
            X.drop(columns=[n for n in X if roughness.get(n, 0) > _ORDERLESS])
        )
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        codes = (
            pd.Categorical.from_codes(known.get_indexer(X[name]), known)
            for name, known in self.known_.items()
        )
        columns = [*arrays_in(self.columns_.transform(X)), *codes]
        return frame_of(zip(self.get_feature_names_out(), columns, strict=True), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        codes = [f"{name} code" for name in self.known_]
        return np.array([*self.columns_.get_feature_names_out(), *codes], dtype=object)


class CodeStatistics(KeyStatistics):
    """The share of rows and the cross-fitted mean target of each code, and of pairs of codes.

    Parameters
    ----------
    columns : str or list of str, optional
        Numbers or text to describe. By default, the codes of `CodedColumns`, and in pairs also
        the categories with over 20 values.
    """

    def choose_keys(self, X: pd.DataFrame, y: Array) -> list[Key]:
        names = list(code_columns(X, self.columns, y))
        paired = names + (many_valued(X) if self.columns is None else [])
        pairs = sorted(combinations(paired, 2), key=lambda pair: paired.index(pair[1]))
        return [*((name,) for name in names), *pairs[: _MOST_PAIRS // count_outputs(y)]]


def code_columns(X: pd.DataFrame, named: str | list[str] | None, y: Any) -> dict[str, float]:
    """Each with its roughness. The clearest come first."""
    if named is not None:
        return dict.fromkeys(columns_for(X, named), 1.0)
    step = -(-len(X) // _MOST_ROWS_JUDGED)
    targets = standard_targets(np.asarray(y)[::step])
    evidence = {
        name: _evidence(X[name].to_numpy(np.float64, na_value=np.nan)[::step], targets)
        for name in columns_for(X, None, "number")
    }
    clearest_first = sorted(evidence.items(), key=lambda item: item[1], reverse=True)
    return {name: roughness for name, (clarity, roughness) in clearest_first if clarity > _CLEAR}


def _evidence(values: Array, targets: Array) -> tuple[float, float]:
    """By how much rows of one value agree more than rows of neighbouring ones.

    That is given in standard errors, and as the roughness: a share of all their agreement. Along a
    quantity the neighbours have most of it too, and both are 0.
    """
    is_known = np.isfinite(values)
    values, targets = values[is_known], targets[is_known]
    if (values != np.floor(values)).any():
        return 0.0, 0.0
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    if len(counts) <= _FEWEST_VALUES or (counts > 1).sum() <= _FEWEST_VALUES / 2:
        return 0.0, 0.0
    sums, squares = (sums_by_code(codes, powers)[counts > 1] for powers in (targets, targets**2))
    counts = counts[counts > 1, None]
    # The mean product of two rows' targets: within a value, and between it and the next.
    within = ((sums**2 - squares) / (counts * (counts - 1))).mean(axis=1)
    between = ((sums / counts)[1:] * (sums / counts)[:-1]).mean(axis=1)
    weights = np.minimum(np.minimum(counts[1:], counts[:-1]), 30)[:, 0]
    alike = (within[1:] + within[:-1]) / 2
    gaps = alike - between
    gap = np.average(gaps, weights=weights)
    spread = np.sqrt(np.square(weights * (gaps - gap)).sum()) / weights.sum()
    agreement = max(np.average(alike, weights=weights), 1e-12)
    if gap < max(_LEAST_ROUGHNESS * agreement, _STEADY * spread):
        return 0.0, 0.0
    pairs = (counts * (counts - 1))[:, 0]
    variances = 1 / pairs[1:] + 1 / pairs[:-1] + 1 / (counts[1:] * counts[:-1])[:, 0]
    return float(gap * weights.sum() / np.sqrt(weights**2 @ variances)), float(gap / agreement)
