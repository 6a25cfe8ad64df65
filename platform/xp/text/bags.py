"""Texts as bags of tokens, one sparse row each, and the arithmetic that compares them."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.preprocessing import normalize

from xp.core import Array

_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def counted(codes: Array, lengths: Any, width: int) -> Any:
    """Count each text's tokens into a sparse (texts, width) matrix.

    Parameters
    ----------
    codes : array
        The token numbers of all texts, end to end.
    lengths : array
        How many tokens each text has.
    width : int
        The size of the vocabulary.

    Examples
    --------
    >>> xp.bags.counted(np.array([0, 0, 1, 2]), [3, 1], 3).toarray()
    array([[2., 1., 0.],
           [0., 0., 1.]], dtype=float32)
    """
    starts = np.append(0, np.cumsum(lengths)).astype(np.int32)
    parts = np.ones(len(codes), np.float32), codes.astype(np.int32), starts
    bags = sparse.csr_array(parts, shape=(len(starts) - 1, width))
    bags.sum_duplicates()
    return bags


def ngram_hashes(tokens: Array, lengths: Array, longest: int) -> Iterator[tuple[Array, Array]]:
    """Hash the n-gram that starts at each token, for each n from 1 to `longest`.

    Each step gives the hashes, and a mask of the n-grams that their text's end does not cut short.

    Parameters
    ----------
    tokens : array of uint64
        The hashes of all texts' tokens, end to end.
    lengths : array
        How many tokens each text has.
    longest : int
        The largest n.
    """
    hashes, left = tokens, np.repeat(np.cumsum(lengths), lengths) - np.arange(len(tokens))
    for shift in range(longest):
        is_whole = left > shift
        if shift:
            hashes = hashes * _HASH_MULTIPLIER + np.roll(tokens, -shift) * is_whole
        yield hashes, is_whole


def idf(texts: int, holders: Any) -> Array:
    """Compute the inverse document frequency, smoothed as in scikit-learn.

    Parameters
    ----------
    texts : int
        How many texts there are.
    holders : int or array
        How many of them have each token.
    """
    return np.asarray(1 + np.log((1 + texts) / (1 + holders)))


class Idf:
    """Look up the inverse document frequency of any tokens by calling it.

    Parameters
    ----------
    bags : sparse matrix
        The counts to learn from, as `counted` gives them.
    tokens : sequence
        The token of each column.
    new : int
        In how many texts a token that `bags` lacks is taken to occur.
    """

    def __init__(self, bags: Any, tokens: Sequence[Any] | pd.Index, new: int = 0) -> None:
        holders = np.bincount(bags.indices, minlength=len(tokens))
        self.known = pd.Series(idf(bags.shape[0], holders), tokens)[holders != new]
        self.of_new = float(idf(bags.shape[0], new))

    def __call__(self, tokens: Sequence[Any] | pd.Index) -> Array:
        return np.asarray(self.known.reindex(tokens, fill_value=self.of_new))


def row_sums(matrix: Any) -> Array:
    """Sum each row.

    Parameters
    ----------
    matrix : array or sparse matrix
        The rows.
    """
    return np.asarray(matrix.sum(axis=1)).ravel()


def row_maxima(matrix: Any) -> Array:
    """Find each row's largest value.

    Parameters
    ----------
    matrix : sparse matrix
        Rows with no value below zero.
    """
    rows = matrix.tocsr()
    largest = np.maximum.reduceat(np.append(rows.data, 0), rows.indptr[:-1])
    return np.where(np.diff(rows.indptr) > 0, largest, 0)


def ratio(part: Any, whole: Any) -> Array:
    """Divide, giving `part` where `whole` is zero, as for an empty text.

    Parameters
    ----------
    part, whole : array
        The numerators and the denominators.
    """
    return np.asarray(part / np.where(whole == 0, 1, whole))


def unit(vectors: Any) -> Any:
    """Scale rows to length one. A row of zeros stays as it is.

    Parameters
    ----------
    vectors : array or CSR matrix
        The rows, of which there may be none. Sparse ones come back as float32.
    """
    if sparse.issparse(vectors):
        return sparse.csr_array(normalize(vectors) if vectors.nnz else vectors, dtype=np.float32)
    # scikit-learn rounds dense rows otherwise, and stored trees split on these exact values.
    return ratio(vectors, np.linalg.norm(vectors, axis=1, keepdims=True))


def cosines(first: Array, second: Array) -> Array:
    """Compute the cosine between each row and its counterpart.

    Parameters
    ----------
    first, second : array
        Dense rows of the same shape.
    """
    return np.asarray(np.vecdot(unit(first), unit(second)))
