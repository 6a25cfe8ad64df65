"""What a task reads from a folder."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from xp.core.arrays import Array, take
from xp.core.errors import InputError, listed

PredictFunction: TypeAlias = Callable[[pd.DataFrame], Array]  # rows -> (rows, columns)

_BY_ROW = ("labels", "groups", "times", "weights", "score_weights", "folds", "subjects", "unscored")


@dataclass(frozen=True)
class Truth:
    """The labels of some rows, with what a metric needs to score them.

    Parameters
    ----------
    ids : Index
        The rows' ids.
    labels : array
        One label, or one row of labels, for each.
    groups : array, optional
        The group of each row, for metrics and resamples that keep groups whole.
    weights : array, optional
        How much each row counts in a score.
    """

    ids: pd.Index
    labels: Array
    groups: Array | None = None
    weights: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Array) -> "Truth":
        groups, weights = take(self.groups, index), take(self.weights, index)
        return Truth(self.ids[index], self.labels[index], groups, weights)


@dataclass(frozen=True)
class Unlabelled:
    """Rows to predict.

    Parameters
    ----------
    rows : DataFrame
        The rows, indexed by id.
    layout : DataFrame
        All that the task needs to write their submission later, without the folder: the same ids in
        the submission's order, and any columns of the task's own.
    subjects : array, optional
        What each row is about, as in `Data.subjects`.
    """

    rows: pd.DataFrame
    layout: pd.DataFrame
    subjects: Array | None = None


@dataclass(frozen=True)
class Data:
    """What a task reads from a folder. Each array has one entry for each training row.

    Parameters
    ----------
    rows : DataFrame
        The training rows, indexed by id and without their labels.
    labels : array
        Integer codes for classes, or floats for values.
    test : Unlabelled, optional
        The rows to predict.
    groups : array, optional
        Rows of one group stay in one fold.
    times : array, optional
        With these, each fold trains on earlier rows only.
    weights : array, optional
        Training weights.
    folds : array, optional
        A split that the data comes with. A row in fold -1 is never scored.
    subjects : array, optional
        A column for each thing that a row is about, such as the two questions of a pair. With
        `folds`, or where the test rows' subjects are new, a fold trains on no row that shares a
        subject with the rows that it scores.
    resources : object
        Whatever else the folder gives to feature sets, best as a frozen dataclass, which they get
        from `xp.current().resources_of(TheClass)`. It is part of every cache key, but runs that
        differ in it are comparable.
    new_subjects : bool, optional
        Whether the rows to predict are about other subjects. By default the test rows show it.
    unscored : array, optional
        True for each row that is only there to be trained on. The other rows' folds stay as they
        are, and no fold trains on one that is a copy of its own rows, of their groups, or later.
    score_weights : array, optional
        How much each row counts in a score.
    """

    rows: pd.DataFrame
    labels: Array
    test: Unlabelled | None = None
    groups: Array | None = None
    times: Array | None = None
    weights: Array | None = None
    folds: Array | None = None
    subjects: Array | None = None
    resources: Any = None
    new_subjects: bool | None = None
    unscored: Array | None = None
    score_weights: Array | None = None

    def __post_init__(self) -> None:
        for rows in [self.rows] + ([self.test.rows] if self.test else []):
            if not rows.index.is_unique:
                repeated = rows.index[rows.index.duplicated()].unique()
                raise InputError(f"Row ids must be unique, but these repeat: {listed(repeated)}.")
        for name in _BY_ROW:
            values = getattr(self, name)
            if values is not None and len(values) != len(self.rows):
                raise InputError(f"There are {len(self.rows)} rows but {len(values)} {name}.")

    @property
    def truth(self) -> Truth:
        return Truth(self.rows.index, self.labels, self.groups, self.score_weights)

    def take(self, index: Array) -> "Data":
        by_row = {name: take(getattr(self, name), index) for name in _BY_ROW}
        return replace(self, rows=self.rows.iloc[index], **by_row)


def without_labels(
    rows: pd.DataFrame, columns: Collection[str], where: Array | None = None
) -> pd.DataFrame:
    """Rows whose label cells, or those of a mask of them, are -1 or missing."""
    hidden = np.ones(len(rows), dtype=bool) if where is None else where
    cells = {
        name: rows[name].mask(hidden, -1 if rows[name].dtype.kind == "i" else None)
        for name in columns
        if name in rows
    }
    return rows.assign(**cells) if cells else rows


def positions(wanted: pd.Index, among: pd.Index, missing: str) -> Array:
    """Where each wanted id is. Rows are always joined this way, never by position."""
    if wanted.dtype != among.dtype:  # a task may number its rows, and files hold text
        wanted, among = wanted.astype(str), among.astype(str)
    found: Array = among.get_indexer(wanted)
    if (found < 0).any():
        raise InputError(f"{missing}: {listed(wanted[found < 0])}.")
    return found
