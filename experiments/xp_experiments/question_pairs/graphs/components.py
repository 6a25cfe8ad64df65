"""What labels imply, given that meaning the same is transitive."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

import xp
from xp_experiments.question_pairs.graphs.graph import Graph, Nodes


class Components:
    """Groups of questions that positive pairs connect. A question with none is a group of one.

    `same` and `different` are the graphs of positive and of negative pairs. `independent` joins
    two components that a negative pair joins, and `contradictions` counts those inside each one.
    """

    def __init__(self, pairs: pd.DataFrame, y: Any) -> None:
        self.nodes, is_same = Nodes.of(pairs), np.asarray(y) == 1
        a, b = self.nodes(pairs)
        self.same = Graph(a[is_same], b[is_same], len(self.nodes))
        self.different = Graph(a[~is_same], b[~is_same], len(self.nodes))
        count, self.of = connected_components(self.same.edges, connection="strong")
        self.sizes = np.bincount(self.of)
        first, second = self.of[a[~is_same]], self.of[b[~is_same]]
        self.independent = Graph(first, second, count)
        self.contradictions = np.bincount(first[first == second], minlength=count)

    def distances(self, a: xp.Array, b: xp.Array) -> xp.Array:
        """The path length over positive pairs, up to `FAR`; NaN between components."""
        inside, found = self.of[a] == self.of[b], np.full(len(a), np.nan)
        a, b = a[inside], b[inside]
        found[inside] = np.where(self.same.count(a, b) > 0, 1, self.same.detours(a, b))
        return found
