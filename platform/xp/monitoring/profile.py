"""A small summary of each column of some rows, to hold later rows against."""

from collections.abc import Sized
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from xp.core import Array, Data, take, using
from xp.features.matrices import in_days
from xp.features.roles import column_roles, declared_columns
from xp.monitoring.seen import SeenRows
from xp.tasks.showing import HasSegments
from xp.tasks.summaries import Summarises
from xp.tasks.task import Task

_MOST_ROWS = 20_000
_LEVELS = np.linspace(0, 1, 201)
_MOST_CATEGORIES = 100
_MOST_ANSWERS = 20


@dataclass(frozen=True)
class NumberProfile:
    """Of numbers, of dates as days, or of the lengths of texts and clips."""

    gaps: float
    quantiles: Array  # from the least to the greatest, in steps of half a percent
    is_length: bool = False
    is_date: bool = False
    advances: bool = False  # later rows are expected to have greater values

    @classmethod
    def of(cls, column: pd.Series, *, is_length: bool, is_time: bool) -> Self:
        values = as_numbers(column, is_length)
        known = values[np.isfinite(values)]
        quantiles = np.quantile(known, _LEVELS, method="nearest") if len(known) else np.zeros(0)
        is_date = is_datetime64_any_dtype(column)
        return cls(1 - len(known) / len(values), quantiles, is_length, is_date, is_date or is_time)


@dataclass(frozen=True)
class CategoryProfile:
    gaps: float
    shares: dict[str, float]  # of the commonest values, among the cells that are no gaps
    unlisted: float  # the share of other values that new rows should have

    @classmethod
    def of(cls, column: pd.Series) -> Self:
        counts = column.dropna().astype(str).value_counts()
        listed, total = counts[counts > 1].head(_MOST_CATEGORIES), max(1, counts.sum())
        # Leave one out: a new row is like one whose value would not be listed without it.
        least = listed.min() if len(listed) == _MOST_CATEGORIES else 2
        unlisted = float(counts[counts <= least].sum() / total)
        return cls(float(column.isna().mean()), (listed / total).to_dict(), unlisted)


@dataclass(frozen=True)
class RowProfile:
    rows: int
    columns: dict[str, NumberProfile | CategoryProfile]

    @classmethod
    def of(cls, rows: pd.DataFrame) -> Self:
        """Leaves out what names rows or groups, which is new in every file."""
        rows = rows.iloc[sampled(len(rows))]
        objects = [name for name, column in rows.items() if _holds_objects(column)]
        roles = column_roles(rows.drop(columns=objects))
        roles |= {name: "text" for name in objects if isinstance(rows[name].iloc[0], Sized)}
        time, columns = declared_columns().time, dict[str, NumberProfile | CategoryProfile]()
        for name, column in rows.items():
            if (role := roles.get(name)) == "category":
                columns[name] = CategoryProfile.of(column)
            elif role in ("number", "date", "text"):
                is_length = role == "text"
                columns[name] = NumberProfile.of(column, is_length=is_length, is_time=name == time)
        return cls(len(rows), columns)


@dataclass(frozen=True)
class TrainingProfile:
    """What a model keeps of its training rows. `answers` is of its out-of-fold predictions."""

    rows: RowProfile
    answers: RowProfile
    seen: SeenRows

    @classmethod
    def of(cls, task: Task, data: Data, scored: Array, predictions: Array) -> Self:
        # Where the data brings its own split, later rows resemble the scored ones.
        chosen = sampled(len(data.rows)) if data.folds is None else scored[sampled(len(scored))]
        rows = described(task, data.rows).iloc[chosen]
        if (groups := take(data.groups, chosen)) is not None:
            rows = rows.drop(columns=[name for name in rows if _names_groups(rows[name], groups)])
        answers = pd.DataFrame()
        if not isinstance(task.target_, Summarises):
            answers = task.present(predictions[sampled(len(predictions))]).iloc[:, :_MOST_ANSWERS]
        with using(resources=data.resources):
            return cls(RowProfile.of(rows), RowProfile.of(answers), SeenRows.of(task, data.rows))


def described(task: Task, rows: pd.DataFrame) -> pd.DataFrame:
    """The columns that are profiled. A task whose rows are codes or clips offers better ones."""
    if isinstance(task, HasSegments):
        return task.segment_columns(rows)
    return rows.drop(columns=list(getattr(task, "label_columns", ())))


def sampled(count: int, most: int = _MOST_ROWS) -> Array:
    return np.sort(np.random.default_rng(0).choice(count, min(count, most), replace=False))


def share_of(piece: pd.DataFrame, total: int) -> pd.DataFrame:
    """What one piece adds to an even sample of `total` rows."""
    return piece.iloc[sampled(len(piece), -(-len(piece) * _MOST_ROWS // total))]


def as_numbers(column: pd.Series, is_length: bool) -> Array:
    numbers = column.astype(object).map(len, na_action="ignore") if is_length else in_days(column)
    return np.asarray(numbers.to_numpy(np.float64, na_value=np.nan))


def _holds_objects(column: pd.Series) -> bool:
    return column.dtype == object and not all(isinstance(each, str) for each in column.dropna())


def _names_groups(column: pd.Series, groups: Array) -> bool:
    if is_numeric_dtype(column) or _holds_objects(column):
        return False
    return bool(np.array_equal(pd.factorize(column)[0], pd.factorize(groups)[0]))
