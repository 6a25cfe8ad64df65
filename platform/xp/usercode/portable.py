"""Pickles that load where the user's files are not: on a worker, or in a stored model."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import cloudpickle

from xp.usercode import sources

_lock = threading.RLock()  # cloudpickle's list of modules is global


def dumps(value: Any) -> bytes:
    with user_code_by_value():
        return bytes(cloudpickle.dumps(value))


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
