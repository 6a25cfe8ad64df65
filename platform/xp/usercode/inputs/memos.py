"""A loader that keeps what it read opens its file once, though every step that calls it uses it.

So a value that one step fills, such as a `functools.cache` or a global dict, passes that step's
inputs on to each later step that can reach it. So does a module that reads as it is imported.
"""

import sys
from collections.abc import Iterable, Iterator, Mapping
from types import FunctionType, ModuleType
from typing import Any, NamedTuple

from xp.usercode.inputs import states
from xp.usercode.inputs.reach import MEMOISED, Reachable


class _Filling(NamedTuple):
    """Tells a value and how full it is, without keeping it alive."""

    name: str
    id: int
    size: int | None
    is_memoised: bool = False


_inputs_by_filling: dict[_Filling, dict[str, str]] = {}
_inputs_by_module: dict[str, dict[str, str]] = {}
_changed_globals: set[str] = set()


class Memos:
    """Those that one step can reach, from before it runs until after."""

    def __init__(self, reach: Reachable, *, afresh: bool) -> None:
        self.unloaded = reach.imports - sys.modules.keys()
        for name in self.unloaded:
            _inputs_by_module.pop(name, None)
        inherited = [_inputs_by_module.get(name, {}) for name in reach.imports]
        for filling, value in _fillings(reach):
            known = _inputs_by_filling.get(filling)
            if filling.is_memoised and (afresh or known is None or any(states.changed(known))):
                value.cache_clear()  # nothing vouches for what it holds
            elif known and not afresh:
                inherited.append(known)
        self.inherited = states.merged(*inherited)
        self.afresh, self.names = afresh, {name for _, name in reach.shared}
        self.recorded = dict(_inputs_by_filling)
        self.before = {filling for filling, _ in _fillings(reach)}

    def record(self, reach: Reachable, inputs: Mapping[str, str]) -> None:
        for name in self.unloaded & sys.modules.keys():
            _inputs_by_module.setdefault(name, dict(inputs))
        for filling in {filling for filling, _ in _fillings(reach)} - self.before:
            is_of_inner_step = _inputs_by_filling.get(filling) is not self.recorded.get(filling)
            if filling.size == 0 or is_of_inner_step or (filling.is_memoised and self.afresh):
                continue
            _inputs_by_filling[filling] = dict(inputs)
            if not filling.is_memoised and filling.name in self.names:
                _changed_globals.add(filling.name)


def record_import(module: str, inputs: Mapping[str, str]) -> None:
    _inputs_by_module[module] = dict(inputs)


def is_reload_due(modules: Iterable[str]) -> bool:
    """Whether a step has changed a global, or these modules would now read something else."""
    is_used, inputs = bool(_changed_globals), [_inputs_by_module.get(name, {}) for name in modules]
    _changed_globals.clear()
    return is_used or any(any(states.changed(each)) for each in inputs)


def _fillings(reach: Reachable) -> Iterator[tuple[_Filling, Any]]:
    for namespace, name in reach.shared:
        value = namespace.get(name)
        if name.startswith("__"):
            continue
        if type(value) is MEMOISED:
            yield _Filling("", id(value), value.cache_info().misses, is_memoised=True), value
        elif isinstance(value, dict | list | set):
            yield _Filling(name, id(value), len(value)), value
        elif not (value is None or isinstance(value, ModuleType | type | FunctionType)):
            attributes = vars(value) if type(value).__dictoffset__ else ()
            yield _Filling(name, id(value), len(attributes) or None), value
