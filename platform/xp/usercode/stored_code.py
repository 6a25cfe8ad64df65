"""Lets stored code import, inside its functions, the user's files as they were in its run."""

import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib import machinery
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import pandas as pd

from xp.core import Array, PredictFunction
from xp.core.files import write_all
from xp.usercode import sources
from xp.usercode.inputs.reach import Reachable

lock = threading.RLock()  # the loaded modules and the working folder belong to the whole process


@dataclass(frozen=True)
class WithCode:
    predict: PredictFunction
    files: dict[str, bytes]
    origins: tuple[tuple[str, str], ...] = ()  # each module's `__file__` in the run

    def __call__(self, rows: pd.DataFrame) -> Array:
        with self._code.in_place():
            return self.predict(rows)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_code"}

    @cached_property
    def _code(self) -> "StoredCode":
        return StoredCode(self.files, dict(self.origins))


def with_code(predict: PredictFunction, files: dict[str, bytes]) -> PredictFunction:
    files = with_late_imports(predict, files)
    return WithCode(predict, files, tuple(origins_of(files).items())) if files else predict


def with_late_imports(value: Any, files: dict[str, bytes]) -> dict[str, bytes]:
    """Add the files that a notebook's functions import, which no stored file leads to."""
    return sources.user_files(Reachable(value).imports, built_in=False) | files


def origins_of(files: Mapping[str, bytes]) -> dict[str, str]:
    """Where the modules of these files are in this process."""
    names = list(map(module_of, files))
    found = (getattr(sys.modules.get(n), "__file__", None) or sources.locate(n) for n in names)
    origins = {name: str(path) for name, path in zip(names, found, strict=True) if path}
    for code in reversed([each for each in sys.meta_path if isinstance(each, StoredCode)]):
        origins |= {name: path for name, path in code.origins.items() if name in origins}
    return origins


def module_of(file_name: str) -> str:
    return ".".join(PurePosixPath(file_name).with_suffix("").parts).removesuffix(".__init__")


class StoredCode:
    """Files by the paths that make them importable. Each keeps the `__file__` of its origin."""

    def __init__(self, files: Mapping[str, bytes], origins: Mapping[str, str]) -> None:
        self.folder, self.origins = tempfile.TemporaryDirectory(prefix="xp-code-"), origins
        write_all(Path(self.folder.name), files)
        dotted = [module_of(name).split(".") for name in files]
        self.names = {".".join(parts[: n + 1]) for parts in dotted for n in range(len(parts))}
        self.names.discard("__main__")
        self.modules: dict[str, ModuleType] = {}

    @contextmanager
    def in_place(self) -> Iterator[None]:
        """Stand in for the project's present modules of the same names, then step aside."""
        with lock:
            present = self._swap(self.modules)
            sys.meta_path.insert(0, self)
            sys.path.insert(0, self.folder.name)  # for the processes that the block starts
            try:
                yield
            finally:
                sys.path.remove(self.folder.name)
                sys.meta_path.remove(self)
                self.modules = self._swap(present)

    def find_spec(self, name: str, path: Any, target: Any = None) -> machinery.ModuleSpec | None:
        if name not in self.names:
            return None
        folder = Path(self.folder.name, *name.split(".")[:-1])
        spec: Any = machinery.PathFinder.find_spec(name, [str(folder)])
        if spec and spec.origin and name in self.origins:
            spec.loader.stored_at, spec.origin = spec.origin, self.origins[name]
        return spec  # type: ignore[no-any-return]

    def _swap(self, modules: dict[str, ModuleType]) -> dict[str, ModuleType]:
        removed = {name: sys.modules.pop(name) for name in self.names if name in sys.modules}
        sys.modules.update(modules)
        return removed
