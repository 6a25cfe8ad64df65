"""The submission of a table: the sample's columns and order of rows, joined by id."""

from collections.abc import Callable, Collection, Iterator

import numpy as np
import pandas as pd

from xp.core import Array, listed, positions
from xp.io import cells
from xp.io.cautions import caution
from xp.io.joins import join_rows
from xp.io.names import match_name, match_names
from xp.tasks.classes import Classes
from xp.tasks.table_ids import built_ids
from xp.tasks.table_roles import ID_NAME, class_columns, named_class
from xp.tasks.target import Target

GROUP, WEIGHT = "xp group", "xp weight"  # columns of a layout that are never written


def visible(layout: pd.DataFrame) -> pd.DataFrame:
    return layout.drop(columns=[GROUP, WEIGHT], errors="ignore")


def id_column_of(table: pd.DataFrame, name: str) -> str:
    """In a sample submission or answers, which may call the id something else."""
    return match_name(name, table.columns) or str(table.columns[0])


def layout_of(
    keys: pd.DataFrame,
    id_name: str | None,
    sample: pd.DataFrame | None,
    pieces: Callable[[], Iterator[pd.DataFrame]],
) -> pd.DataFrame:
    """The sample submission indexed by id, or without one, the ids alone.

    `keys` is the test file's id column, or else the columns that it shares with the sample.
    """
    ids, source = keys.index, "The sample submission"
    if sample is None:
        return pd.DataFrame({id_name: ids} if id_name else {}, index=ids)
    sample = sample.apply(cells.to_text)
    if sample.shape[1] == 1:
        return sample.set_axis(ids[join_rows(sample, keys, source)])
    wanted = sample[id_column_of(sample, id_name or next(iter(keys), ""))]
    is_among_keys = keys.shape[1] and wanted.isin(cells.to_text(keys.iloc[:, 0])).any()
    if not is_among_keys and (built := built_ids(wanted, pieces)) is not None:
        return sample.set_axis(ids[pd.Index(built).get_indexer(wanted)].rename(None))
    if id_name is None:
        is_counter = wanted.str.fullmatch(r"\D*\d+").all() or wanted.nunique() < len(wanted)
        if keys.columns.empty and not is_counter and len(wanted) == len(ids):
            caution(
                f"No test column gives the ids of {source.lower()}, so rows are taken in order."
            )
        return sample.set_axis(ids[join_rows(sample, keys, source)])
    order = cells.to_ids(wanted, source)
    positions(order, ids, "The test file lacks these ids of the sample submission")
    positions(ids, order, "The sample submission lacks these ids of the test file")
    return sample.set_axis(order)


def ids_by_keys(
    answers: pd.DataFrame, layout: pd.DataFrame, targets: Collection[str], source: object
) -> pd.Index:
    """Where answers are not keyed by an id column of the test file, but as the sample is."""
    keys = layout.drop(columns=list(match_names(targets, layout.columns).values()))
    if keys.index.str.isdigit().all():  # rows that share no column are in the test file's order
        keys = keys.iloc[np.argsort(keys.index.astype(float))]
    return keys.index[join_rows(answers, keys, source)]


def filled(
    layout: pd.DataFrame, answers: pd.DataFrame, target: Target, predictions: Array
) -> pd.DataFrame:
    """`answers` are the predictions as the task presents them."""
    free = _free_columns(layout)
    if columns := _asked(layout, answers, target, predictions):
        submission = layout.copy()
        submission[list(columns)] = pd.DataFrame(columns, index=layout.index)
        return submission
    return pd.concat([layout.drop(columns=free), answers.set_axis(layout.index)], axis=1)


def misfit(layout: pd.DataFrame, answers: pd.DataFrame, target: Target) -> str | None:
    """Why a submission will not have the sample's columns, if it will not."""
    free, predictions = _free_columns(layout), np.zeros((1, len(target.columns)))
    if not free or _asked(layout, answers, target, predictions):
        return None
    return (
        f"The sample submission asks for {listed(free)}, but the predictions are "
        f"{listed(answers)}, which the submission will hold. Is the metric the right one?"
    )


def asked_columns(layout: pd.DataFrame) -> list[str] | None:
    """The sample's columns, if there was one."""
    return list(layout) if _free_columns(layout) else None


def _asked(
    layout: pd.DataFrame, answers: pd.DataFrame, target: Target, predictions: Array
) -> dict[str, Array]:
    """What goes into each of the sample's columns. Empty where the predictions do not fit it."""
    free = _free_columns(layout)
    if isinstance(target, Classes):
        shares = target.for_every_class(predictions).T
        if names := class_columns(free, target.names):
            return dict(zip(names, shares, strict=True))
        are_shares = len(free) == 1 and answers.dtypes.iloc[0].kind == "f"
        if are_shares and len(shares) > 2 and layout[free[0]].isin(target.names).all():
            return {free[0]: target.decode(predictions)}
        if are_shares and free != list(answers) and (name := named_class(free, target.names)):
            return {free[0]: shares[target.names.index(name)]}
    places = _places(list(answers), free)
    return {place: answers[name].to_numpy() for place, name in zip(places, answers, strict=False)}


def _free_columns(layout: pd.DataFrame) -> list[str]:
    """Those that do not identify the row."""
    keys = [
        n for n in layout if n == layout.index.name and layout[n].array.equals(layout.index.array)
    ]
    if layout.shape[1] > 1:
        first = layout.iloc[:, 0]
        if ID_NAME.fullmatch(first.name) or (not keys and len(first) > 2 and first.is_unique):
            keys.append(first.name)
    return [name for name in layout if name not in keys]


def _places(answers: list[str], free: list[str]) -> list[str]:
    """The sample's column for each answer: by name, or where no name tells, by position."""
    found = match_names(answers, free)
    if len(found) == len(answers):
        return list(found.values())
    return free[-len(answers) :] if not found and len(free) >= len(answers) else []
