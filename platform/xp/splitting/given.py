"""Folds that the user gives: a file, or a scikit-learn splitter."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from xp.config.recipe import Splitter
from xp.core import Array, Data, InputError, current, positions, take
from xp.core.folds import NEVER_SCORED, Folds
from xp.io import cells
from xp.io.tables import read_table


def from_file(path: Path, data: Data) -> Folds:
    table = read_table(path)
    if table.shape[1] < 2:
        raise InputError(f"{path} needs two columns: the row's id, then its fold.")
    ids, column = cells.to_ids(table.iloc[:, 0], path), table.iloc[:, -1]
    numbers = cells.to_numbers(column, path, required=True)
    wrong = pd.Series((numbers % 1 != 0) | (numbers < NEVER_SCORED))
    cells.refuse_first(wrong, column, path, "is not a fold number")
    found = positions(data.rows.index, ids, f"{path} has no fold for these ids")
    split = Folds(np.asarray(numbers[found], dtype=np.int64))
    _mention_split_groups(split, data, path)
    return split


def from_splitter(splitter: Splitter, data: Data) -> list[Folds]:
    """The splitter sees the rows in the file's order, or in time order where that is given.

    A fold that scores rows again, as in repeated or shuffled splits, starts another repeat.
    """
    name, size = type(splitter).__name__, len(data.rows)
    order = np.arange(size) if data.times is None else np.argsort(data.times, kind="stable")
    try:
        pairs = list(
            splitter.split(data.rows.iloc[order], data.labels[order], take(data.groups, order))
        )
    except ValueError as error:
        advice = " Name them with group=COLUMN." if "'groups'" in str(error) else ""
        raise InputError(f"{name} cannot split these rows: {error}{advice}") from error
    repeats: list[tuple[Array, dict[int, Array]]] = []
    for training, held_out in (tuple(np.sort(order[rows]) for rows in pair) for pair in pairs):
        if np.isin(held_out, training).any():
            raise InputError(f"{name} trains a fold on rows that it scores.")
        if not repeats or (repeats[-1][0][held_out] != NEVER_SCORED).any():
            repeats.append((np.full(size, NEVER_SCORED), {}))
        assignment, trained_on = repeats[-1]
        assignment[held_out], trained_on[len(trained_on)] = len(trained_on), training
    splits = [Folds(assignment, trained_on=trained_on) for assignment, trained_on in repeats]
    for split in splits[:1]:
        _mention_split_groups(split, data, name)
    if data.times is None and splits and all(map(_goes_forward, splits)):
        return [replace(split, times=order) for split in splits]
    return splits


def _goes_forward(split: Folds) -> bool:
    pairs = ((split.training(number), split.held_out(number)) for number in split.numbers)
    return all(len(training) and training[-1] < held_out[0] for training, held_out in pairs)


def _mention_split_groups(split: Folds, data: Data, source: object) -> None:
    if (groups := data.groups) is not None and data.times is None:
        pairs = ((split.held_out(number), split.training(number)) for number in split.numbers)
        if any(np.isin(groups[held_out], groups[training]).any() for held_out, training in pairs):
            current().report.note(f"{source} splits groups across folds, which flatters the score.")
