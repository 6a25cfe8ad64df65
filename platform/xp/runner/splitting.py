"""Chooses the folds of a run. They depend on the data, the scheme and the seed alone."""

from pathlib import Path

import numpy as np
import pandas as pd

from xp.config.recipe import RunOptions
from xp.core import Array, Data, InputError, current, folds, positions, take
from xp.core.folds import Folds
from xp.io import cells
from xp.io.tables import read_table
from xp.tasks.target import Target


def make_splits(data: Data, target: Target, options: RunOptions) -> list[Folds]:
    """One set of folds for each repeat."""
    if isinstance(options.folds, Path):
        splits = [Folds(_read_folds(options.folds, data))]
    elif data.folds is not None:
        splits = [Folds(data.folds, subjects=data.subjects)]
    elif options.folds < 2:
        raise InputError(f"Cross-validation needs at least 2 folds, not {options.folds}.")
    elif data.times is not None:
        splits = [Folds(folds.by_time(data.times, options.folds), forward=True)]
    else:
        seeds = range(options.seed, options.seed + options.repeats)
        splits = [_assigned(data, target, options.folds, options.split, seed) for seed in seeds]
    if len(splits) < options.repeats:
        raise InputError("Folds that are given or follow time cannot be repeated. Try --seeds.")
    if not min((len(splits[0].training(number)) for number in splits[0].numbers), default=0):
        raise InputError("The folds leave no rows to train on, or none to score.")
    return splits


def _assigned(data: Data, target: Target, count: int, scheme: str, seed: int) -> Folds:
    strata = None if scheme == "plain" else target.strata(data.labels)
    if strata is None and scheme == "stratified":  # values are balanced by decile
        first = data.labels.reshape(len(data.labels), -1)[:, 0]
        strata = np.searchsorted(np.quantile(first, np.linspace(0.1, 0.9, 9)), first)
    units = len(data.rows) if data.groups is None else len(np.unique(data.groups))
    if units < count:
        kind = "rows" if data.groups is None else "groups"
        raise InputError(f"{count} folds need at least as many {kind}, and there are {units}.")
    by_id = data.rows.index.argsort()  # so that reordering the file changes nothing
    assignment = np.empty(len(by_id), dtype=np.int64)
    assignment[by_id] = folds.assign_folds(
        len(by_id), count, seed, take(strata, by_id), take(data.groups, by_id)
    )
    return Folds(assignment)


def _read_folds(path: Path, data: Data) -> Array:
    table = read_table(path)
    if table.shape[1] < 2:
        raise InputError(f"{path} needs two columns: the row's id, then its fold.")
    ids, column = cells.to_ids(table.iloc[:, 0], path), table.iloc[:, -1]
    numbers = cells.to_numbers(column, path, required=True)
    wrong = pd.Series((numbers % 1 != 0) | (numbers < folds.NEVER_SCORED))
    cells.refuse_first(wrong, column, path, "is not a fold number")
    found = positions(data.rows.index, ids, f"{path} has no fold for these ids")
    assignment = np.asarray(numbers[found], dtype=np.int64)
    if data.groups is not None and pd.Series(assignment).groupby(data.groups).nunique().max() > 1:
        current().report.note(f"{path} splits groups across folds, which flatters the score.")
    return assignment
