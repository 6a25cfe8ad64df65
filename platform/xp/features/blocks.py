"""Each feature set gives one block; a model takes them by name or joined."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy import sparse

from xp.core import Array, InputError, as_columns, take
from xp.features.column_arrays import FEW_ROWS, Column, arrays_in
from xp.usercode import sources

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class RowView:
    """Some rows of a frame. A model that goes column by column never needs a copy of them all."""

    frame: pd.DataFrame
    rows: Array

    @property
    def columns(self) -> pd.Index:
        return self.frame.columns

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.rows), self.frame.shape[1]

    def __getitem__(self, rows: Array) -> "RowView":
        return RowView(self.frame, self.rows[rows])

    def arrays(self) -> Iterator[Column]:
        return (column.take(self.rows) for column in arrays_in(self.frame))

    @cached_property
    def whole(self) -> pd.DataFrame:
        return self.frame.iloc[self.rows]


class Blocks:
    """The features of some rows: one block for each feature set.

    A name picks one block, and an array of positions picks rows.

    Parameters
    ----------
    named : dict
        The blocks by name. Each is a frame, an array, a sparse matrix or `Sequences`.

    Examples
    --------
    >>> blocks = xp.Blocks({"a": np.eye(3), "b": np.ones((3, 1))})
    >>> blocks[np.array([0, 2])]["b"].shape
    (2, 1)
    """

    def __init__(self, named: Mapping[str, Any]) -> None:
        self._held = {name: block for name, block in named.items() if block is not None}
        self._rows_without_blocks = 0
        self._shared: dict[Any, Any] = {}

    @classmethod
    def of(cls, X: Any) -> "Blocks":
        return X if isinstance(X, Blocks) else cls({"x": as_block(X)})

    @property
    def named(self) -> dict[str, Any]:
        return {name: self[name] for name in self._held}

    @property
    def names(self) -> list[str]:
        return list(self._held)

    @cached_property
    def sparse_names(self) -> list[str]:
        return [name for name, block in self._held.items() if sparse.issparse(block)]

    def __getitem__(self, key: str | Array) -> Any:
        if isinstance(key, str):
            return _whole(self._held[key])
        return Blocks({name: take(block, key) for name, block in self._held.items()})

    def __contains__(self, name: str) -> bool:
        return name in self._held

    def __len__(self) -> int:
        return next(map(count_rows, self._held.values()), self._rows_without_blocks)

    @property
    def is_small(self) -> bool:
        return len(self) <= FEW_ROWS

    def shared(self, compute: Callable[..., T], *arguments: Hashable) -> T:
        """`compute(self, *arguments)`. For a few rows, all the fold models share one result."""
        if not self.is_small:
            return compute(self, *arguments)
        if (key := (compute, arguments)) not in self._shared:
            self._shared[key] = compute(self, *arguments)
        result: T = self._shared[key]
        return result

    def without(self, *names: str) -> "Blocks":
        rest = Blocks({name: block for name, block in self._held.items() if name not in names})
        rest._rows_without_blocks = len(self)
        return rest

    def parts(self) -> Iterator[tuple[int, Any]]:
        """Each frame column's array and each other block, with the position of its first column."""
        position = 0
        for block in self._held.values():
            if isinstance(block, pd.DataFrame | RowView):
                columns = block.arrays() if isinstance(block, RowView) else arrays_in(block)
                yield from enumerate(columns, start=position)
            else:
                yield position, block
            position += block.shape[1]

    def column_names(self) -> list[str]:
        """A frame's own names where they are unique, and otherwise `block.column`."""
        pairs = [
            (name, column)
            for name, block in self._held.items()
            for column in getattr(block, "columns", range(block.shape[1]))
        ]
        uses = Counter(column for _, column in pairs)
        return [
            column if isinstance(column, str) and uses[column] == 1 else f"{name}.{column}"
            for name, column in pairs
        ]

    def frame(self) -> pd.DataFrame:
        """All columns side by side with their types."""
        dense = (each.toarray() if sparse.issparse(each) else each for each in self.named.values())
        parts = [pd.DataFrame(block).reset_index(drop=True) for block in dense]
        return pd.concat(parts, axis=1).set_axis(self.column_names(), axis=1)


def pick(block: Any, rows: Array) -> Any:
    """`take`, for a block that is to go into `Blocks`."""
    return RowView(block, rows) if isinstance(block, pd.DataFrame) else take(block, rows)


def _whole(block: Any) -> Any:
    return block.whole if isinstance(block, RowView) else block


def as_block(output: Any) -> Any:
    """What a transformer gave, in a form whose rows can be picked."""
    if isinstance(output, pd.Series):
        return output.to_frame()
    if sparse.issparse(output):
        return sparse.csr_matrix(output)
    return as_columns(output) if isinstance(output, np.ndarray | list) else output


def count_rows(block: Any) -> int:
    return int(block.shape[0]) if hasattr(block, "shape") else len(block)


def own(rows: pd.DataFrame) -> pd.DataFrame:
    """Rows that a feature set may change without others seeing it. pandas copies on write."""
    return rows.copy(deep=False)


def reads_only(transform: F) -> F:
    """Marks a `transform` that never changes its rows, which then need no copy."""
    vars(transform)["reads_only"] = True
    return transform


def transform(name: str, transformer: Any, rows: pd.DataFrame) -> Any:
    given = rows if getattr(transformer.transform, "reads_only", False) else own(rows)
    block = checked(name, transformer.transform(given), rows)
    if rows.index.is_unique or not _reorders(transformer, rows, block):
        return block
    # A repeated id cannot put its rows back in order, so each repeat is transformed apart.
    repeat = rows.groupby(level=0, dropna=False).cumcount().to_numpy()
    rounds = list(rows.groupby(repeat).indices.values())
    parts = [transform(name, transformer, rows.iloc[each]) for each in rounds]
    return pd.concat(parts).iloc[np.argsort(np.concatenate(rounds))]


def _reorders(transformer: Any, rows: pd.DataFrame, block: Any) -> bool:
    """Whether a user's feature set sorts these rows, by their ids or by anything else."""

    def is_reordered(given: pd.Index, made: pd.Index) -> bool:
        return not made.equals(given) and bool(made.isin(given).all())

    if not isinstance(block, pd.DataFrame) or sources.is_built_in(type(transformer).__module__):
        return False
    if is_reordered(rows.index, block.index):
        return True
    with suppress(Exception):  # it needs the real ids
        numbered = rows.reset_index(drop=True)
        return is_reordered(pd.RangeIndex(len(rows)), transformer.transform(numbered).index)
    return False


def checked(name: str, output: Any, rows: pd.DataFrame) -> Any:
    block = as_block(output)
    if isinstance(block, pd.DataFrame) and not len(block.columns):
        return None
    if block is not None and count_rows(block) != len(rows):
        raise InputError(f"The feature set {name} gave {count_rows(block)} rows for {len(rows)}.")
    if isinstance(block, pd.DataFrame) and not block.index.equals(rows.index):
        is_reordered = block.index.is_unique and block.index.isin(rows.index).all()
        return block.loc[rows.index] if is_reordered else block
    return block


def stack(parts: Sequence[Any]) -> Any:
    """Blocks of the same columns, one below the other."""
    first = parts[0]
    if first is None or len(parts) == 1:
        return first
    if isinstance(first, pd.DataFrame):
        return pd.concat(parts)
    if sparse.issparse(first):
        return sparse.vstack(parts, format="csr")
    return np.concatenate(parts) if isinstance(first, np.ndarray) else first.concatenate(parts)
