"""Notices the files that a cached step opens, so that editing one recomputes the step."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

from xp.core.fingerprints import file_digest, in_project
from xp.usercode import sources

_SYSTEM_FOLDERS = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/", "/lib/")
_NOT_DATA = (".py", ".pyc", ".so", ".nbi", ".nbc", ".step")
_opened: ContextVar[dict[str, bool] | None] = ContextVar("xp_opened", default=None)


@contextmanager
def watching(reads: dict[str, str]) -> Iterator[None]:
    """Add to `reads` the digest of each file that the block reads and does not write."""
    _install_hook()
    is_written: dict[str, bool] = {}
    token = _opened.set(is_written)
    try:
        yield
    finally:
        _opened.reset(token)
    for name, written in is_written.items():
        path = Path.cwd() / name
        if not written and _is_data(path):
            reads[in_project(path)] = file_digest(path)


def are_unchanged(reads: dict[str, str]) -> bool:
    return all(file_digest(Path(name)) == before for name, before in reads.items())


def _is_data(path: Path) -> bool:
    name = str(path)
    if name.startswith(_SYSTEM_FOLDERS) and not path.is_relative_to(Path.cwd()):
        return False
    return not (name.endswith(_NOT_DATA) or sources.is_library_path(name)) and path.is_file()


@cache
def _install_hook() -> None:
    def notice(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open" and (opened := _opened.get()) is not None:
            path, _, flags = arguments
            if not isinstance(path, int):
                name, writes = os.fsdecode(path), bool(flags & (os.O_WRONLY | os.O_RDWR))
                opened[name] = opened.get(name, False) or writes

    sys.addaudithook(notice)
