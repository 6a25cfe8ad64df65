"""Finds and opens the files of a data folder."""

import gzip
from pathlib import Path
from typing import IO

from xp.errors import InputError, listed


def find_file(folder: Path, *names: str) -> Path | None:
    """The first of `names` in the folder, in any letter case, gzipped or not."""
    present = {path.name.casefold(): path for path in sorted(folder.iterdir())}
    spellings = (name.casefold() + ending for name in names for ending in ("", ".gz"))
    return next((present[name] for name in spellings if name in present), None)


def table_names(*stems: str) -> list[str]:
    return [f"{stem}.{ending}" for stem in stems for ending in ("csv", "parquet", "tsv")]


def find_table(folder: Path, *stems: str) -> Path | None:
    return find_file(folder, *table_names(*stems))


def require_file(folder: Path, *names: str) -> Path:
    if (path := find_file(folder, *names)) is None:
        held = listed(sorted(path.name for path in folder.iterdir()), 8)
        raise InputError(f"{folder} has no {' or '.join(names)}. It holds: {held}.")
    return path


def open_text(path: Path, encoding: str = "utf-8-sig") -> IO[str]:
    """Every kind of line end is read as a line feed."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding)
