"""Digests of values and of the code behind them.

The user's code is digested as it is loaded, one function at a time with every global that it
names. So editing one class changes only the keys that can reach it, a comment changes none,
and a notebook's cell counts like a file. Libraries are covered by `environment`.
"""

import dis
import functools
import importlib.util
import os
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xxhash

from xp import sources

_TEXTS_AT_ONCE = 100_000
# Bookkeeping of Python and scikit-learn, which varies with use or position but not meaning.
_INCIDENTAL = {
    "__dict__", "__weakref__", "__doc__", "__firstlineno__", "__static_attributes__",
    "__slotnames__", "__annotations__", "__dataclass_fields__", "__dataclass_params__",
    "__module__", "__orig_bases__", "_abc_impl", "_sklearn_auto_wrap_output_keys",
}  # fmt: skip


def digest(*values: Any) -> str:
    digester = _Digester()
    digester.add(values)
    return digester.hash.hexdigest()


def file_digest(path: Path) -> str:
    """Of a file's bytes, or of everything in a folder."""
    checksum = xxhash.xxh3_128()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            checksum.update(os.fsencode(file.relative_to(path)))
            with file.open("rb") as stream:
                while chunk := stream.read(1 << 20):
                    checksum.update(chunk)
    return checksum.hexdigest()


@functools.cache
def environment() -> str:
    """Of Python, every installed library's version, and the platform's own source."""
    installed = [
        # One that came from a folder or a git URL can change without a new version.
        record / "RECORD" if (record / "direct_url.json").exists() else record.name
        for folder in dict.fromkeys(sys.path)
        if sources.is_library_path(folder) and "_vendor" not in folder
        for record in sorted(Path(folder).glob("*.dist-info"))
    ]
    return digest(sys.version, installed, platform_source())


@functools.cache
def platform_source() -> str:
    return digest([path.read_bytes() for path in sorted(sources.PLATFORM.rglob("*.py"))])


class _Digester:
    def __init__(self) -> None:
        self.hash = xxhash.xxh3_128()
        self.open: set[int] = set()  # values being added, to end cycles
        self.code_seen: dict[int, Any] = {}
        self.depth_in_code = 0

    def add(self, value: Any) -> None:
        if value is None or type(value) in (bool, int, float, complex, str):
            self.hash.update(ascii(value).encode() + b";")
        elif isinstance(value, bytes):
            self.hash.update(b"%d:" % len(value) + value)
        elif id(value) not in self.open:
            self.open.add(id(value))
            self.hash.update(b"(")
            for part in self.parts(value):
                self.add(part)
            self.hash.update(b")")
            self.open.remove(id(value))

    def parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, type | types.FunctionType | types.ModuleType):
            self.depth_in_code += 1
            yield from self.definition(value)
            self.depth_in_code -= 1
        elif isinstance(value, types.CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_exceptiontable)
        elif type(value) in (list, tuple):
            yield from value
        elif type(value) is dict or isinstance(value, types.MappingProxyType):
            yield from value.items()
        elif isinstance(value, set | frozenset):
            yield from sorted(map(digest, value))
        elif isinstance(value, Path):
            yield self.path(value)
        elif isinstance(value, np.ndarray):
            yield from self.array(value)
        elif isinstance(value, pd.DataFrame):
            yield from (value.index, *(column for _, column in value.items()))
        elif isinstance(value, pd.Series | pd.Index):
            yield from self.column(value)
        elif (inner := _wrapped_code(value)) is not None:
            yield inner
        elif hasattr(type(value), "untyped_storage"):  # a torch tensor pickles its address
            is_lazy = "Uninitialized" in type(value).__name__
            yield None if is_lazy else value.detach().cpu().double().numpy()
        else:
            yield type(value)
            yield from _state(value)

    def path(self, path: Path) -> str:
        """A parameter counts by its content. A constant in code may as well name a log, so it
        counts by its name, and `reads` notices if it is read."""
        project = Path.cwd()
        if self.depth_in_code or not path.exists() or project.is_relative_to(path.resolve()):
            return str(path.relative_to(project) if path.is_relative_to(project) else path)
        return file_digest(path)

    def array(self, value: Any) -> Iterator[Any]:
        yield from (str(value.dtype), value.shape)
        if value.dtype.hasobject:
            yield value.tolist()
        else:
            self.hash.update(np.ascontiguousarray(value).reshape(-1).view(np.uint8).data)

    def column(self, value: Any) -> Iterator[Any]:
        yield from (value.name, str(value.dtype))
        if isinstance(value.dtype, pd.StringDtype):
            for start in range(0, len(value), _TEXTS_AT_ONCE):
                codes, distinct = pd.factorize(
                    pd.Index(value.array[start : start + _TEXTS_AT_ONCE])
                )
                yield from (codes, np.asarray(distinct.str.len(), dtype=np.int64))
                yield "".join(distinct.tolist()).encode(errors="surrogatepass")
        else:
            yield value.to_numpy()

    def definition(self, value: Any) -> Iterator[Any]:
        is_module = isinstance(value, types.ModuleType)
        module = value.__name__ if is_module else value.__module__
        yield from (module, getattr(value, "__qualname__", None))
        if id(value) in self.code_seen:
            return
        self.code_seen[id(value)] = value
        if isinstance(value, types.FunctionType):
            # A library's decorator may hold the user's function in its closure.
            yield [cell.cell_contents for cell in value.__closure__ or () if _holds(cell, module)]
            if sources.is_editable(value.__globals__.get("__name__")):
                yield from self.function(value)
        elif sources.is_editable(module):
            yield getattr(value, "__bases__", None)
            yield {
                name: member
                for name, member in vars(value).items()
                if name not in _INCIDENTAL and not (is_module and name.startswith("__"))
            }

    def function(self, function: types.FunctionType) -> Iterator[Any]:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        package, level = function.__globals__.get("__package__") or "", 0
        steps = list(_instructions(function.__code__))
        for position, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                yield function.__globals__.get(step.argval)
            elif step.opname == "IMPORT_NAME":  # inside a function, so perhaps not loaded yet
                level, members = steps[position - 2].argval, steps[position - 1].argval
                relative = "." * (level if isinstance(level, int) and package else 0)
                name = importlib.util.resolve_name(relative + step.argval, package)
                inner = [f"{name}.{each}" for each in members] if type(members) is tuple else []
                yield from map(file_digest, sources.editable_files([name, *inner]).values())


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from (step for step in dis.get_instructions(code) if step.opname != "EXTENDED_ARG")
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _holds(cell: types.CellType, module: str | None) -> bool:
    try:
        return sources.is_editable(module) and cell.cell_contents is not None
    except ValueError:  # a variable that was never set
        return False


def _wrapped_code(value: Any) -> Any:
    """The functions inside a property, a method or a decorator's object."""
    if isinstance(value, property):
        return value.fget, value.fset
    if isinstance(value, types.MethodType):
        return value.__func__, value.__self__
    if isinstance(value, functools.cached_property):
        return value.func
    if isinstance(value, classmethod | staticmethod):
        return value.__func__
    attributes = getattr(value, "__dict__", None)
    return attributes.get("__wrapped__") if isinstance(attributes, Mapping) else None


def _state(value: Any) -> Iterator[Any]:
    """What pickle would store. Something that cannot be pickled, such as a lock, has none."""
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:
        reduced = (getattr(value, "__name__", None), getattr(value, "__dict__", None))
    if isinstance(reduced, str):
        yield reduced
    else:
        yield from (list(part) if isinstance(part, Iterator) else part for part in reduced)
