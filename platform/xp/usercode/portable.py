"""Pickles that load where the user's files are not: on a worker, or in a stored model."""

import functools
import io
import os
import pickle
import pkgutil
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import cloudpickle
from cloudpickle import cloudpickle as internals

from xp.usercode import sources
from xp.usercode.inputs.reach import MEMOISED

CLASS_MAKERS = (internals._make_skeleton_class, internals._make_skeleton_enum)

_lock = threading.RLock()  # cloudpickle's lists of modules and of classes are global


def dumps(value: Any) -> bytes:
    with user_code_by_value():
        CodePickler(pickled := io.BytesIO()).dump(value)
    return pickled.getvalue()


def loads(content: bytes) -> Any:
    return ResultUnpickler(io.BytesIO(content)).load()


class CodePickler(cloudpickle.Pickler):  # type: ignore[misc]
    def reducer_override(self, value: Any) -> Any:
        if value is os.environ:  # or else it would be copied, with every password in it
            return getattr, (os, "environ")
        # `functools.cache` pickles by name, which would need the user's file.
        if type(value) is MEMOISED and not _is_importable(value):
            return memoised, (value.__wrapped__, value.cache_parameters())
        return super().reducer_override(value)


class ResultUnpickler(pickle.Unpickler):
    """Leaves a class that this process has as it is.

    cloudpickle would give it the pickle's methods, which no longer see their module's globals.
    """

    def load(self) -> Any:
        with _lock:
            self.present = list(internals._DYNAMIC_CLASS_TRACKER_BY_ID.values())
            return super().load()

    def find_class(self, module: str, name: str) -> Any:
        found = super().find_class(module, name)
        if found is not internals._class_setstate:
            return found
        return functools.partial(_fill_unless_among, self.present)


def _fill_unless_among(present: list[type], cls: type, state: Any) -> type:
    is_present = any(cls is each for each in present)
    return cls if is_present else internals._class_setstate(cls, state)


@contextmanager
def user_code_by_value() -> Iterator[None]:
    with _lock:
        registered = cloudpickle.list_registry_pickle_by_value()
        modules = [
            module
            for name, module in list(sys.modules.items())
            if sources.file_of(module) and module.__name__ == name and name not in registered
            if not sources.is_built_in(name)
        ]
        for module in modules:
            cloudpickle.register_pickle_by_value(module)
        try:
            yield
        finally:
            for module in modules:
                cloudpickle.unregister_pickle_by_value(module)


def _is_importable(function: Any) -> bool:
    with suppress(AttributeError, ImportError, ValueError):
        module, name = function.__module__, function.__qualname__
        return not sources.is_users(module) and pkgutil.resolve_name(f"{module}:{name}") is function
    return False


def memoised(function: Any, parameters: dict[str, Any]) -> Any:
    return functools.lru_cache(**parameters)(function)
