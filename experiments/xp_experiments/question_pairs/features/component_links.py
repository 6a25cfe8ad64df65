"""The co-occurrence graph once each component is merged into one node."""

import numpy as np
import pandas as pd

from xp_experiments.question_pairs.features.columns import Columns, unordered
from xp_experiments.question_pairs.graphs.components import Components
from xp_experiments.question_pairs.graphs.graph import Graph, PairGraph


class ComponentLinks:
    """Two components that many pairs join, labelled or not, are often one meaning.

    As in the co-occurrence graph, a pair always counts among the pairs that describe it.
    """

    def __init__(self, asked: PairGraph, known: Components) -> None:
        found = known.nodes.known.get_indexer(asked.nodes.known)
        alone = len(known.sizes) + np.arange(len(asked.nodes))
        self.asked, self.of = asked, alone.copy()
        self.of[np.flatnonzero(found >= 0)] = known.of[found[found >= 0]]
        a, b = asked.edges.tocoo().coords
        self.merged = Graph(self.of[a[a < b]], self.of[b[a < b]], alone[-1] + 1)

    def __call__(self, pairs: pd.DataFrame) -> Columns:
        a, b = self.asked.nodes(pairs)
        first, second = self.of[a], self.of[b]
        links, apart = self.merged.count(first, second), first != second
        degrees = self.merged.degrees[[first, second]] + (apart & (links == 0))
        return {
            "links_between": links + (apart & (self.asked.count(a, b) == 0)),
            "common_links": self.merged.common_neighbours(first, second),
            "link_detour": self.merged.detours(first, second),
            **unordered("links", *degrees),
        }
