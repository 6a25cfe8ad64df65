"""A member for blends, which says only whether two entities already share a fact."""

from typing import Any, Self

import numpy as np
from scipy import sparse

import xp
from xp_experiments.knowledge_graph.data import graph
from xp_experiments.knowledge_graph.scoring.model import known

_PENALTY = 40.0  # so that a weight of a fifth overrules the other members


class Unlinked(xp.Model):
    """Marks down every entity that a training fact links to the query's entity.

    Some splits hold out whole pairs of entities, so that a held-out fact never joins two that are
    linked already. The training facts cannot show that, but a blend's weights can learn it.
    """

    linked_: sparse.csr_array = xp.learnt()

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        given = X["rows"]["entity"].to_numpy()
        count, pairs = int(max(given.max(), y.max())) + 1, (np.r_[given, y], np.r_[y, given])
        ones = np.ones(2 * len(y), np.float32)
        self.linked_ = sparse.csr_array((ones, pairs), (count + 1, count)).sign() * -_PENALTY
        return self

    def predict(self, X: Any) -> xp.Array:
        given = known(X["rows"]["entity"], self.linked_.shape[1])
        return np.asarray(self.linked_[given].toarray())

    def suits(self, rows: int) -> bool:
        return not graph.outline().is_dated
