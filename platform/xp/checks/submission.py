"""Holds a submission against what the task itself would write.

The task writes two, from opposite predictions. Columns that hold the same in both identify the
rows, and the others are predictions. So no task needs to describe its format.
"""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from xp.checks.findings import Finding
from xp.core import InputError, Unlabelled, listed
from xp.io import cells, numbers
from xp.io.dialect import Dialect
from xp.io.paths import format_of, open_text
from xp.io.tables import read_table
from xp.tasks.classes import Classes
from xp.tasks.protocols import FollowsSample
from xp.tasks.task import Task

CHECKS = {
    "columns": "The submission has the expected columns.",
    "rows": "It has the expected number of rows.",
    "ids": "Every id occurs once, in the expected order.",
    "values": "Every prediction is in range.",
}


@dataclass(frozen=True)
class _Form:
    low: pd.DataFrame
    high: pd.DataFrame
    separator: str
    has_header: bool

    @property
    def keys(self) -> list[str]:
        low, high = self.low, self.high
        return [n for n in low if np.array_equal(low[n].sort_values(), high[n].sort_values())]


def submission(task: Task, test: Unlabelled, path: Path) -> Iterator[Finding]:
    form = _form(task, test.layout)
    asked = task.asked_columns(test.layout) if isinstance(task, FollowsSample) else None
    expected = asked or list(form.low)
    try:
        table = read_table(
            path,
            names=None if form.has_header else expected,
            header=form.has_header,
            separator=form.separator,
            exact=True,
            keep_empty=True,
        )
    except InputError as error:
        yield Finding("columns", "fail", str(error))
        return
    yield from _first_line(path, table, form, expected)
    if len(table) != len(form.low):
        yield Finding("rows", "fail", f"{path} has {len(table):,} rows, not {len(form.low):,}.")
    if (keys := form.keys) and set(keys) <= set(table):
        yield from _ids(table[keys], form, path)
    predicted = [name for name in form.low if name not in keys and name in table]
    yield from _values(table[predicted].apply(cells.to_text), task, form, path)


def _form(task: Task, layout: pd.DataFrame) -> _Form:
    width = len(task.target_.columns)
    noise = np.random.default_rng(0).random((len(layout), 1)) / 100
    ramp = np.linspace(0, 0.01, width)
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "low"), Path(folder, "high")
        task.write_submission(layout, noise + ramp[::-1], paths[0])
        task.write_submission(layout, 1.01 - noise + ramp, paths[1])
        with open_text(paths[0]) as file:
            separator = "\t" if "\t" in file.readline() else ","
        rows = [_records(path, separator) for path in paths]
    has_header = len(rows[0]) == len(layout) + 1
    names = rows[0][0] if has_header else [f"column {n + 1}" for n in range(len(rows[0][0]))]
    low, high = (pd.DataFrame(each[has_header:], columns=names, dtype=str) for each in rows)
    return _Form(low, high, separator, has_header)


def _records(path: Path, separator: str) -> list[list[str]]:
    with open_text(path) as file:
        return [cells or [] for _, cells in Dialect(separator, separator == ",").rows(file)]


def _first_line(
    path: Path, table: pd.DataFrame, form: _Form, expected: list[str]
) -> Iterator[Finding]:
    """The reader forgives a title or another separator, but a contest's will not."""
    if list(table) != expected:
        message = f"{path} has the columns {listed(table, 8)}, not {listed(expected, 8)}."
        is_reordered = set(table) == set(expected)
        names = sorted(set(table) ^ set(expected))
        yield Finding("columns", "warn" if is_reordered else "fail", message, names)
    elif format_of(path) not in (".parquet", ".xlsx"):
        with open_text(path) as file:
            first = next(Dialect(form.separator).rows([file.readline()]), (1, None))[1] or []
        if len(first) != len(expected) or table.index[0] != 1 + form.has_header:
            start = "the header" if form.has_header else "the first row"
            message = f"Line 1 of {path} should be {start}, separated by {form.separator!r}."
            yield Finding("columns", "fail", message)


def _ids(table: pd.DataFrame, form: _Form, path: Path) -> Iterator[Finding]:
    def joined(rows: pd.DataFrame) -> pd.Series:
        first, *others = (cells.to_text(rows[name]) for name in table)
        return first.str.cat(others, sep=" ") if others else first

    found, wanted = joined(table), joined(form.low)
    faults = {
        "lacks": wanted[~wanted.isin(found)],
        "has unknown": found[~found.isin(wanted)],
        "repeats": found[found.duplicated()] if wanted.is_unique else found[:0],
    }
    for verb, ids in faults.items():
        if len(ids):
            yield Finding("ids", "fail", f"{path} {verb} ids: {listed(ids.unique())}.", list(table))
    is_complete = not any(map(len, faults.values()))
    if is_complete and wanted.equals(joined(form.high)) and not np.array_equal(found, wanted):
        message = "The rows are not in the sample's order, which matters if ids are not joined."
        yield Finding("ids", "warn", message)


def _values(table: pd.DataFrame, task: Task, form: _Form, path: Path) -> Iterator[Finding]:
    target, metric, shares = task.target_, task.metric_, []
    parts = [part for part in getattr(target, "parts", [target]) if isinstance(part, Classes)]
    labels = {name for part in parts for name in part.names}
    columns = getattr(task, "labels_", {}).values()
    labels = {spelt for column in columns for spelt in column.submitted.values()} or labels
    for name, text in table.items():
        faults = {"is empty": text.str.strip() == ""}
        is_label = form.low[name].isin(labels).all() if parts else metric.needs == "labels"
        if metric.top and not is_label:
            items = text.str.split()
            are_known = items.explode().isin(labels).groupby(level=0).all()
            faults[f"is not up to {metric.top} labels"] = ~are_known | (
                items.str.len() > metric.top
            )
        elif grades := getattr(target, "grades", None):
            values = numbers.spelt_numbers(text, ".")
            faults[f"is not one of the grades {listed(grades)}"] = ~np.isin(values, grades)
        elif is_label and parts:
            faults[f"is not one of the labels {listed(sorted(labels))}"] = ~text.isin(labels)
        elif not is_label and form.low[name].str.contains(".", regex=False).all():
            values = numbers.spelt_numbers(text.where(~text.str.contains(",")), ".")
            faults["is not a finite number"] = ~np.isfinite(values)
            if parts:
                faults["is out of range for a probability"] = (values < 0) | (values > 1)
                shares.append(values)
            elif getattr(target, "logarithmic", False):
                faults["is out of range for rmsle"] = values < 0
        if problem := next((problem for problem, wrong in faults.items() if wrong.any()), None):
            place, count = cells.place_of_first(faults[problem], text, path), faults[problem].sum()
            yield Finding("values", "fail", f"{place} {problem} ({count:,} in all).", [name])
    if len(table) > 1 and table.shape[1] and (table.nunique() == 1).all():
        yield Finding("values", "warn", "Every row has the same prediction.")
    if parts == [target] and len(shares) > 1 and (np.abs(np.sum(shares, axis=0) - 1) > 0.01).any():
        yield Finding("values", "warn", "The probabilities of some rows do not sum to 1.")
