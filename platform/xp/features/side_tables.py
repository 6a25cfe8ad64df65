"""Other tables that share a key with the rows: joined, or summed up over each row's past."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array
from xp.core.arrays import concatenate_ranges
from xp.core.scheme import Clock
from xp.features.column_arrays import as_days, derived
from xp.io.names import match_names
from xp.io.schema import Schema


@dataclass(frozen=True)
class _Lookup:
    """The table's rows in order of key and time, and what is known after each."""

    rows: pd.DataFrame
    keys: pd.Index
    edges: Array  # where each key's rows start, and where the last key's end
    times: Array
    known: dict[str, Any]
    are_days: bool  # no time has a clock


@dataclass(frozen=True, eq=False)
class SideTable:
    """`keys` gives its column for each of the main table's key columns.

    With a `clock`, a row sees only what is dated before its own time. `numbers` and `categories`
    are the columns that are summed up where a key has many rows, with the values to count.
    """

    name: str
    rows: pd.DataFrame
    schema: Schema
    keys: dict[str, str]
    is_many: bool
    numbers: list[str]
    categories: dict[str, list[Any]]
    clock: Clock | None = None

    def with_rows(self, rows: pd.DataFrame) -> "SideTable":
        return replace(self, rows=rows.copy(deep=False))  # a frame of its own for `derived`

    def describe(self, X: pd.DataFrame) -> dict[str, Any]:
        """New columns for the rows."""
        lookup = derived(self.rows, self._lookup)
        start, stop, now = self._spans(X, lookup)
        last = np.where(stop > start, stop - 1, -1)
        columns = {n: v.take(last, allow_fill=True) for n, v in lookup.known.items()}
        columns = {n: v if v.dtype == "str" else v.to_numpy() for n, v in columns.items()}
        if self.is_many or not columns:  # a bare list of keys says who is on it
            columns["count"] = (stop - start).astype(np.float64)
            if self.clock and self.is_many:
                columns["time since last"] = now - pd.api.extensions.take(
                    lookup.times, last, allow_fill=True
                )
        elif self.clock and self.clock.is_calendar:  # a later date is news from the future
            for name in (name for name, values in columns.items() if values.dtype.kind == "M"):
                is_later = as_days(columns[name]) > now
                columns[name] = np.where(is_later, np.datetime64("NaT", "us"), columns[name])
        return {f"{self.name} {name}": values for name, values in columns.items()}

    def count(self, X: pd.DataFrame) -> Array:
        start, stop, _ = self._spans(X, derived(self.rows, self._lookup))
        return np.asarray(stop - start)

    def matching(self, X: pd.DataFrame) -> pd.DataFrame:
        """Each row's rows of this table, indexed by its id."""
        lookup = derived(self.rows, self._lookup)
        start, stop, _ = self._spans(X, lookup)
        chosen = lookup.rows.iloc[concatenate_ranges(start, stop)[0]]
        return chosen.set_axis(X.index.repeat(stop - start))

    def times(self, rows: pd.DataFrame) -> Array | None:
        """When each row of the table was known, or None if the table does not tell."""
        if self.clock is None:
            return None
        found, own = match_names(self.clock.columns, rows.columns), []
        if len(found) == len(self.clock.columns):
            own.append(self.clock.of(rows[list(found.values())].set_axis(list(found), axis=1)))
        dates = [name for name in rows if rows[name].dtype.kind == "M"]
        own += [as_days(rows[name].to_numpy()) for name in dates if self.clock.is_calendar]
        if not own:
            return None
        # An event is whole after its last date. A thing is there from its first.
        times: Array = (np.fmax if self.is_many else np.fmin).reduce(own)
        return np.where(np.isnan(times), np.inf if self.is_many else -np.inf, times)

    def _spans(self, X: pd.DataFrame, lookup: _Lookup) -> tuple[Array, Array, Array]:
        """Where each row's rows start and stop, and its time."""
        found = lookup.keys.get_indexer(key_texts([X.get(name, X.index) for name in self.keys]))
        start, stop = lookup.edges[found], lookup.edges[found + 1]
        start, stop = np.where(found < 0, 0, start), np.where(found < 0, 0, stop)
        if self.clock is None:
            return start, stop, np.full(len(X), np.inf)
        now = limit = self.clock.of(X)
        if self.is_many and self.clock.is_calendar and lookup.are_days:
            limit = np.floor(now)  # an event of the row's own day may be later than the row
        low, high = start, stop
        while (is_open := low < high).any():  # a binary search within each row's span
            middle = np.minimum((low + high) // 2, len(lookup.times) - 1)
            then = lookup.times[middle]
            is_past = then < limit if self.is_many else then <= limit
            low = np.where(is_open & is_past, middle + 1, low)
            high = np.where(is_open & ~is_past, middle, high)
        return start, low, now

    def _lookup(self, rows: pd.DataFrame) -> _Lookup:
        times = self.times(rows)
        times = np.full(len(rows), -np.inf) if times is None else times
        codes, keys = pd.factorize(key_texts([rows[name] for name in self.keys.values()]))
        order = np.lexsort((times, codes))
        order = order[(codes[order] >= 0) & (times[order] < np.inf)]
        rows, codes = rows.iloc[order].reset_index(drop=True), codes[order]
        others = rows.drop(columns=list(self.keys.values()))
        known = self._running(rows, codes) if self.is_many else dict(others.items())
        edges = np.searchsorted(codes, np.arange(len(keys) + 1))
        are_days = not (times[np.isfinite(times)] % 1).any()
        arrays = {name: column.array for name, column in known.items()}
        return _Lookup(rows, pd.Index(keys), edges, times[order], arrays, are_days)

    def _running(self, rows: pd.DataFrame, codes: Array) -> dict[str, pd.Series]:
        """Statistics of each key's rows up to and with each row."""

        def running(values: pd.Series, how: str) -> pd.Series:
            return getattr(values.groupby(codes), how)().groupby(codes).ffill()

        count, known = rows.groupby(codes).cumcount() + 1, {}
        for name in self.numbers:
            values = rows[name].astype(np.float64)
            total = running(values, "cumsum")
            known[f"mean {name}"] = total / running(values.notna(), "cumsum")
            known[f"total {name}"] = total
            known[f"lowest {name}"] = running(values, "cummin")
            known[f"highest {name}"] = running(values, "cummax")
            if self.clock:
                known[f"latest {name}"] = values.groupby(codes).ffill()
        for name, common in self.categories.items():
            is_new = ~pd.DataFrame({0: codes, 1: rows[name]}).duplicated() & rows[name].notna()
            known[f"distinct {name}"] = running(is_new, "cumsum").astype(np.float64)
            for value in common:
                known[f"share of {name} {value}"] = running(rows[name] == value, "cumsum") / count
        return known


def key_texts(columns: list[Any]) -> pd.Index:
    """One text for each row's key cells, whatever their types. It is missing if any cell is."""
    cells = (
        pd.Index(as_days(column.array) if column.dtype.kind == "M" else column)
        for column in columns
    )
    texts = [
        each.astype(np.float64).astype(str).str.removesuffix(".0")
        if each.dtype.kind == "f"
        else each.astype(str)
        for each in cells
    ]
    return texts[0].str.cat(texts[1:], sep="\x1f") if texts[1:] else texts[0]
