"""Frames, single files and archives as a data folder, which is all that a task needs to know."""

import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile, is_zipfile

import pandas as pd

from xp.core import InputError
from xp.core.files import workspace
from xp.core.fingerprints import file_digest, fingerprint
from xp.io.cells import to_text
from xp.io.paths import members
from xp.io.typed_files import INDEX


def as_folder(data: Any = None, train: Any = None, test: Any = None) -> Path | None:
    """`data` is a folder, its archive, or else like `train` and `test` a file or a frame."""
    if data is not None and train is not None:
        raise InputError("Give either data or train, not both.")
    if isinstance(data, str | os.PathLike) and not (path := unpacked(Path(data))).is_file():
        if test is not None:
            raise InputError(f"A folder such as {data} holds its own test rows, so give no others.")
        return path
    if (train := data if train is None else train) is None:
        if test is not None:
            raise InputError("Test rows need training rows: give train too.")
        return None
    parts = {"train": train} if test is None else {"train": train, "test": test}
    files = {n: Path(p) for n, p in parts.items() if isinstance(p, str | os.PathLike)}
    if absent := [path for path in files.values() if not path.is_file()]:
        raise InputError(f"There is no file {absent[0]}.")
    frames = {name: as_pandas(part) for name, part in parts.items() if name not in files}
    if not all(_is_numbered(frame.index) for frame in frames.values()):
        frames = {name: _with_row_labels(frame) for name, frame in frames.items()}
    frames = {name: _storable(frame) for name, frame in frames.items()}
    files = {name + _ending(path): path.absolute() for name, path in files.items()}

    def write(folder: Path) -> None:
        for name, path in files.items():
            try:
                (folder / name).symlink_to(path)
            except OSError:  # Windows lets few users make links
                shutil.copy(path, folder / name)
        for name, frame in frames.items():
            frame.to_parquet(folder / f"{name}.parquet", index=False)

    versions = {name: (str(path), path.stat().st_mtime_ns) for name, path in files.items()}
    return made_folder(fingerprint(versions, frames), write)


def as_pandas(frame: Any) -> pd.DataFrame:
    """A pandas frame, or any that Arrow can take such as polars', with a named index as columns."""
    if not isinstance(frame, pd.DataFrame):
        if hasattr(frame, "collect"):
            frame = frame.collect()
        if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "columns"):
            raise InputError(f"Expected a path or a data frame, not {type(frame).__name__}.")
        import pyarrow as pa

        frame = pa.table(frame).to_pandas(integer_object_nulls=True)
    if not all(isinstance(name, str) for name in frame.columns):
        frame = frame.set_axis(list(map(str, frame.columns)), axis=1)
    if frame.columns.has_duplicates:
        name = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"The frame has more than one column named {name!r}.")
    if named := [name for name in frame.index.names if name is not None and name not in frame]:
        frame = frame.reset_index(named).rename(columns=str)
    return frame


def unpacked(path: Path) -> Path:
    """The folder in an archive of several files. Any other path stays as it is."""
    if path.suffix.lower() != ".zip" or not path.is_file() or not is_zipfile(path):
        return path
    try:
        with ZipFile(path) as archive:
            if len(names := members(archive)) < 2:
                return path
            size = sum(archive.getinfo(name).file_size for name in names)
            key = file_digest(path)[:16]
            is_new = not (workspace() / "data" / key).exists()
            if is_new and size > shutil.disk_usage(workspace()).free:
                raise InputError(f"{path} holds {size:,} bytes, more than the disk has free.")
            folder = made_folder(key, lambda draft: archive.extractall(draft, names))
    except (BadZipFile, RuntimeError) as error:  # the second for a password
        raise InputError(f"Cannot read {path}: {error}") from error
    while len(inside := list(folder.iterdir())) == 1 and inside[0].is_dir():
        folder = inside[0]
    return folder


def made_folder(key: str, write: Callable[[Path], None], kind: str = "data") -> Path:
    """A folder of the workspace, which `write` fills unless it is there already."""
    if not (folder := workspace() / kind / key).exists():
        folder.parent.mkdir(exist_ok=True)
        draft = Path(tempfile.mkdtemp(dir=folder.parent))
        try:
            write(draft)
            with suppress(OSError):  # another run was quicker, with the same content
                draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
    return folder


def _ending(path: Path) -> str:
    endings = [each.lower() for each in path.suffixes]
    is_packed = endings[-1:] in ([".gz"], [".bz2"], [".xz"])
    form = endings[-1 - is_packed :][0] if len(endings) > is_packed else ""
    is_text = form in ("", ".data", ".dat", ".tab")
    return (".csv" if is_text else form) + (endings[-1] if is_packed else "")


def _is_numbered(index: pd.Index) -> bool:
    return bool(index.equals(pd.RangeIndex(len(index))))


def _with_row_labels(frame: pd.DataFrame) -> pd.DataFrame:
    """So that results line up with the frame, a task takes its index where it finds no other id."""
    is_usable = frame.index.nlevels == 1 and frame.index.is_unique
    return frame.assign(**{INDEX: frame.index}) if is_usable else frame


def _storable(frame: pd.DataFrame) -> pd.DataFrame:
    """Parquet takes no column of mixed objects, sparse values or intervals."""
    odd = [name for name, dtype in frame.dtypes.items() if dtype.kind == "O" and dtype != "str"]
    frame = frame.reset_index(drop=True)
    for name, dtype in frame.dtypes.items():
        if name in odd:
            frame[name] = to_text(frame[name])
        elif isinstance(dtype, pd.SparseDtype):
            frame[name] = frame[name].sparse.to_dense()
    return frame
