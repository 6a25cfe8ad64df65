"""Blocks as one numeric matrix, in the two forms that models need."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype
from scipy import sparse

from xp.core.arrays import Array, mean_and_std
from xp.features.blocks import Blocks
from xp.features.column_arrays import Column, as_days, as_floats, derived, positions_in

_MOST_INDICATORS = 64


def in_days(column: pd.Series) -> pd.Series:
    """Dates as days since 1970; any other column as it is."""
    if not is_datetime64_any_dtype(column):
        return column
    return pd.Series(as_days(column.array), column.index, name=column.name)


class CodedMatrix:
    """Numbers as they are, and categories as codes that keep their meaning, for trees.

    Missing values and categories that fitting never saw are NaN. Sparse blocks stay sparse.

    Parameters
    ----------
    X : Blocks
        The blocks that the categories are learnt from. Call the instance to convert any blocks.
    dtype : type
        The matrix's type.
    """

    def __init__(self, X: Blocks, dtype: type = np.float32) -> None:
        self.dtype = dtype
        self.names = X.column_names()
        self.categories: dict[int, pd.Index] = {  # by column, the commonest first
            position: _commonest_first(part)
            for position, part in X.parts()
            if part.ndim == 1 and part.dtype.kind != "M" and not is_numeric_dtype(part.dtype)
        }

    def __call__(self, X: Blocks) -> Any:
        if X.sparse_names:
            parts = (self._numbers(position, part) for position, part in X.parts())
            return sparse.hstack([sparse.csr_matrix(p, dtype=self.dtype) for p in parts], "csr")
        shape, coded = (len(X), len(self.names)), tuple(self.categories)
        numbers, categories = X.shared(_numbers_and_rest, shape, self.dtype, coded)
        matrix = numbers.copy(order="F") if X.is_small else numbers
        for position, part in categories:
            matrix[:, position] = self._codes(position, part)
        return matrix

    def columns(self, X: Blocks) -> Iterator[Array]:
        """The columns of dense blocks one at a time, for when the whole matrix is not needed."""
        for position, part in X.parts():
            yield from np.asarray(self._numbers(position, part), dtype=self.dtype).T

    def _numbers(self, position: int, part: Any) -> Any:
        if position in self.categories:
            return self._codes(position, part).astype(self.dtype, copy=False)[:, None]
        return _as_numbers(part, self.dtype)

    def _codes(self, position: int, column: Column) -> Array:
        known = self.categories[position]
        return derived(known, _codes_then_nan)[positions_in(known, column)]


class FilledMatrix:
    """Finite numbers only: the median fills gaps, and common categories become indicators.

    Parameters
    ----------
    X : Blocks
        The blocks that medians and categories are learnt from. Call the instance to convert any
        blocks.
    standardise : bool
        Scale each number to mean 0 and deviation 1.
    keep_sparse : bool
        Give a sparse matrix where a block is sparse.
    dtype : type
        The matrix's type.
    """

    def __init__(
        self,
        X: Blocks,
        *,
        standardise: bool = False,
        keep_sparse: bool = False,
        dtype: type = np.float64,
    ) -> None:
        tables = X.without(*X.sparse_names)
        self.tables, self.keep_sparse, self.dtype = tables.names, keep_sparse, dtype
        self.coded = CodedMatrix(tables, np.float64)
        self.scales: dict[int, tuple[float, float, float]] = {}  # median, centre, spread
        for position, column in enumerate(self.coded.columns(tables)):
            if position not in self.coded.categories:
                finite = column[np.isfinite(column)] if np.isfinite(column).any() else np.zeros(1)
                mean, std = mean_and_std(finite) if standardise else (0, 1)
                self.scales[position] = float(np.median(finite)), mean, std or 1

    def __call__(self, X: Blocks) -> Any:
        parts = [X[name] for name in X.sparse_names]
        if self.tables:
            parts.insert(0, self._dense(X.without(*X.sparse_names)))
        if self.keep_sparse and X.sparse_names:
            return sparse.hstack(list(map(sparse.csr_matrix, parts)), "csr", self.dtype)
        dense = [part.toarray() if sparse.issparse(part) else part for part in parts]
        return np.hstack(dense, dtype=self.dtype) if len(dense) > 1 or not self.tables else dense[0]

    def origins(self) -> Array:
        """For each column that dense blocks give, the position of the one that it comes from."""
        indicators = [at for at, count in self._levels().items() for _ in range(count)]
        return np.array([*self.scales, *indicators], dtype=np.intp)

    def _levels(self) -> dict[int, int]:
        return {at: min(len(each), _MOST_INDICATORS) for at, each in self.coded.categories.items()}

    def _dense(self, tables: Blocks) -> Array:
        """Numbers first, then indicators."""
        levels = self._levels()
        shape = len(tables), len(self.scales) + sum(levels.values())
        matrix: Array = np.empty(shape, dtype=self.dtype, order="F")
        number, indicator = 0, len(self.scales)
        for position, column in enumerate(self.coded.columns(tables)):
            if position in levels:
                codes = np.arange(levels[position])
                matrix[:, indicator : indicator + len(codes)] = column[:, None] == codes
                indicator += len(codes)
            else:
                median, centre, spread = self.scales[position]
                filled = np.where(np.isfinite(column), column, median)
                matrix[:, number] = (filled - centre) / spread
                number += 1
        return matrix


def _numbers_and_rest(
    X: Blocks, shape: tuple[int, int], dtype: type, coded: tuple[int, ...]
) -> tuple[Array, Iterable[tuple[int, Column]]]:
    """A matrix with all but the `coded` columns filled in, and those columns."""
    matrix: Array = np.empty(shape, dtype=dtype, order="F")
    rest, is_coded = [], set(coded)
    for position, part in X.parts():
        if position in is_coded:
            rest.append((position, part))
        else:
            numbers = _as_numbers(part, dtype)
            matrix[:, position : position + numbers.shape[1]] = numbers
    return matrix, rest


def _as_numbers(part: Any, dtype: type) -> Any:
    return part if part.ndim > 1 else as_floats(as_days(part), dtype)[:, None]


def _codes_then_nan(categories: pd.Index) -> Array:
    return np.append(np.arange(len(categories)), np.nan)


def _commonest_first(column: Any) -> pd.Index:
    counts = pd.Series(column, copy=False).value_counts(sort=False)
    counts = counts.sort_values(ascending=False, kind="stable")
    return pd.Index(counts.index[counts > 0].tolist())
