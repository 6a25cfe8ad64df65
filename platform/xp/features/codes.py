"""Whole numbers that name things rather than measure them."""

from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import stats

from xp.core import Array, as_columns, is_classification, learnt
from xp.core.component import clone
from xp.features.blocks import reads_only
from xp.features.column_arrays import Column, arrays_in, arrays_of, as_floats, frame_of, looked_up
from xp.features.columns import Columns
from xp.features.kinds import CrossFitted, FeatureSet
from xp.features.roles import columns_for
from xp.features.target_encoding import TargetEncoding

_FEWEST_VALUES = 20  # a tree parts fewer by itself
_MOST_ROWS_JUDGED = 50_000
_MOST_TARGETS = 5
_CLEAR = 5.0  # standard errors of a target that is noise
_STEADY = 3.0  # standard errors between the values, so that a few odd ones do not decide
_LEAST_ROUGHNESS = 0.5
_ORDERLESS = 0.85
_MOST_PAIRS = 36  # for one target column
_PAIR_FACTOR = np.uint64(0x9E3779B97F4A7C15)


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
        roughness = _code_columns(X, self.codes, y)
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


class CodeStatistics(CrossFitted):
    """The share of rows and the cross-fitted mean target of each code, and of pairs of codes.

    Parameters
    ----------
    columns : str or list of str, optional
        Numbers or text to describe. By default, the codes of `CodedColumns`.
    smoothing : float
        A mean is shrunk as if its code had so many more rows at the overall mean.
    """

    columns: str | list[str] | None = None
    smoothing: float = 3.0
    keys_: list[tuple[str, ...]] = learnt()
    shares_: dict[str, pd.Series] = learnt()
    means_: TargetEncoding = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        names, labels = list(_code_columns(X, self.columns, y)), np.asarray(y)
        pairs = sorted(combinations(names, 2), key=lambda pair: names.index(pair[1]))
        outputs = len(np.unique(labels)) - 1 if is_classification(labels) else 1
        self.keys_ = [*((name,) for name in names), *pairs[: _MOST_PAIRS // max(1, outputs)]]
        keys = self._keys(X)
        self.means_ = TargetEncoding(list(keys), self.smoothing).fit(keys, labels)
        return self._count(keys)

    @property
    def is_idle(self) -> bool:
        return not self.keys_

    def relearn(self, X: pd.DataFrame, y: Array) -> Self:
        fresh: Self = clone(self)
        keys = self._keys(X)
        fresh.keys_, fresh.means_ = self.keys_, self.means_.relearn(keys, y)
        return fresh._count(keys)

    @reads_only
    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        if self.is_idle:
            return frame_of([], X)
        keys = self._keys(X)
        cells, means = arrays_of(keys), arrays_of(self.means_.transform(keys)).values()
        shares = [looked_up(each, cells[name], 0) for name, each in self.shares_.items()]
        return frame_of(zip(self.get_feature_names_out(), [*shares, *means], strict=True), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        shares = [f"{name} share" for name in self.shares_]
        return np.array([*shares, *self.means_.get_feature_names_out()], dtype=object)

    def _count(self, keys: pd.DataFrame) -> Self:
        self.shares_ = {n: keys[n].value_counts(normalize=True).astype(np.float32) for n in keys}
        return self

    def _keys(self, X: pd.DataFrame) -> pd.DataFrame:
        """One whole number for each code and each pair of them."""
        cells = arrays_of(X)
        hashes = {key[0]: _hashed(cells[key[0]]) for key in self.keys_ if len(key) == 1}
        columns = {
            f"{' and '.join(key)} code": hashes[key[0]] * _PAIR_FACTOR + hashes[key[-1]]
            for key in self.keys_
        }
        return frame_of(((name, each.view(np.int64)) for name, each in columns.items()), X)


def _hashed(column: Column) -> Array:
    is_number = is_numeric_dtype(column.dtype)  # 7 may come as 7.0, where other rows have gaps
    values = as_floats(column, np.float64) if is_number else np.asarray(column, object)
    return np.asarray(pd.util.hash_array(values))


def _code_columns(X: pd.DataFrame, named: str | list[str] | None, y: Any) -> dict[str, float]:
    """Each with its roughness. The clearest come first."""
    if named is not None:
        return dict.fromkeys(columns_for(X, named), 1.0)
    step = -(-len(X) // _MOST_ROWS_JUDGED)
    targets = _targets(np.asarray(y)[::step])
    evidence = {
        name: _evidence(X[name].to_numpy(np.float64, na_value=np.nan)[::step], targets)
        for name in columns_for(X, None, "number")
    }
    clearest_first = sorted(evidence.items(), key=lambda item: item[1], reverse=True)
    return {name: roughness for name, (clarity, roughness) in clearest_first if clarity > _CLEAR}


def _targets(y: Array) -> Array:
    """Ranks, or indicators of the commonest classes, standardised."""
    if y.ndim == 1 and is_classification(y):
        classes, counts = np.unique(y, return_counts=True)
        columns = y[:, None] == classes[np.argsort(-counts)][: 1 if len(classes) == 2 else None]
    else:
        columns = stats.rankdata(as_columns(y), axis=0)
    columns = columns[:, :_MOST_TARGETS] - columns[:, :_MOST_TARGETS].mean(axis=0)
    return np.asarray(columns / np.maximum(columns.std(axis=0), 1e-12))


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
    sums, squares = (
        np.column_stack([np.bincount(codes, each) for each in powers.T])[counts > 1]
        for powers in (targets, targets**2)
    )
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
