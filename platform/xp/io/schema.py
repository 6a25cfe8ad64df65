"""A table's columns with their types. Numbers are converted piece by piece, never held as text."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, listed
from xp.core.memory import release_freed
from xp.io import cells, numbers
from xp.io.cautions import Mismatch, caution
from xp.io.kinds import FileStyle, Kind, NumberColumn, TextColumn, clean_numbers, infer_kind
from xp.io.names import match_names

MOST_CELLS_IN_DOUBLE_PRECISION = 5_000_000

_LARGEST_SINGLE_INTEGER = 2**24


@dataclass(frozen=True)
class Schema:
    kinds: dict[str, Kind]
    style: FileStyle  # of the training file

    def style_of(self, piece: pd.DataFrame) -> FileStyle:
        """Another file may have been saved by another program."""
        return replace(self.style, decimal=numbers.decimal_mark(piece) or self.style.decimal)

    def apply(self, piece: pd.DataFrame, source: object, style: FileStyle) -> pd.DataFrame:
        found = match_names(self.kinds, piece.columns)
        if absent := [name for name in self.kinds if name not in found]:
            names = ",".join(absent[:5])
            raise Mismatch(
                f"{source} lacks the column {listed(map(repr, absent))}, which training had. "
                f"Leave it out with --set ignore={names}, or predict it with --set target=.",
                absent,
            )
        columns = {n: _typed(k, piece[found[n]], n, source, style) for n, k in self.kinds.items()}
        return pd.DataFrame(columns, index=piece.index, copy=False)


def learn_schema(
    pieces: Callable[[], Iterator[pd.DataFrame]],
    source: object,
    style: FileStyle,
    *,
    typed: Collection[str],
    as_text: Collection[str],
    untouched: Collection[str],
) -> tuple[Schema, pd.DataFrame, pd.DataFrame]:
    """The schema, the `typed` columns with their types, and the `untouched` ones as they are."""
    growing = {name: _Growing() for name in typed if name not in as_text}
    held: list[str] = [*as_text, *untouched]
    parts: list[pd.DataFrame] = []
    count = 0
    for piece in pieces():
        count += len(piece) * len(typed)
        for name in list(growing):
            if (values := clean_numbers(piece[name], style)) is not None:
                growing[name].extend(values, narrow=count > MOST_CELLS_IN_DOUBLE_PRECISION)
            else:
                del growing[name]
                held += [] if parts else [name]
        parts.append(piece[list(dict.fromkeys(held))])
    raw = pd.concat(parts)
    del parts
    release_freed()
    if late := [name for name in typed if name not in growing and name not in raw]:
        raw[late] = pd.concat(piece[late] for piece in pieces())  # they began like numbers

    kinds: dict[str, Kind] = {}
    columns = {}
    for name in typed:
        if name not in growing:
            kinds[name] = TextColumn() if name in as_text else infer_kind(raw[name], source, style)
            column = raw[name] if name in untouched else raw.pop(name)
            columns[name] = _typed(kinds[name], column, name, source, style)
        elif np.isnan(values := growing[name].values).all():  # another file may hold anything
            kinds[name], columns[name] = TextColumn(), pd.array([None] * len(raw), dtype="str")
        else:
            kinds[name], columns[name] = NumberColumn(dtype=values.dtype.type), values
    return Schema(kinds, style), pd.DataFrame(columns, index=raw.index, copy=False), raw


def _typed(kind: Kind, column: pd.Series, name: str, source: object, style: FileStyle) -> Any:
    values, strays = kind.read(column, source, style)
    if strays.any():
        problem = f"{cells.place_of_first(strays, column, source)} is not a {kind.noun}"
        advice = f"To read the column as text: --set text={name}."
        if not kind.has_strays:
            raise Mismatch(f"{problem}, as it always was in training. {advice}", [name])
        caution(f"{problem}. Such cells count as missing. {advice}")
    return values


class _Growing:
    """A column that grows in place, in single precision once the table is large.

    Whole numbers that need double precision, such as timestamps, keep it.
    """

    def __init__(self) -> None:
        self.content, self.largest = bytearray(), 0.0
        self.dtype: np.dtype[Any] = np.dtype(np.float64)

    @property
    def values(self) -> Array:
        return np.frombuffer(self.content, self.dtype)

    def extend(self, values: Array, *, narrow: bool) -> None:
        self.largest = np.fmax.reduce(np.abs(values), initial=self.largest)
        dtype = np.dtype("f4" if narrow and self.largest < _LARGEST_SINGLE_INTEGER else "f8")
        if dtype != self.dtype:
            self.content, self.dtype = bytearray(self.values.astype(dtype).data), dtype
        self.content += values.astype(dtype).data
