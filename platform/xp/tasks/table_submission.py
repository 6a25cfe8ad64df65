"""The submission of a table: the sample's columns and order of rows, joined by id."""

from collections.abc import Collection

import pandas as pd

from xp.arrays import Array
from xp.data import positions
from xp.errors import InputError, listed
from xp.reading import cells
from xp.reading.names import match_name, match_names
from xp.tasks.classes import Classes
from xp.tasks.table_roles import ID_NAME, class_columns
from xp.tasks.target import Target


def id_column_of(table: pd.DataFrame, name: str) -> str:
    """In a sample submission or answers, which may call the id something else."""
    return match_name(name, table.columns) or str(table.columns[0])


def layout_of(ids: pd.Index, id_name: str | None, sample: pd.DataFrame | None) -> pd.DataFrame:
    """The sample submission indexed by id, or without one, the ids alone."""
    if sample is None:
        return pd.DataFrame({id_name: ids} if id_name else {}, index=ids)
    sample = sample.apply(cells.to_text)
    if id_name is None or sample.shape[1] == 1:
        if len(sample) != len(ids):
            sizes = f"{len(sample)} rows and the test file {len(ids)}"
            raise InputError(f"The sample submission has {sizes}, with no id to join them by.")
        return sample.set_axis(ids)
    order = cells.to_ids(sample[id_column_of(sample, id_name)], "The sample submission")
    positions(order, ids, "The test file lacks these ids of the sample submission")
    positions(ids, order, "The sample submission lacks these ids of the test file")
    return sample.set_axis(order)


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
    return [
        name
        for name, column in layout.items()
        if not (
            (name == layout.index.name and column.array.equals(layout.index.array))
            or (layout.shape[1] > 1 and ID_NAME.fullmatch(name) and name == layout.columns[0])
        )
    ]


def _places(answers: list[str], free: list[str]) -> list[str]:
    """The sample's column for each answer: by name, or where no name tells, by position."""
    found = match_names(answers, free)
    if len(found) == len(answers):
        return list(found.values())
    return free[-len(answers) :] if not found and len(free) >= len(answers) else []
