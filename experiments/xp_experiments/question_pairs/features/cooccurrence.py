"""Which questions were asked about together, whatever the answer was."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

import xp
from xp_experiments.question_pairs.features.columns import as_frame, unordered
from xp_experiments.question_pairs.graphs.graph import PairGraph

_DEGREE_BUCKETS = (0, 5, 30, 130)


class CoOccurrence(xp.LabelFree):
    """Degrees and common neighbours in the graph of all pairs.

    A pair always counts as an edge of its own graph. So a new pair gets the columns that it
    would have had among the fitted ones, whatever is predicted with it.

    Parameters
    ----------
    extended : bool
        Add paths and k-cores.
    """

    extended: bool = True
    graph_: PairGraph = xp.learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.graph_ = PairGraph(X)
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        graph, (a, b) = self.graph_, self.graph_.nodes(X)
        is_new = (graph.count(a, b) == 0) & (a != b)
        first, second = graph.degrees[a] + is_new, graph.degrees[b] + is_new
        larger, common = np.maximum(first, second), graph.common_neighbours(a, b)
        buckets = pairwise(_DEGREE_BUCKETS)
        columns = {f"degree_to_{high}": (low < larger) & (larger <= high) for low, high in buckets}
        columns["degree_difference"] = abs(first - second)
        columns["common_share"] = common / np.maximum(first + second - common, 1)
        if self.extended:
            columns |= unordered("degree", first, second)
            columns |= unordered("core", *graph.cores_with_edge(a, b))
            columns |= {"common_neighbours": common, "detour": graph.detours(a, b)}
        return as_frame(columns, X)
