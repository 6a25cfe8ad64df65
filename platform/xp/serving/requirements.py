"""The libraries that a stored model imports, found without starting another process."""

import ast
import os
import re
import sys
from collections.abc import Iterator
from functools import cache
from importlib import metadata
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any, TypeVar

import numpy as np

from xp.results.predictor import Predictor
from xp.usercode import portable, sources
from xp.usercode.stored_files import Mirror

T = TypeVar("T")

# These import a model's library only for objects of that library, which name it themselves.
_PLUMBING, _MODEL_LIBRARIES = ("xp.artifacts.", "xp.caching."), ("torch", "lightgbm")
_distributions = cache(metadata.packages_distributions)


def requirements(predictor: Predictor, *entry_points: str) -> list[str]:
    """Pinned, for a predictor that has just predicted, so that the extras it uses are loaded."""
    modules = {*entry_points, *predictor.imports, *_modules_of(predictor)}
    names = {name for module in _closure(modules) for name in _providers(module)} - {"xp"}
    return [f"{name}=={metadata.version(name).partition('+')[0]}" for name in sorted(names)]


def parts_of(value: Any, kind: type[T]) -> list[T]:
    """Every object of this kind that a pickle of the value would hold."""
    found: list[T] = []

    class Recorder(portable.CodePickler):
        def persistent_id(self, part: Any) -> bool | None:
            if isinstance(part, kind):
                found.append(part)
            is_numbers = isinstance(part, np.ndarray) and not part.dtype.hasobject
            return is_numbers or isinstance(part, Mirror) or None

    with Path(os.devnull).open("wb") as nowhere:
        Recorder(nowhere).dump(value)
    return found


def _modules_of(value: Any) -> Iterator[str]:
    """The modules of every object, class and function that it holds."""
    for part in parts_of(value, object):
        if isinstance(part, ModuleType):
            yield part.__name__
        owner = part if isinstance(part, type | FunctionType) else type(part)
        yield owner.__module__ or "builtins"


def _closure(modules: set[str]) -> set[str]:
    """With all that xp's own modules among them import. Other libraries declare their needs."""
    found, waiting = set[str](), list(modules)
    while waiting:
        if (name := waiting.pop()) in found:
            continue
        found.add(name)
        if sources.is_built_in(name) and (path := sources.locate(name)):
            waiting.append(name.rpartition(".")[0])
            for imported, is_lazy in _imports(path):
                is_optional = name.startswith(_PLUMBING) and imported in _MODEL_LIBRARIES
                if not is_lazy or (imported in sys.modules and not is_optional):
                    waiting.append(imported)
    return found


@cache
def _imports(path: Path) -> list[tuple[str, bool]]:
    """Each module that a file imports, and whether it does so only when a function is called."""

    def walk(node: ast.AST, is_lazy: bool) -> Iterator[tuple[str, bool]]:
        match node:
            case ast.If(test=ast.Name(id="TYPE_CHECKING"), orelse=at_run_time):
                node = ast.Module(at_run_time, [])
            case ast.Import(names=names):
                yield from ((each.name, is_lazy) for each in names)
            case ast.ImportFrom(module=str(module), names=names):
                yield from ((_home(module, each.name), is_lazy) for each in names)
            case ast.Attribute(value=ast.Name(id="xp"), attr=name):
                yield _home("xp", name), is_lazy
            case ast.Call(
                func=ast.Name(id="import_extra") | ast.Attribute(attr="import_extra"),
                args=[ast.Constant(value=str(module)), *_],
            ):
                yield module, is_lazy
        for child in ast.iter_child_nodes(node):
            yield from walk(child, is_lazy or isinstance(node, ast.FunctionDef))

    return list(walk(ast.parse(path.read_bytes()), False))


@cache
def _home(module: str, name: str) -> str:
    """The module that `from module import name` loads. A package's stub lists its lazy names."""
    if not sources.is_built_in(module) or (path := sources.locate(module)) is None:
        return module
    if inner := _lazy_names(path.with_suffix(".pyi")).get(name):
        return _home(f"{module}.{inner}", name)
    is_package = path.name == "__init__.py"
    return f"{module}.{name}" if is_package and sources.locate(f"{module}.{name}") else module


@cache
def _lazy_names(stub: Path) -> dict[str, str | None]:
    lines = ast.parse(stub.read_bytes()).body if stub.exists() else []
    imports = [line for line in lines if isinstance(line, ast.ImportFrom)]
    return {each.name: line.module for line in imports for each in line.names}


def _providers(module: str) -> list[str]:
    names = _distributions().get(module.partition(".")[0], ())
    return [re.sub(r"[-_.]+", "-", name).lower() for name in names]
