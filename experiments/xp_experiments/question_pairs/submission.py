"""Which prediction goes on which line, and which answer belongs to which pair."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import pandas as pd

import xp
from xp_experiments.question_pairs import files

_PAIR = "xp.pair"  # a layout's own column: a hash of the pair's cells in the test file
_NUMBER = "number"
_ID_NAMES, _NUMBER_NAMES = ("test_id", "id", "pair_id"), ("index", "idx")


def keys_of(table: pd.DataFrame) -> pd.DataFrame:
    """What can tell a table's rows apart: its id column and a hash of its questions, if any."""
    keys = pd.DataFrame(index=table.index)
    if (ids := files.column(table, *_ID_NAMES)) is not None:
        keys["id"] = ids
    elif (numbers := files.column(table, *_NUMBER_NAMES)) is not None:
        keys[_NUMBER] = numbers
    if given := files.question_cells(table):
        cells = pd.concat([each.str.strip() for each in given[1]], axis=1)
        keys[_PAIR] = pd.util.hash_pandas_object(cells, index=False, categorize=False)
    return keys


def ids_of(keys: pd.DataFrame, source: Path) -> pd.Index:
    return xp.to_ids(keys["id"], source) if "id" in keys else pd.RangeIndex(len(keys)).astype(str)


def lay_out(
    pieces: Iterable[pd.DataFrame], source: Path, sample: pd.DataFrame | None
) -> tuple[pd.Series, pd.DataFrame]:
    """The id of each line to predict, and the submission by id.

    That is the sample, or else one column `y_pre` in the test file's order. A row of bare
    separators is a pair of empty questions, unless the file has ids or the sample has no such row.
    """
    keys = pd.concat(keys_of(each).assign(filled=(each != "").any(axis=1)) for each in pieces)
    is_counted_out = sample is not None and len(sample) == keys["filled"].sum()
    if "id" in keys or _NUMBER in keys or is_counted_out:
        keys = keys[keys["filled"]]
    ids = ids_of(keys := _numbered(keys), source)
    layout = keys[[_PAIR]].set_axis(ids)
    if sample is None:
        layout = layout.assign(y_pre="")
    else:
        order = matched(sample, layout, "the sample submission")
        layout = pd.concat([layout.loc[order], sample.set_axis(order)], axis=1)
    return pd.Series(ids, index=keys.index), layout


def matched(table: pd.DataFrame, layout: pd.DataFrame, source: object) -> pd.Index:
    """The test id of each row: by its id, else by its questions, and only else by position."""
    keys = _numbered(keys_of(table))
    if "id" in keys and layout.index.name:
        return layout.index[xp.join_rows(keys, layout.index.to_frame(name="id"), source)]
    return layout.index[
        xp.join_rows(table.join(keys.filter([_PAIR])), layout[[_PAIR]], source, repeats_match=True)
    ]


def label_spellings(layout: pd.DataFrame) -> dict[int, str]:
    """How the sample writes the labels 0 and 1. It is empty if the sample holds anything else."""
    cells = layout[_answer_column(layout)].drop_duplicates()
    if len(cells) > 2 or not cells.str.isalnum().all() or not files.are_labels(cells):
        return {}
    labels = files.to_labels(cells, "")
    return {int(label): cell for label, cell in zip(labels, cells, strict=True) if label >= 0}


def write(layout: pd.DataFrame, answers: Sequence[object] | xp.Array, path: Path) -> None:
    table = layout.drop(columns=_PAIR).assign(**{_answer_column(layout): answers})
    table.to_csv(path, index=False, lineterminator="\n")


def _answer_column(layout: pd.DataFrame) -> str:
    named = files.column(layout, "y_pre", *files.LABELS)
    return str(layout.columns[-1] if named is None else named.name)


def _numbered(keys: pd.DataFrame) -> pd.DataFrame:
    """GLUE's `index` is an id, unless it repeats as a saved index of pandas may."""
    is_id = _NUMBER in keys and keys[_NUMBER].is_unique
    return keys.rename(columns={_NUMBER: "id"}) if is_id else keys
