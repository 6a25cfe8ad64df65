"""What commands take where they need a file or some rows."""

from os import PathLike
from pathlib import Path
from typing import Any, TypeAlias

from xp.io.frames import as_folder, unpacked

Location: TypeAlias = str | PathLike[str]
Rows: TypeAlias = Any  # a `Location`, or a frame of pandas or polars


def path_of(rows: Rows) -> Path:
    """The file or folder that holds rows for a fitted model. A frame is written to a file."""
    if isinstance(rows, str | PathLike):
        return unpacked(Path(rows))
    folder = as_folder(rows)
    assert folder is not None
    return next(folder.iterdir())
