"""Texts as bags of tokens, one sparse row each, and the arithmetic that compares them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from xp.arrays import Array


def counted(codes: Array, lengths: Any, width: int) -> Any:
    """(texts, width): how often each text has each token, given all their codes end to end."""
    starts = np.append(0, np.cumsum(lengths)).astype(np.int32)
    parts = np.ones(len(codes), np.float32), codes.astype(np.int32), starts
    bags = sparse.csr_array(parts, shape=(len(starts) - 1, width))
    bags.sum_duplicates()
    return bags


def idf(texts: int, holders: Any) -> Array:
    """Inverse document frequency, as scikit-learn smooths it."""
    return np.asarray(1 + np.log((1 + texts) / (1 + holders)))


class Rarity:
    """The idf of any tokens. One that `bags` lacks counts as found in `new` texts."""

    def __init__(self, bags: Any, tokens: Sequence[Any] | pd.Index, new: int = 0) -> None:
        holders = np.bincount(bags.indices, minlength=len(tokens))
        self.known = pd.Series(idf(bags.shape[0], holders), tokens)[holders != new]
        self.of_new = float(idf(bags.shape[0], new))

    def __call__(self, tokens: Sequence[Any] | pd.Index) -> Array:
        return np.asarray(self.known.reindex(tokens, fill_value=self.of_new))


def row_sums(matrix: Any) -> Array:
    return np.asarray(matrix.sum(axis=1)).ravel()


def row_maxima(matrix: Any) -> Array:
    """Of a sparse matrix with nothing below zero."""
    rows = matrix.tocsr()
    largest = np.maximum.reduceat(np.append(rows.data, 0), rows.indptr[:-1])
    return np.where(np.diff(rows.indptr) > 0, largest, 0)


def ratio(part: Any, whole: Any) -> Array:
    """Zero where there is no whole, as for an empty text."""
    return np.asarray(part / np.where(whole == 0, 1, whole))


def unit(vectors: Any) -> Any:
    """Dense or CSR rows scaled to length one. A row of zeros stays as it is."""
    if not sparse.issparse(vectors):
        return ratio(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))
    lengths = np.sqrt(vectors.power(2) @ np.ones(vectors.shape[1]))
    values = ratio(vectors.data, lengths.repeat(np.diff(vectors.indptr))).astype(np.float32)
    return sparse.csr_array((values, vectors.indices, vectors.indptr), shape=vectors.shape)


def cosines(first: Array, second: Array) -> Array:
    """Between each dense row and its counterpart."""
    return np.asarray(np.vecdot(unit(first), unit(second)))
