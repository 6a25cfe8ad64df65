"""Finds the files of a graph and reads their lines as text."""

import re
from collections.abc import Iterator
from pathlib import Path

import pandas as pd

import xp

COLUMNS = ["head", "relation", "tail", "date"]

_TABLE = re.compile(r"(?i)(?![.~])(.+)\.(txt|tsv|csv)(\.gz)?")
_NOT_FACTS = re.compile(r"(?i)readme|licen[cs]e|source|answers|submission|.*2id")
_WORDS = {"train": "train(ing)?", "valid": "valid(ation)?|val|dev", "test": "test(ing)?"}
_HEADERS = [
    {"head", "subject", "source", "h", "s"},
    {"relation", "predicate", "r", "p"},
    {"tail", "object", "target", "t", "o"},
]


def tables_in(folder: Path) -> dict[Path, str]:
    """The files that may hold facts, with their names short of the ending."""
    matches = {path: _TABLE.fullmatch(path.name) for path in sorted(folder.iterdir())}
    stems = {path: match[1] for path, match in matches.items() if match and path.is_file()}
    return {path: stem for path, stem in stems.items() if not _NOT_FACTS.fullmatch(stem)}


def find_split(folder: Path, split: str) -> Path | None:
    """`train.txt`, or else one such as `icews_2014_train.txt`."""
    stems = tables_in(folder)
    for prefix in ("", r".*[-_. ]"):
        pattern = f"(?i){prefix}({_WORDS[split]})"
        found = [path for path, stem in stems.items() if re.fullmatch(pattern, stem)]
        if len(found) > 1:
            names = xp.listed(path.name for path in found)
            raise xp.InputError(f"{folder} has more than one {split} file: {names}.")
        if found:
            return found[0]
    return None


def is_empty(path: Path) -> bool:
    return path.stat().st_size < 16 and not path.read_bytes().strip()


def stream_facts(path: Path, encoding: str) -> Iterator[pd.DataFrame]:
    """Names as text, indexed by line. Outside a CSV, a quote is part of a name."""
    is_csv = ".csv" in path.name.lower()
    separator = "," if is_csv else "\t"
    width = xp.count_columns(path, separator=separator, quoted=is_csv, encoding=encoding) or 3
    if width not in (3, 4):
        raise xp.InputError(
            f"{path} has {width} columns. A fact is a head, a relation, a tail and perhaps a date, "
            f"separated by {'commas' if is_csv else 'tabs'}."
        )
    pieces = xp.stream_table(
        path, names=COLUMNS[:width], separator=separator, quoted=is_csv, encoding=encoding
    )
    for position, piece in enumerate(pieces):
        piece = tidy(piece, path)
        first = zip(piece.iloc[0], _HEADERS, strict=False)
        if position == 0 and all(cell.casefold() in words for cell, words in first):
            piece = piece.iloc[1:]
        if piece.empty:
            raise xp.InputError(f"{path} has no facts.")
        yield piece


def read_facts(path: Path, encoding: str) -> pd.DataFrame:
    return pd.concat(stream_facts(path, encoding))


def tidy(texts: pd.DataFrame, source: object) -> pd.DataFrame:
    """Without the spaces around each cell, none of which may be empty."""
    stripped = texts.apply(lambda column: column.str.strip())
    for _, column in stripped.items():
        xp.refuse_first(column.isna() | (column == ""), column, source, "is empty")
    return stripped
