"""Writes that leave either the whole file or none of it."""

import os
import re
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from xp.core.errors import InputError

PARTIAL = ".partial"

_INPUT_NAME = re.compile(
    r"(?i)(^|_)(train|valid|test|public|final|question|answers|sample_submission)\."
)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path, which becomes `path` if the block succeeds.

    Parameters
    ----------
    path : path
        The file to write. It is replaced whole or not at all.
    """
    if path.exists() and not path.is_file():  # a device or a pipe must not be replaced
        yield path
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def workspace() -> Path:
    """The project's folder for what xp can make again: the cache and generated samples."""
    folder = Path.cwd() / ".xp"
    if not folder.exists():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    return folder


def write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def check_destination(out: str | os.PathLike[str] | None, data: Any = None) -> Path | None:
    """Refuse, before any work, a file that cannot be written or that is one of the inputs."""
    if out is None:
        return None
    path = Path(out)
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    is_device = path.exists() and not (path.is_file() or path.is_dir())
    if not is_device and (path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK))):
        raise InputError(
            f"Cannot write the file {path}: it is a folder, or {folder} is not writable."
        )
    if data is not None and path.is_file():
        inputs = Path(data).glob("*") if Path(data).is_dir() else [Path(data)]
        is_input = any(each.exists() and path.samefile(each) for each in inputs)
        if is_input and (Path(data).is_file() or _INPUT_NAME.search(path.name)):
            raise InputError(f"{path} is part of the data. Write the predictions to another file.")
    return path
