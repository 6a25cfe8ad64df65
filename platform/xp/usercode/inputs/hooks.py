"""Tells listeners what Python code opens, lists, looks for, or reads from the environment.

Opening and listing raise audit events. The rest have none, so those functions are wrapped for as
long as the user's code is watched.
"""

import enum
import os
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache, wraps
from pathlib import PurePath
from types import FrameType, FunctionType
from typing import Any

from xp.usercode import sources


class Access(enum.Enum):
    READ = enum.auto()
    WRITE = enum.auto()
    LIST = enum.auto()
    LOOK = enum.auto()  # whether it exists, and its size
    MENTION = enum.auto()  # a path was put together, perhaps for native code
    VARIABLE = enum.auto()


class Caller(enum.Enum):
    USER = enum.auto()  # perhaps through the standard library
    LIBRARY = enum.auto()  # one that the user's code called
    OTHER = enum.auto()  # xp, or a thread of a library
    IMPORT = enum.auto()


Listener = Callable[[Access, str, Caller], None]

_WRAPPED: dict[Access, list[tuple[Any, str]]] = {
    Access.LOOK: [(os, name) for name in ("stat", "lstat", "access")]
    + [(os.path, name) for name in ("exists", "isfile", "isdir")],  # native on Windows
    Access.MENTION: [(PurePath, "__str__")]
    + [(os.path, name) for name in ("join", "abspath", "expanduser")],
    Access.VARIABLE: [(type(os.environ), "__getitem__")],
}
_ABILITIES = (
    os.supports_dir_fd,
    os.supports_effective_ids,
    os.supports_fd,
    os.supports_follow_symlinks,
)
_AUDITED = {
    "open": Access.READ,
    "sqlite3.connect": Access.READ,
    "os.listdir": Access.LIST,
    "os.scandir": Access.LIST,
    "os.rename": Access.WRITE,
}

_listeners: dict[Listener, bool] = {}  # whether each needs the wrappers
_lock = threading.Lock()
_thread = threading.local()


@contextmanager
def listening(listener: Listener, *, to_user_code: bool) -> Iterator[None]:
    """In every thread, since a step may start its own."""
    _install_audit_hook()
    with _lock:
        _listeners[listener] = to_user_code
        _wrap(any(_listeners.values()))
    try:
        yield
    finally:
        with _lock:
            del _listeners[listener]
            _wrap(any(_listeners.values()))


@contextmanager
def unheard() -> Iterator[None]:
    """Keep what this thread reads in the block out of the running step's inputs.

    It is for files whose content is in the cache's key already, through `Task.content`.
    """
    was_busy, _thread.is_busy = getattr(_thread, "is_busy", False), True
    try:
        yield
    finally:
        _thread.is_busy = was_busy


def unwrap(namespace: dict[str, Any]) -> None:
    """Undo what `from os.path import join` took while it was wrapped."""
    originals = {id(wrapper): original for _, _, original, wrapper in _replacements()}
    namespace |= {
        name: originals[id(each)] for name, each in namespace.items() if id(each) in originals
    }


def _wrap(is_wanted: bool) -> None:
    for owner, name, original, wrapper in _replacements():
        old, new = (original, wrapper) if is_wanted else (wrapper, original)
        if getattr(owner, name) is old:  # unless someone else has replaced it
            setattr(owner, name, new)
            for able in _ABILITIES:
                if original in able:
                    (able.add if is_wanted else able.discard)(wrapper)


@cache
def _replacements() -> list[tuple[Any, str, Any, Any]]:
    places = [(access, *place) for access, each in _WRAPPED.items() for place in each]
    return [(o, name, getattr(o, name), _wrapper(access, o, name)) for access, o, name in places]


def _wrapper(access: Access, owner: Any, name: str) -> Any:
    original, position = getattr(owner, name), int(isinstance(owner, type))

    @wraps(original)
    def telling(*arguments: Any, **options: Any) -> Any:
        if access is Access.MENTION:
            _tell(access, result := original(*arguments, **options))
            return result
        if arguments[position:] and options.get("dir_fd") is None:
            _tell(access, arguments[position])
        return original(*arguments, **options)

    # A built-in function does not become a method in a class, and neither may its wrapper.
    return telling if isinstance(original, FunctionType) else staticmethod(telling)


@cache
def _install_audit_hook() -> None:
    def hear(event: str, arguments: tuple[Any, ...]) -> None:
        if _listeners and (access := _AUDITED.get(event)):
            if event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR):
                access = Access.WRITE
            name = arguments[event == "os.rename"]
            _tell(access, "." if name is None else name)

    sys.addaudithook(hear)


def _tell(access: Access, name: Any) -> None:
    if not _listeners or getattr(_thread, "is_busy", False):
        return
    _thread.is_busy = True
    try:
        if isinstance(name, str | bytes | os.PathLike):
            caller = _caller(sys._getframe(2))
            for listener in list(_listeners) if caller is not Caller.IMPORT else ():
                listener(access, os.fsdecode(name), caller)
    finally:
        _thread.is_busy = False


def _caller(frame: FrameType | None) -> Caller:
    is_direct = True
    while frame:
        module = str(frame.f_globals.get("__name__", "builtins"))
        package = module.partition(".")[0]
        if module.startswith(("importlib._bootstrap", "importlib.metadata", "_frozen_importlib")):
            return Caller.IMPORT
        if module != __name__ and sources.is_built_in(module):
            break
        if package not in sys.stdlib_module_names and module != __name__:
            if sources.is_editable(module):
                return Caller.USER if is_direct else Caller.LIBRARY
            is_direct = False
        frame = frame.f_back
    return Caller.OTHER
