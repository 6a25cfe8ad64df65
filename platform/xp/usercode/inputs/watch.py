"""Gathers the inputs of a call from Python's hooks, the kernel and the loaders that it shares."""

import os
import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from xp.core import passwords
from xp.usercode import sources
from xp.usercode.inputs import folders, hooks, states
from xp.usercode.inputs.folders import exists, isdir, isfile
from xp.usercode.inputs.hooks import Access, Caller
from xp.usercode.inputs.inotify import OpenedFiles
from xp.usercode.inputs.memos import Memos
from xp.usercode.inputs.reach import Reachable, has_suffix, is_module_path, words_of

_MOST_MENTIONS = 10_000  # more are a column of paths, whose folders are watched by then
_DEEPEST = 100  # a text with more slashes is no path
_PLACEHOLDER = re.compile(r"[}*]|%\d*[sd]")
_DEVICES = ("/proc/", "/sys/", "/dev/")
_NEVER_DATA = (".pyc", ".so", ".pyd", ".nbi", ".nbc", ".step", "-wal", "-shm", "-journal")
# Other programs open these all the time, so they count only where the step names them.
_SELDOM_DATA = (".py", ".ipynb", ".log", ".out", ".md", ".partial", ".lock", "mlflow.db")
_innermost: ContextVar["Watch | None"] = ContextVar("xp_watch", default=None)


@contextmanager
def watching(call: Any, *, afresh: bool = False) -> Iterator["Watch"]:
    """Watch a block that runs `call`. `afresh` makes memoised loaders read again."""
    with ExitStack() as stack:
        with hooks.unheard():
            watch = Watch(Reachable(call))
            memos = Memos(watch.reach, afresh=afresh)
            watch.seen = memos.inherited
            if watch.reach.has_user_code or any(map(exists, watch.mentioned)):
                stack.callback(watch.ask_kernel().close)
        stack.enter_context(hooks.listening(watch.hear, to_user_code=watch.reach.has_user_code))
        stack.callback(_innermost.reset, _innermost.set(watch))
        yield watch
    with hooks.unheard():
        watch.seen = watch.gather()
        watch.inputs = watch.missing_mentions() | watch.seen
        memos.record(Reachable(call) if memos.unloaded else watch.reach, watch.seen)


def inputs_so_far() -> dict[str, str]:
    """Those of the block that is being watched, for a result that it stores on its way."""
    with hooks.unheard():
        return watch.gather() if (watch := _innermost.get()) else {}


