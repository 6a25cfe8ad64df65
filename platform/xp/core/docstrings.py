"""Reads the `Parameters` section of NumPy-style docstrings, xp's and scikit-learn's alike."""

import inspect
import re
from collections.abc import Callable
from textwrap import indent
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

HEADING = "Parameters\n----------\n"

_SECTION = re.compile(rf"^{HEADING}(.*?)(?=^\w[\w ]*\n---+$|\Z)", re.MULTILINE | re.DOTALL)
_ENTRY = re.compile(r"^([*\w][*\w, ]*?)(?: ?: (.*))?\n((?:(?: .*)?(?:\n|\Z))+)", re.MULTILINE)


def parameters(*documented: object) -> dict[str, tuple[str, str]]:
    """The type and the meaning of each parameter. An earlier docstring wins over a later one."""
    sections = (_SECTION.search(inspect.cleandoc(each.__doc__ or "")) for each in documented[::-1])
    return {
        name: (kind, inspect.cleandoc("\n" + meaning))
        for section in filter(None, sections)
        for names, kind, meaning in _ENTRY.findall(section[1])
        for name in names.split(", ")
    }


def with_inherited_parameters(*documented: Any) -> str:
    """The first one's docstring, with what the others say of the parameters that it leaves out."""
    own, known = documented[0], parameters(*documented)
    entries = ((name, *known[name]) for name in inspect.signature(own).parameters if name in known)
    listing = "".join(f"{n} : {kind}\n{indent(meaning, '    ')}\n" for n, kind, meaning in entries)
    text = inspect.cleandoc(own.__doc__ or "")
    before, examples, after = _SECTION.sub("", text).partition("Examples\n---")
    return f"{before.rstrip()}\n\n{HEADING}{listing}\n{examples}{after}" if listing else text


def sharing_parameters(other: object) -> Callable[[F], F]:
    """Describe a function's remaining parameters as another function does."""

    def describe(function: F) -> F:
        function.__doc__ = with_inherited_parameters(function, other)
        return function

    return describe
