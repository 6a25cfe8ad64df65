"""The submission of a table: the sample's columns and order of rows, joined by id."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from xp.core import Array, listed, positions
from xp.io import cells
from xp.io.joins import join_rows
from xp.io.names import match_name, match_names
from xp.tasks.classes import Classes
from xp.tasks.table_roles import ID_NAME, class_columns
from xp.tasks.target import Target


def id_column_of(table: pd.DataFrame, name: str) -> str:
    """In a sample submission or answers, which may call the id something else."""
    return match_name(name, table.columns) or str(table.columns[0])


def layout_of(keys: pd.DataFrame, id_name: str | None, sample: pd.DataFrame | None) -> pd.DataFrame:
    """The sample submission indexed by id, or without one, the ids alone.

    `keys` is the test file's id column, or else the columns that it shares with the sample.
    """
    ids = keys.index
    if sample is None:
        return pd.DataFrame({id_name: ids} if id_name else {}, index=ids)
    sample = sample.apply(cells.to_text)
    if id_name is None or sample.shape[1] == 1:
        return sample.set_axis(ids[join_rows(sample, keys, "The sample submission")])
    order = cells.to_ids(sample[id_column_of(sample, id_name)], "The sample submission")
    positions(order, ids, "The test file lacks these ids of the sample submission")
    positions(ids, order, "The sample submission lacks these ids of the test file")
    return sample.set_axis(order)


def ids_by_keys(
    answers: pd.DataFrame, layout: pd.DataFrame, targets: Collection[str], source: object
) -> pd.Index:
    """Where test rows have no id column, and so are known by their number in the test file."""
    keys = layout.drop(columns=list(match_names(targets, layout.columns).values()))
    keys = keys.iloc[np.argsort(layout.index.astype(int))]
    return keys.index[join_rows(answers, keys, source)]


def filled(
    layout: pd.DataFrame, answers: pd.DataFrame, target: Target, predictions: Array
) -> pd.DataFrame:
    """`answers` are the predictions as the task presents them."""
    submission, free = layout.copy(), _free_columns(layout)
    if isinstance(target, Classes) and (names := class_columns(free, target.names)):
        submission[names] = target.for_every_class(predictions)
    elif names := _places(list(answers), free):
        for name, (_, column) in zip(names, answers.items(), strict=True):
            submission[name] = column.to_numpy()
    else:
        submission = pd.concat([layout.drop(columns=free), answers.set_axis(layout.index)], axis=1)
    return submission


def misfit(layout: pd.DataFrame, answers: Collection[str], target: Target) -> str | None:
    """Why a submission will not have the sample's columns, if it will not."""
    free = _free_columns(layout)
    has_class_columns = isinstance(target, Classes) and class_columns(free, target.names)
    if not free or has_class_columns or _places(list(answers), free):
        return None
    return (
        f"The sample submission asks for {listed(free)}, but the predictions are "
        f"{listed(answers)}, which the submission will hold. Is the metric the right one?"
    )


def _free_columns(layout: pd.DataFrame) -> list[str]:
    """Those that do not identify the row."""
    keys = [
        n for n in layout if n == layout.index.name and layout[n].array.equals(layout.index.array)
    ]
    if layout.shape[1] > 1 and ID_NAME.fullmatch(layout.columns[0]):
        keys.append(layout.columns[0])
    return [name for name in layout if name not in keys]


def _places(answers: list[str], free: list[str]) -> list[str]:
    """The sample's column for each answer: by name, or where no name tells, by position."""
    found = match_names(answers, free)
    if len(found) == len(answers):
        return list(found.values())
    return free[-len(answers) :] if not found and len(free) >= len(answers) else []
