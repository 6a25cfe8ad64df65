"""Stored files name xp's classes and functions by tag, never by module, so code can move freely.

A tag is the name alone, such as `Schema`. Tests keep class names unique across xp and its
families. Renaming a class that a release has stored needs an entry in `migration.py`.
"""

import importlib
import re
from collections import Counter
from functools import cache, reduce
from types import FunctionType, ModuleType
from typing import Any

from xp.core import XpError
from xp.usercode import sources

_DEFINITION = re.compile(rb"^(?:class|def) (\w+)", re.MULTILINE)


def tag_of(value: Any) -> str | None:
    """The tag of one of xp's classes or functions. A method's is `Class.method`."""
    if not isinstance(value, type | FunctionType) or "<" in value.__qualname__:
        return None
    is_ours = _modules().get(value.__qualname__.partition(".")[0]) == value.__module__
    return value.__qualname__ if is_ours else None


def find(tag: str) -> Any:
    if (module := _modules().get(tag.partition(".")[0])) is None:
        raise XpError(f"This xp has nothing tagged {tag!r}, which the stored file needs.")
    return reduce(getattr, tag.split("."), importlib.import_module(module))


def find_module(name: str) -> ModuleType | None:
    """A module that stored code imports. One of xp's that has moved is found by its file's name.

    cloudpickle also lists modules that the code only seems to use, so one that is gone is None.
    """
    if not sources.is_built_in(name) or sources.locate(name):
        return importlib.import_module(name)
    moved = _modules().get(f"{name.rpartition('.')[2]}.py")
    return importlib.import_module(moved) if moved else None


@cache
def _modules() -> dict[str, str]:
    """The module of each name and file name that only one has. Reading is faster than importing."""
    pairs = [
        (name, ".".join(path.relative_to(init.parents[1]).with_suffix("").parts))
        for init in filter(None, map(sources.locate, sources.BUILT_IN))
        for path in init.parent.rglob("*.py")
        for name in {path.name, *map(bytes.decode, _DEFINITION.findall(path.read_bytes()))}
    ]
    counts = Counter(name for name, _ in pairs)
    return {name: module for name, module in pairs if counts[name] == 1}