class Watch:
    """After the block, `inputs` has the state of each input, and `seen` of the certain ones."""

    def __init__(self, reach: Reachable) -> None:
        self.reach, self.project = reach, Path.cwd()
        self.inputs: dict[str, str] = {}
        self.seen: dict[str, str] = {}
        self.variables: set[str] = set()
        texts = (text for text in reach.texts if not (is_module_path(text) or passwords.hide(text)))
        self.words = {word for text in texts for word in words_of(text)}
        self._paths: dict[Access, set[Path]] = defaultdict(set)
        self._first_seen: dict[Path, Any] = {}
        self._heard: set[tuple[Access, str, Caller, Path]] = set()
        self._kernel: OpenedFiles | None = None
        self.mentioned = {_absolute(word) for word in self.words if self._may_be_path(word)}

    def ask_kernel(self) -> OpenedFiles:
        self._kernel = OpenedFiles()
        for path in folders.tree(self.project) if self.reach.has_user_code else ():
            self._kernel.add(path)
        cells = [_absolute(cell) for cell in self.reach.cells if exists(cell) and has_suffix(cell)]
        for path in [*self.mentioned, *(cell.parent for cell in cells)]:
            self._mention(path)
        return self._kernel

    def hear(self, access: Access, name: str, caller: Caller) -> None:
        if access is Access.VARIABLE:
            if caller is Caller.USER and name not in self.variables:
                self.variables.add(name)
                if exists(value := os.environ.get(name, "")):
                    self._mention(_absolute(value))
            return
        is_relevant = caller is not Caller.OTHER or access in (Access.READ, Access.WRITE)
        is_surplus = access is Access.MENTION and len(self.mentioned) > _MOST_MENTIONS
        if is_relevant and not is_surplus and "\0" not in name:
            with suppress(FileNotFoundError):  # the working folder is gone
                if (event := (access, name, caller, Path.cwd())) not in self._heard:
                    self._heard.add(event)
                    self._note(access, _absolute(name), caller)

    def is_named(self, path: Path) -> bool:
        """Whether the code or a parameter spells out this file's name."""
        return any(word.endswith(path.name) for word in self.words)

    def gather(self) -> dict[str, str]:
        first_seen = self._first_seen.copy()  # other threads may still be adding
        edited = {path for path, first in first_seen.items() if states.signature(path) != first}
        written = self._paths[Access.WRITE] & edited
        read = (self._paths[Access.READ] | self._paths[Access.WRITE]) - written
        unsettled = {path for path in read & edited if isfile(path)}
        listed, looked = set(self._paths[Access.LIST]), self._paths[Access.LOOK] - written
        if self._kernel:
            native = self._opened_natively(self._kernel, edited) - written
            unsettled |= native & self._kernel.modified_after_reading
            # Native code that finds files by itself may find a new one next time.
            listed |= self._above({path for path in native - read if not self.is_named(path)})
            read |= native
        is_users = self.reach.has_user_code
        read = {path for path in read if path.suffix != ".py" or self.is_named(path)}
        read = {path for path in read if self._is_data(path) and (is_users or isfile(path))}
        keys = [states.key(states.FILE, path) for path in read]
        keys += [states.key(states.KIND, path) for path in looked - read if self._is_data(path)]
        keys += [states.key(states.LISTING, path) for path in listed if self._is_data(path)]
        keys += [states.key(states.VARIABLE, name) for name in self.variables.copy()]
        found = {key: states.state_of(key) for key in sorted(keys)}
        found |= {states.key(states.FILE, path): states.unsettled() for path in unsettled & read}
        return states.merged(self.seen, found)

    def missing_mentions(self) -> dict[str, str]:
        """Native code that looks for a file in vain leaves no trace, but the name does."""
        names = self.mentioned - self._paths[Access.WRITE] if self.reach.has_user_code else ()
        absent = (p for p in names if has_suffix(p.name) and self._is_data(p) and not exists(p))
        return {states.key(states.KIND, path): states.MISSING for path in absent}

    def _note(self, access: Access, path: Path, caller: Caller) -> None:
        if access is Access.MENTION or (access is Access.LOOK and caller is Caller.LIBRARY):
            self._mention(path)
        elif caller is not Caller.OTHER or not path.is_relative_to(self.project / "mlruns"):
            self._paths[access].add(path)
            self._first_seen.setdefault(path, states.signature(path))
            if access in (Access.LIST, Access.LOOK):
                self._mention(path)

    def _mention(self, path: Path) -> None:
        """Widen the kernel's watch to a path that native code may be about to open."""
        if not self._kernel or path in self._paths[Access.MENTION] or not self._is_data(path):
            return
        self._paths[Access.MENTION].add(path)
        self.mentioned.add(path)
        self._first_seen.setdefault(path, states.signature(path))
        if not exists(path) and not has_suffix(path.name):
            path = path.parent  # it may be the start of a name, as in f"/data/week_{number}.png"
        if exists(path) and path != Path(tempfile.gettempdir()):
            is_tree = isdir(path) and not self.project.is_relative_to(path)
            for each in folders.tree(path) if is_tree else [path]:
                self._kernel.add(each)

    def _opened_natively(self, kernel: OpenedFiles, edited: set[Path]) -> set[Path]:
        found = (kernel.opened - kernel.modified) | (kernel.read & (kernel.opened | self.mentioned))
        if not kernel.is_complete:
            found |= self._all_that_may_be_named() - edited
        printed_to = set()
        with suppress(OSError):  # a service may have closed them
            printed_to = {os.fstat(number)[1:3] for number in (1, 2)}
        return {
            path
            for path in found
            if isfile(path) and path.stat()[1:3] not in printed_to
            if not (path.name.startswith(".") or path.name.endswith(_SELDOM_DATA))
            or self.is_named(path)
        }

    def _all_that_may_be_named(self) -> set[Path]:
        """Without the kernel's word: what is mentioned, and whatever ends like a mentioned name."""
        mentioned = self.mentioned.copy()
        found = set(filter(isfile, mentioned))
        names = {Path(word).name for word in self.words if has_suffix(word)}
        names |= {Path(cell).suffix for cell in self.reach.cells if has_suffix(cell)}
        endings = tuple(_PLACEHOLDER.split(name)[-1] for name in names)
        roots = {
            path for path in mentioned if isdir(path) and not self.project.is_relative_to(path)
        }
        searched = {folder for path in found | self._paths[Access.READ] for folder in path.parents}
        for root in {self.project, *roots}:
            is_read_whole = root in roots and root not in searched
            found |= folders.files_below(root, ("",) if is_read_whole else endings)
        return found

    def _above(self, paths: set[Path]) -> set[Path]:
        """These files' folders and those above them, inside the project or a mentioned folder."""
        roots = {self.project, *self._paths[Access.MENTION]}
        above = {each for folder in {p.parent for p in paths} for each in (folder, *folder.parents)}
        inside = (folder for folder in above if not roots.isdisjoint((folder, *folder.parents)))
        return {folder for folder in inside if not self.project.is_relative_to(folder)}

    def _may_be_path(self, word: str) -> bool:
        if self.reach.has_user_code:
            return has_suffix(word) or Path(word).name != word or exists(word)
        return word in self.reach.texts and (has_suffix(word) or Path(word).name != word)

    def _is_data(self, path: Path) -> bool:
        name = str(path)
        if name.endswith(_NEVER_DATA) or path.is_relative_to(self.project / ".xp" / "cache"):
            return False
        if name.startswith(_DEVICES) and not name.startswith("/dev/shm/"):
            return False
        return len(path.parts) <= _DEEPEST and not sources.is_library_path(name)


def _absolute(name: str) -> Path:
    return Path(os.path.abspath(os.path.expanduser(name)))  # noqa: PTH100, PTH111 - keeps links
