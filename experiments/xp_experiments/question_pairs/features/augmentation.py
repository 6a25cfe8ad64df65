"""More training pairs, inferred from the labelled ones."""

from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

import xp
from xp_experiments.question_pairs.graphs.components import Components
from xp_experiments.question_pairs.graphs.graph import FAR
from xp_experiments.question_pairs.tokens import both_sides


class InferredPairs(xp.Augmentation):
    """More training pairs: positives from inside components, and negatives from across them.

    There are as many of each, and none repeats another pair in either order. A component that
    contradicts itself gives nothing.

    Parameters
    ----------
    max_distance : int
        The longest path between the questions of a new positive.
    max_component : int
        A component with more questions gives nothing.
    ratio : float
        The most new pairs for each labelled one.
    weight : float
        The training weight of a new pair.
    """

    max_distance: Annotated[int, Field(ge=2, lt=FAR)] = 3
    max_component: Annotated[int, Field(ge=2)] = 45
    ratio: xp.Amount = 0.5
    weight: Annotated[float, Field(gt=0)] = 0.2

    def extra_rows(self, X: pd.DataFrame, y: xp.Array) -> tuple[pd.DataFrame, xp.Array, xp.Array]:
        known, wanted = Components(X, y), int(self.ratio * len(X) / 2)
        rng = np.random.default_rng(xp.current().seed)
        is_trusted = (known.sizes <= self.max_component) & (known.contradictions == 0)
        draws = 4 * wanted + 2 * len(X)  # enough to outnumber those that are dropped below

        inside = np.flatnonzero(is_trusted & (known.sizes > 2))
        a, b = _draw(known, inside, inside, draws, rng)
        a, b = a[a < b], b[a < b]
        distances = known.distances(a, b)
        same = np.c_[a, b][(distances > 1) & (distances <= self.max_distance)]

        first, second = known.independent.edges.tocoo().coords
        across = (first < second) & is_trusted[first] & is_trusted[second]
        a, b = _draw(known, first[across], second[across], draws, rng)
        different = np.c_[a, b][known.different.count(a, b) == 0]

        each = min(wanted, len(same), len(different))
        xp.current().report.numbers["inferred_pairs"] = 2 * each
        rows = _as_rows(np.r_[same[:each], different[:each]], X)
        return rows, np.repeat([1, 0], each).astype(y.dtype), np.full(2 * each, self.weight)


def _draw(
    known: Components, first: xp.Array, second: xp.Array, most: int, rng: np.random.Generator
) -> tuple[xp.Array, xp.Array]:
    """Random distinct pairs of nodes, one of component `first[i]` and one of `second[i]`."""
    members, starts = np.argsort(known.of, kind="stable"), np.cumsum(known.sizes) - known.sizes
    bounds = np.append(0, np.cumsum(known.sizes[first] * known.sizes[second]))
    drawn = rng.choice(bounds[-1], min(most, bounds[-1]), replace=False)
    block = np.searchsorted(bounds, drawn, side="right") - 1
    row, column = np.divmod(drawn - bounds[block], known.sizes[second[block]])
    return members[starts[first[block]] + row], members[starts[second[block]] + column]


def _as_rows(nodes: xp.Array, X: pd.DataFrame) -> pd.DataFrame:
    """Pairs of nodes with the columns of `X`, where `name1` and `name2` describe the questions."""
    first_seen = np.flatnonzero(~both_sides(X, "q").duplicated())
    stems = [name[:-1] for name in X if name.endswith("1") and f"{name[:-1]}2" in X]
    columns = {
        f"{stem}{side}": both_sides(X, stem).array.take(first_seen[chosen])
        for stem in stems
        for side, chosen in enumerate(nodes.T, start=1)
    }
    return pd.DataFrame(columns).reindex(columns=X.columns)
