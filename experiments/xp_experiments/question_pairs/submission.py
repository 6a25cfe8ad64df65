"""Which prediction goes on which line, and which answer belongs to which pair."""

from pathlib import Path

import numpy as np
import pandas as pd

import xp
from xp_experiments.question_pairs import files

_PAIR = "xp.pair"  # a layout's own column: a hash of the pair's cells in the test file
_ID_NAMES = ("test_id", "id", "pair_id")


def keys_of(table: pd.DataFrame) -> pd.DataFrame:
    """What can tell a table's rows apart: its id column and a hash of its questions, if any."""
    keys = pd.DataFrame(index=table.index)
    if (ids := files.column(table, *_ID_NAMES)) is not None:
        keys["id"] = ids
    if given := files.question_cells(table):
        cells = pd.concat([each.str.strip() for each in given[1]], axis=1)
        keys[_PAIR] = pd.util.hash_pandas_object(cells, index=False, categorize=False)
    return keys


def ids_of(keys: pd.DataFrame, source: Path) -> pd.Index:
    return xp.to_ids(keys["id"], source) if "id" in keys else pd.RangeIndex(len(keys)).astype(str)


def lay_out(keys: pd.DataFrame, source: Path, sample: pd.DataFrame | None) -> pd.DataFrame:
    """The sample submission by test id, or else one column `y_pre` in the test file's order."""
    test = keys[[_PAIR]].set_axis(ids_of(keys, source))
    if sample is None:
        return test.assign(y_pre="")
    ids = matched(sample, test, "the sample submission")
    return pd.concat([test.loc[ids], sample.set_axis(ids)], axis=1)


def matched(table: pd.DataFrame, layout: pd.DataFrame, source: object) -> pd.Index:
    """The test id of each row: by its id, else by its questions, and only else by position."""
    keys = keys_of(table)
    if "id" in keys and layout.index.name:
        return layout.index[xp.join_rows(keys, layout.index.to_frame(name="id"), source)]
    return layout.index[
        xp.join_rows(table.join(keys.filter([_PAIR])), layout[[_PAIR]], source, repeats_match=True)
    ]


def write(layout: pd.DataFrame, probabilities: xp.Array, path: Path) -> None:
    table = layout.drop(columns=_PAIR)
    named = files.column(table, "y_pre", "is_duplicate", "label")
    table[table.columns[-1] if named is None else named.name] = np.ravel(probabilities)
    table.to_csv(path, index=False, lineterminator="\n")
