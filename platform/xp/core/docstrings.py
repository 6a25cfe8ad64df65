"""Reads the `Parameters` section of NumPy-style docstrings, xp's and scikit-learn's alike."""

import inspect
import re
from textwrap import indent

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


def with_inherited_parameters(cls: type, names: list[str]) -> str:
    """A class's docstring, in which these parameters are described as its bases describe them."""
    known, text = parameters(*cls.__mro__), inspect.cleandoc(cls.__doc__ or "")
    entries = ((name, *known[name]) for name in names if name in known)
    listing = "".join(f"{n} : {kind}\n{indent(meaning, '    ')}\n" for n, kind, meaning in entries)
    before, examples, after = _SECTION.sub("", text).partition("Examples\n---")
    return f"{before.rstrip()}\n\n{HEADING}{listing}\n{examples}{after}" if listing else text
