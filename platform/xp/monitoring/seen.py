"""Tells the rows that a model trained on from new ones, without keeping them."""

from dataclasses import dataclass
from typing import Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from xp.core import Array
from xp.features.matrices import in_days
from xp.tasks.task import Task

_MOST_TWINS = 0.5
_MIXER = np.uint64(0x9E3779B97F4A7C15)


@runtime_checkable
class IdentifiesRows(Protocol):
    def row_identity(self, rows: pd.DataFrame) -> pd.DataFrame:
        """What makes two rows the same example, where that is not their `content`."""


@dataclass(frozen=True)
class SeenRows:
    """A hash of each training row's cells, since a later export may number its rows anew.

    Where most rows have a twin, cells tell nothing, and the id counts too.
    """

    keys: Array
    by_id: bool

    @classmethod
    def of(cls, task: Task, rows: pd.DataFrame) -> Self:
        cells = _keys(task, rows)
        keys, counts = np.unique(cells, return_counts=True)
        is_telling = (counts == 1).sum() >= (1 - _MOST_TWINS) * len(rows)
        if is_telling or isinstance(task, IdentifiesRows):
            return cls(keys, by_id=False)
        return cls(np.unique(_mixed(cells, rows.index.astype(str))), by_id=True)

    def among(self, task: Task, rows: pd.DataFrame) -> Array:
        """A mask of the rows that match a training row."""
        keys = _keys(task, rows)
        keys = _mixed(keys, rows.index.astype(str)) if self.by_id else keys
        return np.asarray(self.keys[np.searchsorted(self.keys, keys) % len(self.keys)] == keys)


def without_labels(task: Task, rows: pd.DataFrame) -> pd.DataFrame:
    return rows.drop(columns=list(getattr(task, "label_columns", ())), errors="ignore")


def _keys(task: Task, rows: pd.DataFrame) -> Array:
    cells = task.row_identity(rows) if isinstance(task, IdentifiesRows) else task.content(rows)
    keys = np.zeros(len(rows), np.uint64)
    for _, column in pd.DataFrame(cells).sort_index(axis=1, key=lambda c: c.astype(str)).items():
        if is_datetime64_any_dtype(column):
            keys = _mixed(keys, in_days(column))
        elif is_numeric_dtype(column):
            keys = _mixed(keys, pd.Index(_rounded(column.to_numpy(np.float64, na_value=np.nan))))
        else:
            keys = _mixed(keys, column.astype(str))
    return keys


def _rounded(values: Array) -> Array:
    """A program that copies a file may change the last digits of a fraction."""
    with np.errstate(over="ignore"):
        rounded = np.where(values == np.floor(values), values, values.astype(np.float32))
    return np.where(np.isnan(values), np.nan, rounded + 0.0)  # one NaN and one zero


def _mixed(keys: Array, values: pd.Series | pd.Index) -> Array:
    return np.asarray(keys * _MIXER + pd.util.hash_pandas_object(values, index=False).to_numpy())
