"""What a call can reach of the user's: texts that may name files, and values that outlive it."""

import dataclasses
import functools
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from xp.usercode import sources

MEMOISED = type(functools.cache(len))

_LARGEST_CONTAINER = 1000  # a larger one is data
_LONGEST_TEXT = 10_000
_PLAIN = {type(None), bool, int, float, bytes}
_WORD = re.compile(r"""[^\s'"`,;()<>=?|]+""")
_SCHEME = re.compile(r"^(?:sqlite[\w+]*:///|file:(?://)?)")


class Reachable:
    """Follows parameters, closures and the user's globals, and stops at libraries and data."""

    def __init__(self, root: Any) -> None:
        self.has_user_code = False
        self.texts: set[str] = set()
        self.cells: set[str] = set()  # those of each table's first row
        self.imports: set[str] = set()  # the user's modules that functions import as they run
        self.shared: list[tuple[Mapping[str, Any], str]] = []  # globals, and what they hold
        self._seen: dict[int, Any] = {}
        self._tables: list[Any] = []
        waiting = [(root, False)]
        while waiting:
            value, is_shared = waiting.pop()
            if type(value) not in _PLAIN and id(value) not in self._seen:
                self._seen[id(value)] = value
                is_shared |= _is_users_definition(value)
                waiting += [(part, is_shared) for part in self._parts(value, is_shared)]
        for table in self._tables if self.has_user_code else ():
            rows = table.head(1).select_dtypes(exclude="number").to_numpy()
            self.cells |= {cell for cell in rows.flat if isinstance(cell, str)}

    def _parts(self, value: Any, is_shared: bool) -> Iterator[Any]:
        kind = type(value)
        if kind is str or isinstance(value, PurePath):
            self.texts |= {text} if 0 < len(text := str(value)) < _LONGEST_TEXT else set()
        elif isinstance(value, list | tuple | set | frozenset | dict):
            if len(value) <= _LARGEST_CONTAINER:
                yield from value.values() if isinstance(value, dict) else value
        elif isinstance(value, functools.partial):
            yield from (value.func, value.args, value.keywords)
        elif kind is MethodType:
            yield from (value.__func__, value.__self__)
        elif kind is FunctionType:
            yield from self._of_function(value, is_shared)
        elif kind is CodeType:  # only the user's is followed
            self.has_user_code = True
            yield value.co_consts
        elif kind in (MEMOISED, staticmethod, classmethod):
            yield value.__wrapped__
        elif kind in (property, functools.cached_property):
            yield value.fget if kind is property else value.func
        elif isinstance(value, type | ModuleType):
            if _is_users_definition(value):
                self.has_user_code = True
                names = [n for n in vars(value) if n not in ("__doc__", "__builtins__", "__spec__")]
                yield from (getattr(value, "__bases__", None), *self._share(vars(value), names))
        elif kind.__name__ == "DataFrame" and kind.__module__.startswith("pandas"):
            self._tables.append(value)
        else:
            yield from self._of_instance(value, is_shared)

    def _of_function(self, function: FunctionType, is_shared: bool) -> Iterator[Any]:
        cells = {}
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            with suppress(ValueError):  # a variable that was never set
                cells[name] = cell.cell_contents
        if not _is_users_definition(function):
            yield from cells.values()
            return
        self.has_user_code = True
        names, imports = sources.names_in(function)
        defaults = dict(enumerate(function.__defaults__ or ())) | (function.__kwdefaults__ or {})
        held = cells | {str(name): default for name, default in defaults.items()}
        yield from self._share(held, list(held))
        yield from self._share(function.__globals__, list(names))
        yield [each for each in function.__code__.co_consts if each is not function.__doc__]
        for name, path in sources.editable_files(imports).items():
            if not sources.is_built_in(name) and name not in self.imports:
                self.imports.add(name)
                with suppress(SyntaxError):  # reported when it is really imported
                    yield sys.modules.get(name) or compile(path.read_bytes(), path, "exec")

    def _of_instance(self, value: Any, is_shared: bool) -> Iterator[Any]:
        kind = type(value)
        attributes = vars(value) if kind.__dictoffset__ else {}
        if sources.is_users(kind.__module__):
            yield kind
            yield from (
                self._share(attributes, list(attributes)) if is_shared else attributes.values()
            )
        elif hasattr(kind, "get_params") or _is_record_of_xp(kind):
            yield from (each for name, each in attributes.items() if not name.endswith("_"))
        else:  # a torch module's layers, or the function inside a decorator's object
            yield from map(attributes.get, ("_modules", "__wrapped__"))

    def _share(self, namespace: Mapping[str, Any], names: list[str]) -> list[Any]:
        self.shared += [(namespace, name) for name in names]
        return [namespace.get(name) for name in names]


def words_of(text: str) -> set[str]:
    """What may be a path in a text: all of it, or a word of a query, an address or a command."""
    words = {_SCHEME.sub("", word) for word in (text, *_WORD.findall(text))}
    return {word for word in words if word and not re.search(r"[\0\n]|://", word)}


def has_suffix(word: str) -> bool:
    """Whether a word ends like a file's name. `.png` does."""
    return bool(re.search(r"\.[A-Za-z]\w{0,9}$", Path(word).name))


def is_module_path(text: str) -> bool:
    """Whether a text is some module's `__file__`."""
    return text.endswith(".py") and Path(text).is_absolute()


def _is_record_of_xp(kind: type) -> bool:
    """The runner's other objects lead to every step of the run, and not only to this one."""
    return sources.is_built_in(kind.__module__) and dataclasses.is_dataclass(kind)


def _is_users_definition(value: Any) -> bool:
    if type(value) is FunctionType:
        return sources.is_users(value.__globals__.get("__name__"))
    if isinstance(value, ModuleType):
        return sources.is_users(vars(value).get("__name__"))
    return isinstance(value, type) and sources.is_users(value.__module__)
