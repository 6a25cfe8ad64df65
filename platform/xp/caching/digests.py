"""Digests of values and of the code behind them.

The user's code is digested as it is loaded, one function at a time with every global that it
names. So editing one class changes only the keys that can reach it, a comment changes none,
and a notebook's cell counts like a file. A library counts by name: its release is an
input of each step that has it loaded.
"""

import functools
import os
import sys
import types
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from xp.core.fingerprints import Hasher, file_digest, in_project
from xp.usercode import libraries, sources

# Bookkeeping of Python and scikit-learn, which varies with use or position but not meaning.
_INCIDENTAL = {
    "__dict__", "__weakref__", "__doc__", "__firstlineno__", "__static_attributes__",
    "__slotnames__", "__annotations__", "__dataclass_fields__", "__dataclass_params__",
    "__module__", "__orig_bases__", "_abc_impl", "_sklearn_auto_wrap_output_keys",
}  # fmt: skip


def digest(*values: Any) -> str:
    return _CodeHasher().add(values).hexdigest()


@functools.cache
def environment() -> str:
    """Of Python and the platform's own source."""
    return digest(sys.version, platform_source())


@functools.cache
def platform_source() -> str:
    return digest([path.read_bytes() for path in sorted(sources.PLATFORM.rglob("*.py"))])


class _CodeHasher(Hasher):
    def __init__(self) -> None:
        super().__init__()
        self.code_seen: dict[int, Any] = {}
        self.depth_in_code = 0

    def parts(self, value: Any) -> Iterator[Any]:
        if isinstance(value, type | types.FunctionType | types.ModuleType):
            self.depth_in_code += 1
            yield from self.definition(value)
            self.depth_in_code -= 1
        elif isinstance(value, types.CodeType):
            yield from (value.co_code, value.co_consts, value.co_names, value.co_exceptiontable)
        elif value is os.environ:  # a variable that is read is an input
            yield "os.environ"
        elif (inner := _wrapped_code(value)) is not None:
            yield inner
        elif hasattr(type(value), "untyped_storage"):  # a torch tensor pickles its address
            is_lazy = "Uninitialized" in type(value).__name__
            yield None if is_lazy else value.detach().cpu().double().numpy()
        elif type(value).__module__ == "torch.utils.hooks":  # numbered across the whole process
            yield type(value)
        elif hasattr(type(value), "has_uninitialized_params"):  # a lazy layer has such hooks
            yield type(value)
            for name, held in vars(value).items():
                is_hooks = "_hooks" in name and isinstance(held, dict)
                yield name, list(held.values()) if is_hooks else held
        else:
            yield from super().parts(value)

    def path(self, path: Path) -> str:
        """A constant in code may name a log, so it counts by name. If read, it is an input."""
        return in_project(path) if self.depth_in_code else super().path(path)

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
            names = (n for n in vars(value) if not (is_module and n.startswith("__")))
            yield {name: vars(value)[name] for name in names if name not in _INCIDENTAL}

    def function(self, function: types.FunctionType) -> Iterator[Any]:
        yield from (function.__code__, function.__defaults__, function.__kwdefaults__)
        names, imports = sources.names_in(function)
        yield from map(function.__globals__.get, names)
        if imports:  # inside a function, so perhaps not loaded yet, or not even installed
            yield from map(file_digest, sources.editable_files(imports).values())
            installed = libraries.versions()
            yield [name.partition(".")[0] in installed for name in imports]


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
