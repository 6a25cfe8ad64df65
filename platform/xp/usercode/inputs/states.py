"""An input is named `KIND:NAME`, such as `file:rates.csv`, and has a state that is short text."""

import os
import stat
import sys
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from functools import lru_cache
from pathlib import Path

import xxhash

from xp.core.fingerprints import hashed, in_project
from xp.usercode import libraries

FILE, KIND, LISTING, VARIABLE, LIBRARY = "file", "kind", "listing", "variable", "library"
MISSING, FOLDER = "missing", "folder"
SQLITE_LOG = "-wal"  # SQLite keeps a database's latest changes in a second file

_MADE_BY_XP = (".xp", "mlruns", "mlflow.db", "submissions", "configs", "__pycache__")
_SETTLED_AFTER_NANOSECONDS = 2_000_000_000  # the coarsest clock of a file system


def key(kind: str, name: str | Path) -> str:
    """A path is relative where it lies in the project, so that the project can move."""
    return f"{kind}:{Path(in_project(name)).as_posix() if isinstance(name, Path) else name}"


def paths(inputs: Mapping[str, str], *kinds: str) -> dict[Path, str]:
    """The states of the inputs of these kinds, by absolute path."""
    parts = ((each.partition(":"), state) for each, state in inputs.items())
    return {Path.cwd() / name: state for (kind, _, name), state in parts if kind in kinds}


def state_of(input_key: str) -> str:
    kind, _, name = input_key.partition(":")
    try:
        return _STATES[kind](name)
    except (OSError, ValueError):
        return MISSING


def unsettled() -> str:
    """The state of an input that changed while it was in use. It equals no other."""
    return f"unsettled {uuid.uuid4().hex}"


def merged(*inputs: Mapping[str, str]) -> dict[str, str]:
    found: dict[str, str] = {}
    for each in inputs:
        for name, state in each.items():
            found[name] = state if found.get(name, state) == state else unsettled()
    return found


def of_libraries() -> dict[str, str]:
    """A result can depend only on libraries that were loaded."""
    loaded = (each for each in libraries.versions().items() if each[0] in sys.modules)
    return {key(LIBRARY, name): release for name, release in loaded}


def without_libraries(inputs: Mapping[str, str]) -> dict[str, str]:
    return {name: state for name, state in inputs.items() if not name.startswith(f"{LIBRARY}:")}


def changed(inputs: Mapping[str, str]) -> Iterator[str]:
    """The names of the inputs that are no longer as they were."""
    releases = libraries.versions() if inputs else {}
    for each, before in inputs.items():
        kind, _, name = each.partition(":")
        # A library that is absent here may be a worker's.
        if before != (releases.get(name, before) if kind == LIBRARY else state_of(each)):
            yield name


def signature(path: str | Path) -> tuple[int, ...] | None:
    """What any write to a file changes."""
    try:
        found = Path(path).stat()
    except (OSError, ValueError):
        return None
    return found.st_size, found.st_ino, found.st_mtime_ns, found.st_ctime_ns


def _content(name: str) -> str:
    if not Path(name).is_file():
        return _kind(name)
    log = f"{name}{SQLITE_LOG}"
    return _hash(name) + (_hash(log) if (signature(log) or [0])[0] else "")


def _hash(name: str) -> str:
    signed = signature(name) or (0, 0)
    is_settled = time.time_ns() - max(signed[-2:]) > _SETTLED_AFTER_NANOSECONDS
    return (_hash_as_of if is_settled else _hash_as_of.__wrapped__)(name, signed)


@lru_cache(maxsize=1 << 20)
def _hash_as_of(name: str, signed: tuple[int, ...]) -> str:
    with Path(name).open("rb") as file:
        return hashed(file).hexdigest()


def _kind(name: str) -> str:
    found = Path(name).stat()
    return FOLDER if stat.S_ISDIR(found.st_mode) else f"{found.st_size} bytes"


def _listing(name: str) -> str:
    ignored = _MADE_BY_XP if name == "." else ("__pycache__",)
    names = sorted(each.name for each in Path(name).iterdir() if not each.name.startswith(ignored))
    return xxhash.xxh3_128_hexdigest(os.fsencode("/".join(names)))


def _variable(name: str) -> str:
    """A digest, since the value may be a password."""
    return (
        xxhash.xxh3_128_hexdigest(os.fsencode(os.environ[name])) if name in os.environ else MISSING
    )


_STATES: dict[str, Callable[[str], str]] = {
    FILE: _content,
    KIND: _kind,
    LISTING: _listing,
    VARIABLE: _variable,
}
