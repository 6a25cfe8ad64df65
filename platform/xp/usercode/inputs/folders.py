"""The folders in which a step may find files."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

_MOST_FOLDERS = 5000  # below one root, nearest first
_NO_DATA = {"mlruns", "__pycache__", "node_modules", "site-packages"}
_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}

# Unlike the methods of `Path`, these are false for a text that is too long to be a path.
exists, isdir, isfile = os.path.exists, os.path.isdir, os.path.isfile


def tree(root: Path) -> Iterator[Path]:
    """A folder, those below it, and each link to a file, whose target may lie elsewhere."""
    waiting, seen = [root], set[tuple[int, int]]()
    for folder in waiting:
        with suppress(OSError):
            found = folder.stat()
            if (identity := (found.st_dev, found.st_ino)) not in seen and len(seen) < _MOST_FOLDERS:
                seen.add(identity)
                folders, links = _entries(folder, identity, found.st_mtime_ns, found.st_nlink)
                yield from (folder, *links)
                waiting += folders


def files_below(root: Path, endings: tuple[str, ...]) -> set[Path]:
    found = set[Path]()
    for folder in tree(root):
        with suppress(OSError):
            found |= {path for path in folder.iterdir() if path.name.endswith(endings)}
    return found


@lru_cache(maxsize=4 * _MOST_FOLDERS)
def _entries(folder: Path, *state: object) -> tuple[list[Path], list[Path]]:
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if not entry.name.startswith(".")]
    inner = [Path(entry) for entry in entries if entry.is_dir() and entry.name not in _NO_DATA]
    links = [Path(entry) for entry in entries if entry.is_symlink() and entry.is_file()]
    return [each for each in inner if not any((each / n).exists() for n in _ENVIRONMENT)], links
