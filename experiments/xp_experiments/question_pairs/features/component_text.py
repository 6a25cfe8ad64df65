"""Compares two questions by all the ways in which each is known to have been asked."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

import xp
from xp_experiments.question_pairs.features.columns import Columns, unordered
from xp_experiments.question_pairs.graphs.components import Components
from xp_experiments.question_pairs.graphs.graph import row_dots
from xp_experiments.question_pairs.tokens import Level, Tokens


class ComponentText:
    """A question is a unit vector of its tokens' idf, and a component is its questions' sum."""

    def __init__(self, pairs: pd.DataFrame, known: Components, level: Level, size: int) -> None:
        self.known, self.level, self.size = known, level, size
        tokens = Tokens.of(pairs, level).ngrams(size)
        self.vocabulary, self.idf = tokens.vocabulary, tokens.idf()
        texts = np.zeros(len(known.nodes), np.int32)
        texts[np.concatenate(known.nodes(pairs))] = np.r_[tokens.first, tokens.second]
        grouped = known.sizes[known.of] > 1  # a question alone is its own profile
        members = sparse.csr_array(
            (np.ones(grouped.sum(), np.float32), (known.of[grouped], texts[grouped])),
            shape=(len(known.sizes), len(tokens.lengths)),
        )
        self.profiles = xp.bags.unit(members @ self._vectors(tokens)).sorted_indices()

    def __call__(self, pairs: pd.DataFrame) -> Columns:
        """Cosines between the components, and between each question and the other's component."""
        tokens, known = Tokens.of(pairs, self.level).ngrams(self.size), self.known
        vectors, profiles = self._vectors(tokens), self.profiles
        columns = self.vocabulary.get_indexer(tokens.vocabulary)
        columns = np.where(columns < 0, len(self.vocabulary) + np.arange(len(columns)), columns)
        width = len(self.vocabulary) + len(columns)
        own_rows = _with_columns(vectors, columns[vectors.indices], width)
        both = sparse.vstack([own_rows, _with_columns(profiles, profiles.indices, width)], "csr")
        a, b = tokens.first, tokens.second
        of_a, of_b = (
            np.where(known.sizes[known.of[nodes]] > 1, vectors.shape[0] + known.of[nodes], own)
            for nodes, own in zip(known.nodes(pairs), (a, b), strict=True)
        )
        cosines = row_dots(both, np.r_[of_a, a, b], np.r_[of_b, of_b, of_a]).reshape(3, -1)
        return {"components_cosine": cosines[0], **unordered("component_cosine", *cosines[1:])}

    def _vectors(self, tokens: Tokens) -> Any:
        weighted = tokens.counts.copy()
        weighted.data = self.idf(tokens.vocabulary)[weighted.indices]
        return xp.bags.unit(weighted)


def _with_columns(matrix: Any, columns: Any, width: int) -> Any:
    parts = matrix.data, columns.astype(np.int32), matrix.indptr
    return sparse.csr_array(parts, shape=(matrix.shape[0], width))
