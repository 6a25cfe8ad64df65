"""Finds a folder's files and a table's columns, in the contest's layout and in Quora's."""

import re
from pathlib import Path

import pandas as pd

import xp

IDS, TOKENS = ("q1", "q2"), ("words1", "chars1", "words2", "chars2")
TEXTS = ("question1", "question2")

_TABLES = ("csv", "tsv", "parquet")
_NOT_PAIRS = {"answers", "labels", "submission", "solution"}


def find_pairs(folder: Path, role: str) -> Path | None:
    """`train.csv`, or else the one table whose name has that word, such as `kor_pair_train.csv`."""
    if plain := xp.find_table(folder, role):
        return plain
    named = {path: set(re.split(r"[\W_]+", path.name.casefold())) for path in folder.iterdir()}
    found = sorted(
        path
        for path, words in named.items()
        if role in words and words & {*_TABLES} and not words & _NOT_PAIRS
        if not path.name.startswith(".")
    )
    if len(found) > 1:
        names = xp.listed(path.name for path in found)
        raise xp.InputError(f"{folder} has several {role} files: {names}. Name one {role}.csv.")
    return found[0] if found else None


def require_pairs(folder: Path, role: str) -> Path:
    return find_pairs(folder, role) or xp.require_file(folder, f"{role}.csv")


def column(table: pd.DataFrame, *names: str) -> pd.Series | None:
    """The first of `names` that the table has, however it is cased or spaced."""
    found = (xp.match_name(name, list(table)) for name in names)
    return next((table[name] for name in found if name is not None), None)


def question_cells(table: pd.DataFrame) -> tuple[tuple[str, ...], list[pd.Series]] | None:
    """How a table gives its questions, as `TEXTS`, `TOKENS` or `IDS`, and those columns."""
    for form in (TEXTS, TOKENS, IDS):
        cells = [found for name in form if (found := column(table, name)) is not None]
        if len(cells) == len(form):
            return form, cells
    return None
