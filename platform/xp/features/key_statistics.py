"""Counts and mean targets of keys. A key is one column's value, or several columns' together."""

from functools import reduce
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import stats

from xp.core import Array, as_columns, is_classification, learnt
from xp.core.component import clone
from xp.features.blocks import reads_only
from xp.features.column_arrays import Column, arrays_of, as_days, as_floats, frame_of, looked_up
from xp.features.kinds import CrossFitted
from xp.features.target_encoding import TargetEncoding

Key: TypeAlias = tuple[str, ...]

_MOST_TARGETS = 5
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


class KeyStatistics(CrossFitted):
    """A subclass chooses the keys.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns that keys are made of.
    smoothing : float
        A mean is shrunk as if its key had so many more rows at the overall mean.
    """

    columns: str | list[str] | None = None
    smoothing: float = 3.0
    keys_: list[Key] = learnt()
    shares_: dict[str, pd.Series] = learnt()
    means_: TargetEncoding = learnt()

    def choose_keys(self, X: pd.DataFrame, y: Array) -> list[Key]:
        raise NotImplementedError

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.keys_ = self.choose_keys(X, np.asarray(y))
        keys = self._keys(X)
        self.means_ = TargetEncoding(list(keys), self.smoothing).fit(keys, y)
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
        """One whole number for each key."""
        cells = arrays_of(X)
        hashes = {name: _hashed(cells[name]) for name in set().union(*self.keys_)}
        joined = (reduce(_joined, (hashes[name] for name in key)) for key in self.keys_)
        names = (f"{' and '.join(key)} code" for key in self.keys_)
        return frame_of(zip(names, (each.view(np.int64) for each in joined), strict=True), X)


def _joined(first: Array, second: Array) -> Array:
    return np.asarray(first * _FACTOR + second)


def _hashed(column: Column) -> Any:
    column = as_days(column)
    is_number = is_numeric_dtype(column.dtype)  # 7 may come as 7.0, where other rows have gaps
    values = as_floats(column, np.float64) if is_number else np.asarray(column, object)
    return pd.util.hash_array(values)


def count_outputs(y: Array) -> int:
    """About how many columns a mean target takes."""
    return max(1, len(np.unique(y)) - 1) if is_classification(y) else 1


def standard_targets(y: Array) -> Array:
    """Ranks, or indicators of the commonest classes, standardised."""
    if y.ndim == 1 and is_classification(y):
        classes, counts = np.unique(y, return_counts=True)
        columns = y[:, None] == classes[np.argsort(-counts)][: 1 if len(classes) == 2 else None]
    else:
        columns = stats.rankdata(as_columns(y), axis=0)
    columns = columns[:, :_MOST_TARGETS] - columns[:, :_MOST_TARGETS].mean(axis=0)
    return np.asarray(columns / np.maximum(columns.std(axis=0), 1e-12))
