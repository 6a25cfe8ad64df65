"""Lets a stored model read its files as they were in its run, whatever library opens them.

The files are laid out in a temporary folder under their old absolute paths. The model predicts
with its project's counterpart there as the working folder, which serves relative paths, and the
absolute paths in its code and parameters are rewritten as it is loaded.
"""

import os
import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from xp.core import Array, PredictFunction
from xp.usercode import stored_code
from xp.usercode.inputs import hooks, states


@dataclass
class FilePlan:
    """What a model's copy of the file system holds. Paths are absolute, as they were in the run."""

    project: str
    files: list[str] = field(default_factory=list)
    folders: list[str] = field(default_factory=list)
    listed: dict[str, list[str]] = field(default_factory=dict)  # folders, with all their names
    missing: list[str] = field(default_factory=list)  # paths that must stay missing
    variables: dict[str, str] = field(default_factory=dict)  # those that hold such a path


class Mirror:
    """A plan laid out. Whatever it does not mention, such as a new row's image, is linked to."""

    in_use: "weakref.WeakSet[Mirror]" = weakref.WeakSet()

    def __init__(self, plan: FilePlan, contents: list[Path]) -> None:
        self.plan, self._folder = plan, tempfile.TemporaryDirectory(prefix="xp-files-")
        self.root = str(Path(self._folder.name).resolve())
        for folder in [plan.project, *plan.folders, *plan.listed]:
            self.path(folder).mkdir(parents=True, exist_ok=True)
        for name, content in zip(plan.files, contents, strict=True):
            self.path(name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(content, self.path(name))
        self._working = self.path(plan.project)
        self._listed = {self.path(folder): names for folder, names in plan.listed.items()}
        self._missing = {self.path(name) for name in plan.missing}
        self._links: list[Path] = []
        self._linked_as_of: dict[Path, object] = {}
        self._linked_from: Path | None = None
        self.in_use.add(self)

    def place_of(self, text: str) -> str:
        """The counterpart of an absolute path, or of the start of one."""
        return self.root + (text if text[0] == "/" else "/" + re.sub(r"[:\\]+", "/", text))

    def path(self, text: str) -> Path:
        return Path(self.place_of(text))

    @contextmanager
    def in_place(self) -> Iterator[None]:
        with stored_code.lock:
            self._link_the_rest()
            before = {name: os.environ.get(name) for name in self.plan.variables}
            os.environ.update({n: self.place_of(path) for n, path in self.plan.variables.items()})
            try:
                with chdir(self._working):
                    yield
            finally:
                for name, value in before.items():
                    os.environ.pop(name) if value is None else os.environ.update({name: value})

    def _link_the_rest(self) -> None:
        here, as_of = Path.cwd(), self._linked_as_of
        with hooks.unheard():
            if here == self._linked_from and all(states.signature(f) == as_of[f] for f in as_of):
                return
            for link in self._links:
                link.unlink(missing_ok=True)
            self._links, self._linked_as_of, self._linked_from = [], {}, here
            self._link(self._working, here)
            for folder in self.plan.folders:
                self._link(self.path(folder), Path(folder))

    def _link(self, mirrored: Path, real: Path) -> None:
        self._linked_as_of[real] = states.signature(real)
        names = set(self._listed.get(mirrored, ()))
        with suppress(OSError):
            names = names if mirrored in self._listed else {each.name for each in real.iterdir()}
        for name in names | {each.name for each in mirrored.iterdir()}:
            twin = mirrored / name
            if twin.is_dir() and not twin.is_symlink():
                self._link(twin, real / name)
            elif not (twin in self._missing or os.path.lexists(twin)):
                with suppress(OSError):  # Windows lets only some users make links
                    twin.symlink_to(real / name, (real / name).is_dir())
                    self._links.append(twin)


@dataclass(frozen=True)
class WithFiles:
    predict: PredictFunction
    mirror: Mirror

    def __call__(self, rows: pd.DataFrame) -> Array:
        with self.mirror.in_place():
            return self.predict(rows)
