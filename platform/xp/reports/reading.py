"""Reads a run's data again. A run stores its predictions and labels, but not its rows."""

from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype
from sklearn.base import clone

from xp.core import Data, InputError, Report, positions
from xp.core.fingerprints import rows_fingerprint
from xp.features.roles import column_roles
from xp.reports.held_out import Lineage
from xp.reports.inputs import own_columns
from xp.results.outcome import Outcome
from xp.runner.workbench import read
from xp.tasks.showing import HasSegments, ShowsRows
from xp.tasks.task import Task

OTHER_TEST_ROWS = "The test rows have changed since the run. Those shown here are today's."

_ADVICE = "If the run's data is elsewhere, name it with --data."


def read_again(lineage: Lineage, folder: Path) -> Data:
    """As the member with the most columns read it, where a blend's members ignore some."""
    readings = (_read_as(outcome, folder) for outcome in lineage.readers().values())
    return max(readings, key=lambda data: data.rows.shape[1])


def _read_as(outcome: Outcome, folder: Path) -> Data:
    """Refuse other rows than the run's own: its errors say nothing about them."""
    if not folder.exists():
        raise InputError(f"The data of {outcome.name} is no longer at {folder}. {_ADVICE}")
    task = clone(outcome.task)
    try:
        data = read(task, folder, Report())
    except InputError as error:
        raise InputError(f"{folder} cannot be read as {outcome.name} read it. {error}") from error
    if rows_fingerprint(task.content(data.rows), data.labels) != outcome.fingerprint:
        raise InputError(
            f"The training rows or labels in {folder} are not those that {outcome.name} read: "
            f"they have changed, or this version of xp reads them differently. {_ADVICE}"
        )
    return data


def has_own_test_rows(outcome: Outcome, data: Data) -> bool:
    """Whether the folder's test rows are those that the run predicted, as far as it can tell."""
    if outcome.test is None or data.test is None:
        return True
    content = outcome.task.content
    is_same_reading = rows_fingerprint(content(data.rows), data.labels) == outcome.fingerprint
    is_same = rows_fingerprint(content(data.test.rows)) == outcome.test.fingerprint
    return is_same or not is_same_reading


def scored_rows(outcome: Outcome, data: Data) -> pd.DataFrame:
    """In the order of the outcome, and under its ids."""
    ids = outcome.truth.ids
    return data.rows.iloc[positions(ids, data.rows.index, "The data lacks these rows")]


def shown(task: Task, rows: pd.DataFrame) -> pd.DataFrame:
    return task.show_rows(rows) if isinstance(task, ShowsRows) else rows


def describing_columns(task: Task, *frames: pd.DataFrame) -> list[pd.DataFrame]:
    """Numbers, dates and categories that describe each frame's rows. Text gives its length."""
    if isinstance(task, HasSegments):
        return [task.segment_columns(each) for each in frames]
    first = frames[0][own_columns(task, frames[0])]
    plain = [n for n, c in first.items() if c.dtype != object or infer_dtype(c) == "string"]
    roles = column_roles(first[plain])

    def described(rows: pd.DataFrame) -> pd.DataFrame:
        columns = {}
        for name, role in roles.items():
            if role == "text":
                columns[f"length of {name}"] = rows[name].str.len()
            elif role != "identifier":
                columns[name] = rows[name]
        return pd.DataFrame(columns, index=rows.index)

    return [described(each) for each in frames]
