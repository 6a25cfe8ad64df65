"""Makes held-out pairs as new to a model as the test pairs are. No label is looked at."""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

import xp
from xp_experiments.question_pairs.graphs.graph import PairGraph
from xp_experiments.question_pairs.tokens import both_sides

_FEWEST_EXPECTED = 30  # known questions in the test file; fewer may be missing by chance
_LARGEST_GROUP = 0.2  # as a share of the pairs
_FOLDS = 5


def has_new_questions(test: pd.DataFrame, training: pd.DataFrame) -> bool:
    """Whether test questions occur in training under a quarter as often as held-out ones would."""
    known = both_sides(training, "q")
    usual = known.duplicated(keep=False).mean()
    expected, found = usual * 2 * len(test), both_sides(test, "q").isin(known).sum()
    return bool(usual > 0.1 and expected >= _FEWEST_EXPECTED and found < expected / 4)


def kept_apart(data: xp.Data) -> xp.Data:
    """The data with folds that share no question."""
    rows, report = data.rows, xp.current().report
    graph = PairGraph(rows)
    groups = connected_components(graph.edges, directed=False)[1][graph.nodes(rows)[0]]
    report.note("The questions to predict are new, so the label graph is left out.")
    if np.bincount(groups).max() <= _LARGEST_GROUP * len(groups):
        report.note("Folds keep pairs that share a question together.")
        # Numbered by their questions, so that the order of the rows changes nothing.
        return replace(data, groups=xp.to_groups(rows["q1"].groupby(groups).transform("min")))
    report.note(
        f"The pairs are too connected to part, so their questions are dealt into {_FOLDS} folds. "
        "A pair is scored only if both its questions fall into the same one."
    )
    questions = rows[["q1", "q2"]].to_numpy()
    first, second = (questions % _FOLDS).astype(np.int64).T  # a question's key is a hash
    return replace(data, folds=np.where(first == second, first, -1), subjects=questions)
