"""Finds experiments in `./experiments/` and in installed packages' entry points.

Files are first read, not run, so that completion is instant and a command imports only the
experiment that it needs.
"""

import ast
import importlib
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, TypeVar

from xp.core import InputError, unknown
from xp.core.experiment import BLENDERS, EXPERIMENTS, Experiment
from xp.usercode import project
from xp.usercode.sources import is_library_path, is_users, locate

T = TypeVar("T")


@dataclass
class ModuleScan:
    """A module that may register things, with the names that reading it shows."""

    module: str
    path: Path | None
    experiments: list[str] = field(default_factory=list)
    blenders: list[str] = field(default_factory=list)
    metrics: list[str] = field(default_factory=list)
    problem: str | None = None

    def scan(self) -> "ModuleScan":
        try:
            tree = ast.parse(self.path.read_bytes() if self.path else "", str(self.path))
        except (SyntaxError, OSError) as error:
            self.problem = self._describe(error)
            return self
        for node in ast.walk(tree):
            for decorator in getattr(node, "decorator_list", ()):
                match decorator:
                    case ast.Call(func=called, args=[ast.Constant(value=str(name)), *_]):
                        if ast.unparse(called).rpartition(".")[2] in ("register", "metric"):
                            self._names_for(node).append(name)
        return self

    def load(self) -> None:
        if self.problem or self.module in sys.modules:
            return
        try:
            importlib.import_module(self.module)
        except (Exception, SystemExit) as error:
            self.problem = self._describe(error)
            project.forget({self.module})

    def _names_for(self, node: ast.AST) -> list[str]:
        if not isinstance(node, ast.ClassDef):
            return self.metrics
        is_blender = any("Blender" in ast.unparse(base) for base in node.bases)
        return self.blenders if is_blender else self.experiments

    def _describe(self, error: BaseException) -> str:
        if isinstance(error, SyntaxError):
            return f"{error.filename or self.path}, line {error.lineno}: SyntaxError: {error.msg}"
        frames = traceback.extract_tb(error.__traceback__)
        own = [f for f in frames if f.filename[0] != "<" and not is_library_path(f.filename)]
        place = f"{own[-1].filename}, line {own[-1].lineno}" if own else self.path or self.module
        return f"{place}: {type(error).__name__}: {error}"


def scan() -> list[ModuleScan]:
    installed = dict.fromkeys(point.module for point in entry_points(group="xp.experiments"))
    packages = {module.partition(".")[0] for module in installed}
    files = {module: locate(module) for module in installed} | project.modules(packages)
    return [ModuleScan(module, path).scan() for module, path in files.items()]


def experiment_names() -> list[str]:
    return sorted({name for source in scan() for name in source.experiments})


def load_all() -> list[str]:
    """Import every source, giving a message for each that is broken."""
    found = _fresh_sources()
    for source in found:
        source.load()
    return [source.problem for source in found if source.problem]


def find_experiment(name: str) -> type[Experiment]:
    return _find("experiment", name, EXPERIMENTS, lambda source: source.experiments)


def find_blender(name: str) -> Any:
    importlib.import_module("xp.ensemble.blenders")
    return _find("blender", name, BLENDERS, lambda source: source.blenders)


def load_metric(name: str) -> None:
    """Import the source that registers a metric, if there is one, and again if it was edited."""
    from xp.evaluation.losses import COLUMN_MEAN
    from xp.evaluation.metrics import METRICS

    name = name.removeprefix(COLUMN_MEAN)
    formula = getattr(METRICS.get(name), "formula", None)
    if name in METRICS and not is_users(getattr(formula, "__module__", "xp")):
        return
    declaring = [source for source in _fresh_sources() if name in source.metrics]
    if project.is_unloaded(formula):
        del METRICS[name]
    for source in declaring:
        source.load()
        if source.problem:
            raise InputError(f"Cannot load {name!r}. {source.problem}")


def _find(kind: str, name: str, table: dict[str, T], names: Callable[[ModuleScan], list[str]]) -> T:
    found = _fresh_sources()
    declaring = [source for source in found if name in names(source)]
    places = [str(source.path) for source in declaring for each in names(source) if each == name]
    if len(places) > 1:
        raise InputError(f"The name {name!r} is registered twice: in {' and '.join(places)}.")
    for source in declaring or ([] if name in table else found):
        source.load()
    if broken := [source.problem for source in declaring if source.problem]:
        raise InputError(f"Cannot load {name!r}. {broken[0]}")
    if name not in table:
        problems = "".join(f"\nNot loaded: {source.problem}" for source in found if source.problem)
        raise InputError(f"{unknown(kind, name, table)}{problems}")
    return table[name]


def _fresh_sources() -> list[ModuleScan]:
    project.refresh()
    return scan()
