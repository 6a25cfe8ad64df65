"""Makes held-out pairs as new to a model as the test pairs are. No label is looked at."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

import xp
from xp_experiments.question_pairs.graphs.graph import PairGraph
from xp_experiments.question_pairs.tokens import both_sides

_FEWEST_EXPECTED = 30  # known questions in the test file; fewer may be missing by chance
_LARGEST_GROUP = 0.2  # as a share of the pairs


def has_new_questions(test: pd.DataFrame, training: pd.DataFrame) -> bool:
    """Whether test questions occur in training under a quarter as often as held-out ones would."""
    known = both_sides(training, "q")
    usual = known.duplicated(keep=False).mean()
    expected, found = usual * 2 * len(test), both_sides(test, "q").isin(known).sum()
    return bool(usual > 0.1 and expected >= _FEWEST_EXPECTED and found < expected / 4)


def groups_apart(training: pd.DataFrame) -> xp.Array | None:
    """Groups of pairs that share no question with each other, unless one would fill a fold."""
    graph, report = PairGraph(training), xp.current().report
    groups = connected_components(graph.edges, directed=False)[1][graph.nodes(training)[0]]
    report.note("The questions to predict are new, so the label graph is left out.")
    if np.bincount(groups).max() > _LARGEST_GROUP * len(groups):
        report.note(
            "The training pairs are too connected for folds that share no question. Expect a "
            "test score that is worse than the cross-validated one."
        )
        return None
    report.note("Folds keep pairs that share a question together.")
    # Numbered by their questions, so that the order of the rows changes nothing.
    return xp.to_groups(training["q1"].groupby(groups).transform("min"))
