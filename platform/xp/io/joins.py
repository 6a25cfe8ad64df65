"""Joins a sample submission or a file of answers to the test rows."""

import numpy as np
import pandas as pd

from xp.core import Array, InputError, listed
from xp.io import cells
from xp.io.names import match_names


def join_rows(
    table: pd.DataFrame, test: pd.DataFrame, source: object, *, repeats_match: bool = False
) -> Array:
    """Find each row of a table among the test rows, by all the columns that both have.

    Where they share no column, rows are joined by position.

    Parameters
    ----------
    table : DataFrame
        A sample submission or answers, indexed by line.
    test : DataFrame
        The columns that tell the test rows apart, such as an id, or a shop and a day.
    source : object
        How a message names `table`.
    repeats_match : bool
        Whether rows with equal keys are interchangeable, and so are joined first with first.
    """
    if len(table) != len(test):
        raise InputError(f"{source} has {len(table):,} rows and the test file {len(test):,}.")
    if not (shared := match_names(test.columns, table.columns)):
        return np.arange(len(table))
    theirs, ours = _numbered(table[list(shared.values())]), _numbered(test[list(shared)])
    if not (repeats_match or theirs.equals(ours)) and ours.codes[-1].any():
        cause = f"its order differs from the test file's, and {listed(shared)} repeat"
        raise InputError(f"{source} cannot be joined to the test rows: {cause}.")
    found: Array = ours.get_indexer(theirs)
    cells.refuse_first(found < 0, table.iloc[:, 0], source, "is on a row that the test file lacks")
    return found


def _numbered(keys: pd.DataFrame) -> pd.MultiIndex:
    """The keys as text, and how often each has come before."""
    columns = [cells.to_text(column).array for _, column in keys.items()]
    return pd.MultiIndex.from_arrays([*columns, keys.groupby(columns).cumcount()])
