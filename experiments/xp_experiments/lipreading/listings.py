"""The files that list clips by id: labels, speakers, the sample and the submission."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

import xp

_ID_HEADINGS = ("id", "clip", "clip_id", "clip id", "name")
_MARKS = r"\W*|.*\W.*|NaN|NULL"  # unlike `none` or `NA`, no one speaks these


def find(folder: Path, stem: str) -> Path | None:
    return xp.find_file(folder, f"{stem}.txt", f"{stem}.tsv") or xp.find_table(folder, stem)


def read(path: Path, column: str, encoding: str) -> pd.DataFrame:
    """The columns `id` and `column` by line, from a file with or without a header."""
    table = xp.read_table(path, names=["id", column], encoding=encoding)
    if table["id"].iloc[0].casefold() in _ID_HEADINGS:
        table = table.iloc[1:]
    if table.empty:
        raise xp.InputError(f"{path} has no rows.")
    xp.to_ids(table["id"], path)
    return table


def read_labels(path: Path, encoding: str) -> pd.DataFrame:
    """Without the lines whose label is missing. Among words, `NA` and `none` are words too."""
    table = read(path, "label", encoding)
    labels, is_missing = table["label"], xp.is_missing(table["label"])
    if not labels[~is_missing].str.isdecimal().all():
        is_missing = is_missing & labels.str.fullmatch(_MARKS).to_numpy()
    if is_missing.all():
        raise xp.InputError(f"No clip of {path} has a label.")
    return table[~is_missing]


def read_sample(path: Path, clips: pd.Index, encoding: str) -> pd.DataFrame:
    """The clips' ids in the sample's order, with its two headings as columns if it has any."""
    table = xp.read_table(path, header=False, encoding=encoding)
    if table.shape[1] != 2:
        raise xp.InputError(f"{path} has {table.shape[1]} columns, not an id and a label.")
    headings = [name for name in table if not name.isdecimal()]
    if not headings and table.iloc[0, 0] not in clips:
        headings, table = table.iloc[0].tolist(), table.iloc[1:]
    ids = xp.to_ids(table.iloc[:, 0], path).rename(clips.name)
    xp.refuse_first(~ids.isin(clips), table.iloc[:, 0], path, "is not a test clip")
    if len(lacking := clips.difference(ids)):
        raise xp.InputError(f"{path} lacks these test clips: {xp.listed(lacking)}.")
    return pd.DataFrame("", index=ids, columns=headings or clips[:0].rename(None))


def write(layout: pd.DataFrame, labels: Sequence[str] | xp.Array, path: Path) -> None:
    table = pd.DataFrame({"id": layout.index, "label": labels})
    table.to_csv(
        path, header=list(layout) or False, index=False, lineterminator="\n", compression=None
    )
