"""Finds and opens the files of a data folder."""

import bz2
import gzip
import io
import lzma
import re
from pathlib import Path, PurePath
from typing import IO, Any
from zipfile import ZipFile

from xp.core import InputError, listed

_PACKED = ("", ".gz", ".zip", ".bz2", ".xz")
_OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_FORMATS = (".csv", ".parquet", ".tsv", ".jsonl", ".ndjson", ".xlsx", ".txt")
_ENDINGS = [*(form + packing for form in _FORMATS for packing in _PACKED), ".zip"]
_SAMPLE = re.compile(r"(?i)submission|^(sample|example)[\W_]*(sub|submit|solution)?$")
_SURE_SAMPLE = re.compile(r"(?i)sample|example|format|template")


def find_file(folder: Path, *names: str) -> Path | None:
    """Find a file in any letter case, compressed or not. Gives None if there is none.

    Parameters
    ----------
    folder : path
        Where to look.
    *names : str
        The file's possible names, the preferred one first.
    """
    present = {path.name.casefold(): path for path in sorted(folder.iterdir())}
    spellings = (name.casefold() + ending for name in names for ending in _PACKED)
    return next((present[name] for name in spellings if name in present), None)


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


def tables_in(folder: Path) -> dict[Path, str]:
    """List the files that `read_table` takes, each with its name short of the ending.

    A table that is there in several formats is listed once, as CSV if possible.

    Parameters
    ----------
    folder : path
        Where to look.
    """
    files = [path for path in sorted(folder.iterdir()) if path.is_file() and not _is_hidden(path)]
    found: dict[str, tuple[Path, str]] = {}
    for ending in _ENDINGS:
        for path in files:
            stem = path.name[: -len(ending)]
            if path.name.lower().endswith(ending) and not stem.lower().endswith(_FORMATS):
                found.setdefault(stem.casefold(), (path, stem))
    return dict(sorted(found.values()))


def find_table(folder: Path, *stems: str) -> Path | None:
    """Find a table in any format that `read_table` takes. Gives None if there is none.

    Parameters
    ----------
    folder : path
        Where to look.
    *stems : str
        The table's possible names without an ending, such as `train`.
    """
    paths = {stem.casefold(): path for path, stem in tables_in(folder).items()}
    return next((paths[stem.casefold()] for stem in stems if stem.casefold() in paths), None)


def find_sample(folder: Path) -> Path | None:
    """Find the sample submission under any usual name. Gives None if there is none.

    A file that is only called `submission`, `my_submission` or `submission_2` is the user's own.

    Parameters
    ----------
    folder : path
        Where to look.
    """
    own = re.compile(r"(?i)(my|final)?[\W_]*submission[\W_]*v?\d*")
    stems = {
        p: s for p, s in tables_in(folder).items() if _SAMPLE.search(s) and not own.fullmatch(s)
    }
    sure = [path for path, stem in stems.items() if _SURE_SAMPLE.search(stem)]
    found = sorted(sure, key=lambda path: -("submission" in path.name.lower())) or list(stems)
    return found[0] if sure or len(found) == 1 else None


def format_of(path: Path) -> str:
    """The ending of the file, or of the one that it holds compressed, such as `.csv`."""
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as archive:
            return PurePath(_only_member(archive, path)).suffix.lower()
    return (path.with_suffix("") if path.suffix.lower() in _OPENERS else path).suffix.lower()


def open_bytes(path: Path) -> IO[bytes]:
    if path.suffix.lower() == ".zip":
        with ZipFile(path) as archive:  # an open member keeps the archive open
            return archive.open(_only_member(archive, path))
    file: IO[bytes] = _OPENERS.get(path.suffix.lower(), open)(path, "rb")
    return file


def open_text(path: Path, encoding: str = "utf-8-sig") -> IO[str]:
    """Open a text file, compressed or not. Every kind of line end is read as a line feed.

    Parameters
    ----------
    path : path
        The file.
    encoding : str
        Its encoding.
    """
    return io.TextIOWrapper(open_bytes(path), encoding)


def members(archive: ZipFile) -> list[str]:
    names = (each.filename for each in archive.infolist() if not each.is_dir())
    return [name for name in names if not _is_hidden(PurePath(name))]


def _only_member(archive: ZipFile, path: Path) -> str:
    if len(names := members(archive)) != 1:
        raise InputError(f"{path} should hold one table, but holds {listed(names)}. Unpack it.")
    return names[0]


def _is_hidden(path: PurePath) -> bool:
    return path.name.startswith((".", "~"))
