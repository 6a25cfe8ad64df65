"""A frame's columns as bare arrays.

pandas takes tens of microseconds to make a Series or to look up a value, which is nothing in
training and nearly all the time of a served row.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, TypeAlias, TypeVar

import numpy as np
import pandas as pd

from xp.core import Array

T = TypeVar("T")
Column: TypeAlias = Any  # a NumPy array, or one of pandas' extension arrays

FEW_ROWS = 64


def arrays_of(frame: pd.DataFrame) -> dict[Any, Column]:
    """By name. They share the frame's memory, so never write to them."""
    return dict(zip(frame.columns.tolist(), arrays_in(frame), strict=True))


def arrays_in(frame: pd.DataFrame) -> list[Column]:
    return list(frame._iter_column_arrays())


def frame_of(named: Iterable[tuple[Any, Column | None]], rows: pd.DataFrame) -> pd.DataFrame:
    """Columns that describe `rows`. None stands for the rows' own column of that name."""
    is_small, columns = len(rows) <= FEW_ROWS, dict(named)
    if own := [name for name, column in columns.items() if column is None]:
        source = arrays_of(rows) if is_small else rows
        columns |= {name: source[name] for name in own}
    if not is_small:  # without copies
        return pd.DataFrame(columns, index=rows.index, copy=False)
    names, arrays = labels_of(columns), list(columns.values())
    return pd.DataFrame._from_arrays(arrays, names, rows.index, verify_integrity=False)


def labels_of(names: Iterable[Any]) -> pd.Index:
    """For a frame's `columns`."""
    return _names(tuple(names)).view()


def as_days(column: Column) -> Column:
    """Dates as days since 1970; any other column as it is."""
    if column.dtype.kind != "M":
        return column
    moments = np.asarray(column, dtype=f"datetime64[{getattr(column, 'unit', 'us')}]")
    return (moments - np.datetime64(0, "s")) / np.timedelta64(1, "D")


def as_floats(column: Column, dtype: type) -> Array:
    if isinstance(column, np.ndarray) and column.dtype != object:
        return column.astype(dtype, copy=False)
    return np.asarray(pd.Series(column, copy=False).to_numpy(dtype=dtype, na_value=np.nan))


def positions_in(known: pd.Index, column: Column) -> Array:
    """Where each value is among unique ones, or -1. A gap finds a gap."""
    if isinstance(column, pd.Categorical):
        latest = derived(known, _no_recoding)  # a model meets the same categories every time
        dtype, recoding = latest[0]
        if dtype is not column.dtype:
            recoding = np.append(known.get_indexer(column.categories), _position_of_gap(known))
            latest[0] = column.dtype, recoding
        return recoding.take(column.codes)  # type: ignore[no-any-return]
    if len(column) <= FEW_ROWS:
        found = derived(known, _positions)
        return np.array([found.get(_key(each), -1) for each in column.tolist()], dtype=np.intp)
    codes, values = pd.factorize(column)  # far quicker on text
    return np.asarray(np.append(known.get_indexer(values), _position_of_gap(known))[codes])


def looked_up(table: pd.Series | pd.DataFrame, column: Column, otherwise: float) -> Array:
    """The table's entry for each value of the column."""
    found, values = positions_in(table.index, column), table.to_numpy()
    if not len(values):
        return np.full((len(found), *values.shape[1:]), otherwise, values.dtype)
    entries: Array = values.take(found, axis=0)
    entries[found < 0] = otherwise
    return entries


def derived(holder: Any, compute: Callable[[Any], T]) -> T:
    """`compute(holder)`, once for an index that never changes. It is neither pickled nor hashed."""
    memo: dict[Any, T] = vars(holder).setdefault("_xp_derived", {})
    if compute not in memo:
        memo[compute] = compute(holder)
    return memo[compute]


@lru_cache(maxsize=256)
def _names(names: tuple[Any, ...]) -> pd.Index:
    return pd.Index(names, tupleize_cols=False)


def _no_recoding(known: pd.Index) -> list[tuple[Any, Any]]:
    return [(None, None)]


def _positions(known: pd.Index) -> dict[Any, int]:
    return {_key(value): position for position, value in enumerate(known.tolist())}


def _position_of_gap(known: pd.Index) -> int:
    return int(known.isna().argmax()) if known.hasnans else -1


def _key(value: Any) -> Any:
    return None if value is pd.NA or value != value else value


def sums_by_code(codes: Array, values: Array) -> Array:
    """A row for each code, and a column for each column of `values`."""
    return np.column_stack([np.bincount(codes, each) for each in values.T])
