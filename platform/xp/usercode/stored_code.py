"""Lets a stored model import, inside its functions, the user's files as they were in its run."""

import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType

import pandas as pd

from xp.core import Array, PredictFunction
from xp.core.files import write_all

_lock = threading.RLock()


@dataclass(frozen=True)
class WithCode:
    predict: PredictFunction
    files: dict[str, bytes]

    def __call__(self, rows: pd.DataFrame) -> Array:
        with _unpacked(tuple(self.files.items())).in_place():
            return self.predict(rows)


def with_code(predict: PredictFunction, files: dict[str, bytes]) -> PredictFunction:
    return WithCode(predict, files) if files else predict


class _Unpacked:
    def __init__(self, files: dict[str, bytes]) -> None:
        self.folder = tempfile.TemporaryDirectory(prefix="xp-code-")
        write_all(Path(self.folder.name), files)
        self.packages = {Path(name).parts[0].removesuffix(".py") for name in files}
        self.packages.discard("__main__")
        self.modules: dict[str, ModuleType] = {}

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Stand in for the project's present modules of the same names, then step aside."""
        with _lock:
            present = self._swap(self.modules)
            sys.path.insert(0, self.folder.name)
            try:
                yield
            finally:
                sys.path.remove(self.folder.name)
                self.modules = self._swap(present)

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in self.packages]
        removed = {name: sys.modules.pop(name) for name in names}
        sys.modules.update(modules)
        return removed


@cache
def _unpacked(files: tuple[tuple[str, bytes], ...]) -> _Unpacked:
    return _Unpacked(dict(files))
