"""Reads predictions that were made elsewhere."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from xp.core import Array, InputError, listed, positions
from xp.io import cells
from xp.io.names import match_name
from xp.io.tables import read_table
from xp.results.outcome import Outcome
from xp.tasks.classes import Classes
from xp.tasks.target import Target

_NOT_PREDICTIONS = ("fold", "label", "group")


def imported_outcome(like: Outcome, out_of_fold: Path, test: Path | None) -> Outcome:
    """Files hold the id, the prediction's columns and optionally `fold`, with rows in any order."""
    target, table = like.task.target_, _rows_for(like.truth.ids, out_of_fold)
    folds = np.zeros(len(table), dtype=np.int64)  # unknown, so stacking will refuse it
    if column := match_name("fold", list(table)):
        folds = cells.to_groups(table[column])
    values = _predictions(table, target, out_of_fold)
    outcome = Outcome("imported", like.task, like.fingerprint, like.truth, folds, values)
    outcome.scheme, outcome.forward = like.scheme, like.forward
    if test:
        if like.test is None:
            raise InputError(f"{like.name} has no test rows for {test} to match.")
        table = _rows_for(like.test.layout.index, test)
        outcome.test = replace(like.test, values=_predictions(table, target, test))
    return outcome


def _rows_for(ids: pd.Index, path: Path) -> pd.DataFrame:
    table = read_table(path)
    column = match_name(str(ids.name or "id"), list(table)) or table.columns[0]
    given = cells.to_ids(table[column], path)
    positions(given, ids, f"{path} has ids that the run does not")
    return table.drop(columns=column).iloc[positions(ids, given, f"{path} lacks these ids")]


def _predictions(table: pd.DataFrame, target: Target, path: Path) -> Array:
    bare = {str(name).removeprefix("predicted "): name for name in table}
    found = [bare.get(match_name(name, list(bare)) or "") for name in target.columns]
    others = [name for name in table if not match_name(name, _NOT_PREDICTIONS)] or list(table)
    if len(target.columns) == 1 and len(others) == 1:
        found = others
    if None in found:
        raise InputError(f"{path} needs an id column and then: {listed(target.columns, 20)}.")
    values = np.column_stack([cells.to_numbers(table[name], path, required=True) for name in found])
    if isinstance(target, Classes):
        wrong = ((values < 0) | (values > 1)).any(axis=1)
        if values.shape[1] > 1:
            wrong |= np.abs(values.sum(axis=1) - 1) > 0.01
        cells.refuse_first(wrong, table[found[0]], path, "is not in a row of probabilities")
    return values
