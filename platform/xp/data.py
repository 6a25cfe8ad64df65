"""What a task reads from a folder."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from xp.arrays import Array, take
from xp.errors import InputError, listed


@dataclass(frozen=True)
class Truth:
    """The labels of some rows, with what a metric needs to score them."""

    ids: pd.Index
    labels: Array
    groups: Array | None = None

    def __len__(self) -> int:
        return len(self.labels)

    def take(self, index: Array) -> "Truth":
        return Truth(self.ids[index], self.labels[index], take(self.groups, index))


@dataclass(frozen=True)
class Unlabelled:
    """Rows to predict, indexed by id.

    `layout` is all that the task needs to write their submission later, without the folder:
    the same ids in the submission's order, and any columns of the task's own.
    """

    rows: pd.DataFrame
    layout: pd.DataFrame


@dataclass(frozen=True)
class Data:
    """Training rows, indexed by id and without their labels, and one array entry for each.

    `subjects` has a column for each thing that a row is about, such as the two questions of a pair.
    With `folds`, a fold then trains on no row that shares a subject with the rows that it scores.

    `resources` holds whatever else the folder gives to feature sets, such as the `Path` of an
    embedding file. It is part of every cache key, but runs that differ in it are comparable.
    """

    rows: pd.DataFrame
    labels: Array
    test: Unlabelled | None = None
    groups: Array | None = None
    times: Array | None = None
    weights: Array | None = None
    folds: Array | None = None  # a split that the data comes with; -1 is never scored
    subjects: Array | None = None
    resources: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for rows in [self.rows] + ([self.test.rows] if self.test else []):
            if not rows.index.is_unique:
                repeated = rows.index[rows.index.duplicated()].unique()
                raise InputError(f"Row ids must be unique, but these repeat: {listed(repeated)}.")
        for name in ("labels", "groups", "times", "weights", "folds", "subjects"):
            values = getattr(self, name)
            if values is not None and len(values) != len(self.rows):
                raise InputError(f"There are {len(self.rows)} rows but {len(values)} {name}.")

    @property
    def truth(self) -> Truth:
        return Truth(self.rows.index, self.labels, self.groups)


def positions(wanted: pd.Index, among: pd.Index, missing: str) -> Array:
    """Where each wanted id is. Rows are always joined this way, never by position."""
    if wanted.dtype != among.dtype:  # a task may number its rows, and files hold text
        wanted, among = wanted.astype(str), among.astype(str)
    found: Array = among.get_indexer(wanted)
    if (found < 0).any():
        raise InputError(f"{missing}: {listed(wanted[found < 0])}.")
    return found
