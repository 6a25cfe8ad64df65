"""Blocks as one numeric matrix, in the two forms that models need."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse

from xp.arrays import Array
from xp.features.blocks import Blocks

_MOST_INDICATORS = 64


class CodedMatrix:
    """Numbers as they are, and categories as codes that keep their meaning, for trees.

    Missing values and categories that fitting never saw are NaN. Sparse blocks stay sparse.
    """

    def __init__(self, X: Blocks, dtype: type = np.float32) -> None:
        self.dtype = dtype
        self.names = X.column_names()
        self.categories: dict[int, pd.Index] = {  # by column, the commonest first
            position: _commonest_first(part)
            for position, part in _parts(X)
            if isinstance(part, pd.Series) and not is_numeric_dtype(part)
        }

    def __call__(self, X: Blocks) -> Any:
        parts = [(position, self._numbers(position, part)) for position, part in _parts(X)]
        if any(sparse.issparse(part) for _, part in parts):
            pieces = [sparse.csr_matrix(part, dtype=self.dtype) for _, part in parts]
            return sparse.hstack(pieces, format="csr")
        matrix: Array = np.empty((len(X), len(self.names)), dtype=self.dtype, order="F")
        for position, part in parts:
            matrix[:, position : position + part.shape[1]] = part
        return matrix

    def _numbers(self, position: int, part: Any) -> Any:
        if not isinstance(part, pd.Series):
            return part
        if position not in self.categories:
            return part.to_numpy(dtype=self.dtype, na_value=np.nan)[:, None]
        codes = self.categories[position].get_indexer(part)
        return np.where(codes < 0, np.nan, codes).astype(self.dtype)[:, None]


class FilledMatrix:
    """Finite numbers only: the median fills gaps, and common categories become indicators."""

    def __init__(self, X: Blocks, *, standardise: bool = False, keep_sparse: bool = False) -> None:
        tables = Blocks({name: b for name, b in X.named.items() if not sparse.issparse(b)})
        self.tables, self.keep_sparse = list(tables.named), keep_sparse
        self.coded = CodedMatrix(tables, np.float64)
        self.numeric = [i for i in range(len(self.coded.names)) if i not in self.coded.categories]
        numbers = self.coded(tables)[:, self.numeric] if self.tables else np.empty((0, 0))
        finite = pd.DataFrame(np.where(np.isfinite(numbers), numbers, np.nan))
        self.medians = finite.median().fillna(0).to_numpy()
        self.centres = finite.mean().fillna(0).to_numpy() if standardise else 0.0
        self.spreads = finite.std().replace(0, 1).fillna(1).to_numpy() if standardise else 1.0

    def __call__(self, X: Blocks) -> Any:
        parts = list(X.without(*self.tables).named.values())
        if self.tables:
            parts.insert(0, self._dense(Blocks({name: X[name] for name in self.tables})))
        if self.keep_sparse and any(map(sparse.issparse, parts)):
            return sparse.hstack(parts, format="csr")
        return np.hstack([part.toarray() if sparse.issparse(part) else part for part in parts])

    def _dense(self, tables: Blocks) -> Array:
        coded = self.coded(tables)
        numbers = coded[:, self.numeric]
        filled = np.where(np.isfinite(numbers), numbers, self.medians)
        indicators = [
            coded[:, [position]] == np.arange(min(len(known), _MOST_INDICATORS))
            for position, known in self.coded.categories.items()
        ]
        return np.hstack([(filled - self.centres) / self.spreads, *indicators])


def _parts(X: Blocks) -> Iterator[tuple[int, Any]]:
    """Each frame column and each other block, with the position of its first column."""
    position = 0
    for block in X.named.values():
        if isinstance(block, pd.DataFrame):
            yield from enumerate((column for _, column in block.items()), start=position)
        else:
            yield position, block
        position += block.shape[1]


def _commonest_first(column: pd.Series) -> pd.Index:
    counts = column.value_counts(sort=False).sort_values(ascending=False, kind="stable")
    return pd.Index(counts.index[counts > 0].tolist())
