"""Finds and opens the files of a data folder."""

import gzip
from pathlib import Path
from typing import IO

from xp.core import InputError, listed


def find_file(folder: Path, *names: str) -> Path | None:
    """Find a file in any letter case, gzipped or not. Gives None if there is none.

    Parameters
    ----------
    folder : path
        Where to look.
    *names : str
        The file's possible names, the preferred one first.
    """
    present = {path.name.casefold(): path for path in sorted(folder.iterdir())}
    spellings = (name.casefold() + ending for name in names for ending in ("", ".gz"))
    return next((present[name] for name in spellings if name in present), None)


def table_names(*stems: str) -> list[str]:
    return [f"{stem}.{ending}" for stem in stems for ending in ("csv", "parquet", "tsv")]


def find_table(folder: Path, *stems: str) -> Path | None:
    """Find a table as CSV, Parquet or TSV. Gives None if there is none.

    Parameters
    ----------
    folder : path
        Where to look.
    *stems : str
        The table's possible names without an ending, such as `train`.
    """
    return find_file(folder, *table_names(*stems))


def require_file(folder: Path, *names: str) -> Path:
    """Like `find_file`, but an absent file is an error that lists what the folder holds.

    Parameters
    ----------
    folder : path
        Where to look.
    *names : str
        The file's possible names, the preferred one first.
    """
    if (path := find_file(folder, *names)) is None:
        held = listed(sorted(path.name for path in folder.iterdir()), 8)
        raise InputError(f"{folder} has no {' or '.join(names)}. It holds: {held}.")
    return path


def open_text(path: Path, encoding: str = "utf-8-sig") -> IO[str]:
    """Open a text file, gzipped or not. Every kind of line end is read as a line feed.

    Parameters
    ----------
    path : path
        The file.
    encoding : str
        Its encoding.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, "rt", encoding=encoding)
