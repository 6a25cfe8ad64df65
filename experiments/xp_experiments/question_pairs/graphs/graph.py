"""An undirected graph that answers for many pairs of nodes at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

import xp
from xp_experiments.question_pairs.graphs import kernels
from xp_experiments.question_pairs.tokens import both_sides

FAR = 7  # stands for every path of at least this length


@dataclass(frozen=True)
class Nodes:
    """Numbers the questions. Two more nodes, with no edge, stand in for new questions."""

    known: pd.Index

    @classmethod
    def of(cls, pairs: pd.DataFrame) -> Self:
        return cls(pd.Index(both_sides(pairs, "q").unique()))

    def __len__(self) -> int:
        return len(self.known) + 2

    def __call__(self, pairs: pd.DataFrame) -> tuple[xp.Array, xp.Array]:
        a, b = np.split(self.known.get_indexer(both_sides(pairs, "q")), 2)
        differ = (pairs["q1"] != pairs["q2"]).to_numpy()
        return np.where(a < 0, len(self.known), a), np.where(b < 0, len(self.known) + differ, b)


class Graph:
    """`edges` counts how often two nodes were paired. A node paired with itself is left out."""

    def __init__(self, a: xp.Array, b: xp.Array, size: int) -> None:
        a, b = a[a != b].astype(np.int32), b[a != b].astype(np.int32)
        ones = np.ones(2 * len(a), np.float32)
        self.edges = sparse.csr_array((ones, (np.r_[a, b], np.r_[b, a])), shape=(size, size))
        self.degrees: xp.Array = np.diff(self.edges.indptr)

    def count(self, a: xp.Array, b: xp.Array) -> xp.Array:
        """How often each two nodes were paired."""
        if not len(a):
            return np.zeros(0)
        codes, a, b = _distinct(a, b)
        swap = self.degrees[a] > self.degrees[b]  # scipy may scan the whole row
        return np.asarray(self.edges[np.where(swap, b, a), np.where(swap, a, b)][codes])

    def common_neighbours(self, a: xp.Array, b: xp.Array) -> xp.Array:
        return row_dots(self.edges.sign(), a, b)

    def detours(self, a: xp.Array, b: xp.Array) -> xp.Array:
        """The length of the shortest path other than an edge from a to b, or `FAR`."""
        # Ordered, so that a search that gives up does so for both orders of a pair.
        ends = np.minimum(a, b).astype(np.int64), np.maximum(a, b).astype(np.int64)
        return np.asarray(kernels.path_lengths(*self._arrays, *ends, FAR))

    @cached_property
    def cores(self) -> xp.Array:
        return np.asarray(kernels.core_numbers(*self._arrays))

    def cores_with_edge(self, a: xp.Array, b: xp.Array) -> tuple[xp.Array, xp.Array]:
        """The lower and the higher core number of two nodes, were there an edge between them."""
        low, high = np.sort([self.cores[a], self.cores[b]], axis=0)
        new = (a != b) & (self.count(a, b) == 0)
        ends = np.minimum(a, b)[new], np.maximum(a, b)[new]
        low[new] += kernels.joins_next_core(*self._arrays, self.cores, self._spare, *ends)
        return low, np.maximum(low, high)

    @cached_property
    def _spare(self) -> xp.Array:
        node, other = self.edges.tocoo().coords
        peers = np.bincount(node[self.cores[other] >= self.cores[node]], minlength=len(self.cores))
        return np.asarray(peers > self.cores)

    @property
    def _arrays(self) -> tuple[xp.Array, xp.Array]:
        return self.edges.indptr, self.edges.indices


class PairGraph(Graph):
    """The graph of some pairs, with the `nodes` that number their questions."""

    def __init__(self, pairs: pd.DataFrame) -> None:
        self.nodes = Nodes.of(pairs)
        super().__init__(*self.nodes(pairs), len(self.nodes))


def row_dots(matrix: Any, a: xp.Array, b: xp.Array) -> xp.Array:
    """The dot product of rows a and b of a sparse matrix."""
    matrix.sort_indices()
    codes, *rows = _distinct(a, b)
    return np.asarray(kernels.row_dots(matrix.indptr, matrix.indices, matrix.data, *rows)[codes])


def _distinct(a: xp.Array, b: xp.Array) -> tuple[xp.Array, xp.Array, xp.Array]:
    """Codes and the distinct pairs. Two giant components are costly, and come up many times."""
    codes, keys = pd.factorize(a.astype(np.int64) << 32 | b)
    return codes, keys >> 32, keys & 0xFFFFFFFF
