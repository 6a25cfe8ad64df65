"""Writes that leave either the whole file or none of it, and never replace an input."""

import atexit
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from hashlib import file_digest
from pathlib import Path

from xp.core.errors import InputError

PARTIAL = ".partial"

_PROJECT_FOLDERS = "mlruns", ".xp"
_CODE = ".py", ".ipynb"
_SQLITE = b"SQLite format 3\0"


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


@contextmanager
def output(path: Path) -> Iterator[Path]:
    """Like `atomic`, for a file that the user asked for. xp may later replace it among data."""
    with atomic(path) as temporary:
        yield temporary
        if temporary.is_file():
            (receipt := _receipt(temporary)).parent.mkdir(exist_ok=True)
            receipt.touch()


def workspace() -> Path:
    """The project's folder for what xp can make again: the cache and generated samples."""
    folder = Path.cwd() / ".xp"
    if not os.access(folder if folder.exists() else folder.parent, os.W_OK):
        return _stand_in(folder)
    if not folder.exists():
        folder.mkdir(exist_ok=True)
        (folder / ".gitignore").write_text("*\n", encoding="utf-8")
    return folder


def write_all(folder: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def check_destination(out: str | os.PathLike[str] | None, *inputs: object) -> Path | None:
    """Refuse, before any work, a file that cannot be written or whose loss would matter.

    `inputs` are the files and data folders of the command. Those that are no paths are skipped.
    """
    if out is None:
        return None
    path = Path(out)
    if path.exists() and not (path.is_file() or path.is_dir()):  # a device or a pipe
        return path
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if path.is_dir() or not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(
            f"Cannot write the file {path}: it is a folder, or {folder} is not writable."
        )
    named = (each for each in [*inputs, "experiments"] if isinstance(each, str | os.PathLike))
    given = [Path(each) for each in named if os.path.exists(each)]  # noqa: PTH110, for any text
    if whole := _part_of_project(path.resolve()) or (_is_data(path, given) and "the data"):
        raise InputError(f"{path} is part of {whole}. Write to another file.")
    return path


def _part_of_project(path: Path) -> str | None:
    if any(path.is_relative_to(Path(name).resolve()) for name in _PROJECT_FOLDERS):
        return "the project's own folders"
    if path.name.startswith("mlflow.db"):
        return "an MLflow store"
    if not path.is_file():
        return None
    with path.open("rb") as file:
        is_database = file.read(len(_SQLITE)) == _SQLITE
    return "a database" if is_database else "your code" if path.suffix in _CODE else None


def _is_data(path: Path, inputs: list[Path]) -> bool:
    """An input, a file below one, or one beside a training file, unless xp itself wrote it."""
    if not (path.is_file() and path.stat().st_size):
        return False
    if any(each.is_file() and path.samefile(each) for each in inputs):
        return True
    spellings = Path(os.path.abspath(path)), path.resolve()  # noqa: PTH100, as it keeps links
    folders = [each for each in inputs if each.is_dir()]
    entries = {each.resolve() for folder in folders for each in [folder, *folder.iterdir()]}
    is_below = any(place.resolve() in entries for p in spellings for place in [p, *p.parents])
    beside = (each for p in spellings for each in p.parent.glob("[Tt][Rr][Aa][Ii][Nn].*"))
    is_beside = any(each.suffix not in _CODE for each in beside)
    return (is_below or is_beside) and not _receipt(path).exists()


def _receipt(path: Path) -> Path:
    """An empty file that exists if xp wrote this content."""
    with path.open("rb") as file:
        return workspace() / "outputs" / file_digest(file, "sha256").hexdigest()


@cache
def _stand_in(_read_only: Path) -> Path:
    atexit.register(shutil.rmtree, folder := tempfile.mkdtemp(prefix="xp-"), True)
    return Path(folder)
