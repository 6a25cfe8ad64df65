"""A table's columns with their types. Numbers are converted piece by piece, never held as text."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, current, listed
from xp.core.memory import release_freed
from xp.io import cells, dates
from xp.io.cautions import Mismatch, caution, option
from xp.io.cells import FileStyle
from xp.io.inference import are_flags, clean_numbers, infer_kind
from xp.io.kinds import (
    DurationColumn,
    Kind,
    NumberColumn,
    TextColumn,
    VectorColumn,
)
from xp.io.names import match_names

MOST_CELLS_IN_DOUBLE_PRECISION = 5_000_000

_LARGEST_SINGLE_INTEGER = 2**24
_FEWEST_ROWS_TO_JUDGE = 20
_TEXT = pd.StringDtype("python", np.nan)  # the quickest to make


class UnseenValues(Mismatch):
    """Most of a column's values are new."""


@dataclass(frozen=True)
class Schema:
    """Learnt once from the training rows. Every row that is predicted goes through `apply`."""

    kinds: dict[str, Kind]
    style: FileStyle  # of the training file

    def apply(
        self, pieces: Iterable[pd.DataFrame], source: object, style: FileStyle | None = None
    ) -> Iterator[pd.DataFrame]:
        """Typed pieces. After the last, it refuses a column that is mostly unreadable or unseen."""
        strays, filled = Counter[str](), Counter[str]()
        unseen: dict[str, Counter[str]] = {}
        for piece in pieces:
            found, columns = self._find(piece, source), dict[str, Any]()
            for name, kind in self.kinds.items():
                values, wrong = _typed(kind, piece[found[name]], name, source, style or self.style)
                columns |= _spread(name, values)
                if kind.has_strays:
                    strays[name] += wrong.sum()
                    filled[name] += wrong.sum() + pd.notna(values).sum()
                elif isinstance(kind, TextColumn) and kind.is_closed:
                    counts = values.value_counts()
                    filled[name] += counts.sum()
                    new = {value: n for value, n in counts.items() if not kind.usual(value)}
                    unseen.setdefault(name, Counter()).update(new)
            yield pd.DataFrame(columns, index=piece.index, copy=False)
        for name, count in strays.items():
            if count > filled[name] / 2 and count > 2:
                problem = f"{count:,} of {filled[name]:,} cells are not a {self.kinds[name].noun}"
                raise Mismatch(f"{source}, column {name!r}: {problem}, unlike in training.", [name])
        for name, counts in unseen.items():
            if filled[name] >= _FEWEST_ROWS_TO_JUDGE and counts.total() > filled[name] / 2:
                self._refuse_unseen(name, counts, filled[name], source)

    def quickly(self, columns: Mapping[str, Any], rows: int) -> dict[str, Any] | None:
        """A few typed rows cell by cell, which spares pandas' cost. None if `apply` is needed."""
        with suppress(ValueError, KeyError, OverflowError):
            if rows < _FEWEST_ROWS_TO_JUDGE:
                return {
                    name: _array([kind.cell(cell) for cell in _cells(columns[name])], kind)
                    for name, kind in self.kinds.items()
                }
        return None

    def written(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The inverse of `apply`: numbers as doubles, and all else as text."""
        columns = {}
        for name, kind in self.kinds.items():
            if isinstance(kind, VectorColumn):
                lists = rows[[f"{name}[{place}]" for place in range(kind.size)]].to_numpy().tolist()
                columns[name] = cells.to_text(pd.Series(lists, rows.index, dtype=object))
            elif isinstance(kind, DurationColumn):
                columns[name] = pd.to_timedelta(rows[name], unit="s").astype(str)
            elif isinstance(kind, NumberColumn):
                values = rows[name].astype(np.float64)
                columns[name] = values.astype(str) + "%" if kind.unit == "%" else values
            else:
                columns[name] = rows[name].astype(str)
        return pd.DataFrame(columns, index=rows.index)

    def opened(self, names: Iterable[str | None]) -> "Schema":
        """With any new value welcome in these columns."""
        kinds = {
            name: kind
            for name in names
            if isinstance(kind := self.kinds.get(name or ""), TextColumn)
        }
        return replace(
            self, kinds=self.kinds | {str(n): replace(k, is_closed=False) for n, k in kinds.items()}
        )

    def _find(self, piece: pd.DataFrame, source: object) -> dict[str, str]:
        found = match_names(self.kinds, piece.columns)
        if absent := [name for name in self.kinds if name not in found]:
            problem = f"{source} lacks the column {listed(map(repr, absent))}, which training had."
            raise Mismatch(problem, absent)
        return found

    def _refuse_unseen(self, name: str, new: Counter[str], rows: int, source: object) -> None:
        """New numbers in a known pattern, as `shop 31` after `shop 7`, are new things."""
        kind = self.kinds[name]
        assert isinstance(kind, TextColumn)
        known = [value for value in kind.spellings.values() if value.strip()]
        problem = (
            f"{source}, column {name!r}: {new.total():,} of {rows:,} values never occurred in "
            f"training. It has {listed(map(repr, new), 3)}, and training had "
            f"{listed(map(repr, known), 3)}."
        )
        patterns = set(map(_pattern, known))
        if sum(count for value, count in new.items() if _pattern(value) not in patterns) > rows / 2:
            raise UnseenValues(problem, [name])
        current().report.note(problem)


def _pattern(value: str) -> str:
    if dates.is_month(value := value.strip()):
        return "#"
    return "0" * len(value) if value.isdigit() else re.sub(r"[\da-f]{6,}|\d+", "#", value)


def learn_schema(
    pieces: Callable[[], Iterator[pd.DataFrame]],
    source: object,
    style: FileStyle,
    *,
    typed: Collection[str],
    as_text: Collection[str] = (),
    as_numbers: Collection[str] = (),
    untouched: Collection[str] = (),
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
    columns: dict[str, Any] = {}
    for name in typed:
        if name not in growing:
            column = raw[name] if name in untouched else raw.pop(name)
            is_text = name in as_text
            kind = (
                TextColumn() if is_text else infer_kind(column, source, style, name in as_numbers)
            )
            kinds[name], values = kind, _typed(kind, column, name, source, style)[0]
            columns |= _spread(name, values)
        elif np.isnan(values := growing[name].values).all():  # another file may hold anything
            kinds[name], columns[name] = TextColumn(), pd.array([None] * len(raw), dtype="str")
        else:
            kinds[name] = NumberColumn(dtype=values.dtype.type, is_flag=are_flags(values))
            columns[name] = values
    return Schema(kinds, style), pd.DataFrame(columns, index=raw.index, copy=False), raw


def _typed(
    kind: Kind, column: pd.Series, name: str, source: object, style: FileStyle
) -> tuple[Any, Array]:
    values, strays = kind.read(column, source, style)
    if strays.any():
        unit = f" in {kind.unit}" if isinstance(kind, NumberColumn) and kind.unit else ""
        problem = f"{cells.place_of_first(strays, column, source)} is not a {kind.noun}{unit}"
        if not kind.has_strays:
            raise Mismatch(f"{problem}, as it always was in training.", [name])
        advice = f"To read the column as text: {option('text', [name])}"
        caution(f"{problem}. Such cells count as missing. {advice}")
    return values, strays


def _spread(name: str, values: Any) -> dict[str, Any]:
    if values.ndim == 1:
        return {name: values}
    return {f"{name}[{place}]": column for place, column in enumerate(values.T)}


def _cells(column: Any) -> list[Any]:
    if column.dtype.kind in "mM":  # whose `tolist` may give bare integers
        column = pd.array(column)
    return list(column.tolist())


def _array(values: list[Any], kind: Kind) -> Any:
    return pd.array(values, _TEXT) if isinstance(kind, TextColumn) else np.array(values, kind.dtype)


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
