"""Tells the rows that a model trained on from new ones, without keeping them."""

from dataclasses import dataclass
from typing import Any, Protocol, Self, runtime_checkable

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
    kinds: dict[Any, str]  # of the columns that were hashed
    by_id: bool

    @classmethod
    def of(cls, task: Task, rows: pd.DataFrame) -> Self:
        cells = _cells(task, rows)
        kinds = {name: _kind(column) for name, column in cells.items()}
        unique, counts = np.unique(keys := _keys(cells, kinds), return_counts=True)
        is_telling = (counts == 1).sum() >= (1 - _MOST_TWINS) * len(rows)
        if is_telling or isinstance(task, IdentifiesRows):
            return cls(unique, kinds, by_id=False)
        return cls(np.unique(_mixed(keys, rows.index.astype(str))), kinds, by_id=True)

    def among(self, task: Task, rows: pd.DataFrame) -> Array | None:
        """A mask of the rows that match a training row, or None if they are read otherwise."""
        cells = _cells(task, rows)
        if any(name not in cells or _kind(cells[name]) != self.kinds[name] for name in self.kinds):
            return None
        keys = _keys(cells, self.kinds)
        keys = _mixed(keys, rows.index.astype(str)) if self.by_id else keys
        return np.asarray(self.keys[np.searchsorted(self.keys, keys) % len(self.keys)] == keys)


def _cells(task: Task, rows: pd.DataFrame) -> pd.DataFrame:
    cells = task.row_identity(rows) if isinstance(task, IdentifiesRows) else task.content(rows)
    return cells if isinstance(cells, pd.DataFrame) and len(cells) == len(rows) else rows


def _kind(column: pd.Series) -> str:
    if is_datetime64_any_dtype(column):
        return "date"
    return "number" if is_numeric_dtype(column) else "text"


def _keys(cells: pd.DataFrame, kinds: dict[Any, str]) -> Array:
    keys = np.zeros(len(cells), np.uint64)
    for name, kind in kinds.items():
        if kind == "number":
            values = pd.Index(_rounded(cells[name].to_numpy(np.float64, na_value=np.nan)))
        else:
            values = in_days(cells[name]) if kind == "date" else cells[name].astype(str)
        keys = _mixed(keys, values)
    return keys


def _rounded(values: Array) -> Array:
    """A program that copies a file may change the last digits of a fraction."""
    with np.errstate(over="ignore"):
        rounded = np.where(values == np.floor(values), values, values.astype(np.float32))
    return np.where(np.isnan(values), np.nan, rounded + 0.0)  # one NaN and one zero


def _mixed(keys: Array, values: pd.Series | pd.Index) -> Array:
    return np.asarray(keys * _MIXER + pd.util.hash_pandas_object(values, index=False).to_numpy())
