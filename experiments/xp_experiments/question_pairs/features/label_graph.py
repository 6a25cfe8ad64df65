"""What other pairs' labels say about a pair."""

from copy import copy
from typing import Any, Self

import numpy as np
import pandas as pd

import xp
from xp_experiments.question_pairs.features.columns import as_frame, prefixed, unordered
from xp_experiments.question_pairs.features.component_links import ComponentLinks
from xp_experiments.question_pairs.features.component_text import ComponentText
from xp_experiments.question_pairs.graphs.components import Components
from xp_experiments.question_pairs.graphs.graph import PairGraph
from xp_experiments.question_pairs.resources import resources
from xp_experiments.question_pairs.tokens import Level

_GRAMS: tuple[tuple[Level, int], ...] = (("words", 1), ("chars", 2))


class LabelGraph(xp.CrossFitted):
    """What other pairs' labels imply about a pair.

    `verdict` is +1 inside a component, -1 across independent components, and otherwise 0. The
    other columns say how far to trust it: the path length, the negative pairs between the
    components, whether either contradicts itself, and how many labels each side has. Where the
    questions to predict are new there are no columns, as a model would lean on what it will not
    have.

    Parameters
    ----------
    text : bool
        Also compare the wording of whole components.
    links : bool
        Also describe the components' places among all pairs, labelled or not.
    """

    text: bool = True
    links: bool = True
    is_useless_: bool = xp.learnt()
    components_: Components = xp.learnt()
    texts_: dict[str, ComponentText] = xp.learnt()
    links_: ComponentLinks | None = xp.learnt()
    inner_folds = 10  # the graph of a training row should be nearly as full as a new row's

    @property
    def is_idle(self) -> bool:
        return self.is_useless_

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        given = resources()
        self.is_useless_, self.links_ = xp.current().scheme.new_subjects, None
        if self.is_useless_:
            xp.current().report.note(
                "The questions to predict are new, so the label graph is left out."
            )
        asked = X if given.all_pairs is None else given.all_pairs
        return self._learn(X, y, PairGraph(asked) if self.links else None)

    def relearn(self, X: pd.DataFrame, y: xp.Array) -> Self:
        return copy(self)._learn(X, y, self.links_.asked if self.links_ else None)

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        if self.is_useless_:
            return None
        known = self.components_
        a, b = known.nodes(X)
        first, second = known.of[a], known.of[b]
        between = known.independent.count(first, second)
        columns = {
            "verdict": np.where(first == second, 1, -np.sign(between)),
            "path_length": known.distances(a, b),
            "contradicted": known.contradictions[first] + known.contradictions[second] > 0,
            "negatives_between": between,
            "common_opposites": known.independent.common_neighbours(first, second),
            **unordered("component", known.sizes[first], known.sizes[second]),
            **unordered("opposites", *known.independent.degrees[[first, second]]),
            **unordered("positives", *known.same.degrees[[a, b]]),
            **unordered("negatives", *known.different.degrees[[a, b]]),
        }
        for level, text in self.texts_.items():
            columns |= prefixed(level, text(X))
        return as_frame(columns | (self.links_(X) if self.links_ else {}), X)

    def _learn(self, X: pd.DataFrame, y: xp.Array, asked: PairGraph | None) -> Self:
        if self.is_useless_:
            return self
        self.components_ = known = Components(X, y)
        self.links_ = ComponentLinks(asked, known) if asked else None
        grams = _GRAMS if self.text else ()
        self.texts_ = {level: ComponentText(X, known, level, size) for level, size in grams}
        return self
