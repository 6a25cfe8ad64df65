"""Imports the files of the working folder, and again when they or what they read change."""

import importlib
import sys
from collections.abc import Collection
from importlib import machinery
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from xp.core.experiment import BLENDERS, EXPERIMENTS
from xp.core.seeding import torch_seeded
from xp.usercode import sources
from xp.usercode.inputs import hooks, memos
from xp.usercode.inputs.watch import watching

FOLDER = "experiments"

_import_roots: list[str] = []
_added_roots: list[str] = []
_loaded: dict[str, tuple[Path, bytes]] = {}


def modules(installed_packages: Collection[str]) -> dict[str, Path]:
    """The files under `./experiments/` by module name."""
    folder, found = Path.cwd() / FOLDER, {}
    for path in sorted(folder.rglob("*.py")):
        parts = path.relative_to(folder).with_suffix("").parts
        parts = parts[:-1] if parts[-1] == "__init__" else parts
        if parts and parts[0] not in installed_packages and "." not in "".join(parts):
            is_nested = (folder / "__init__.py").exists() or _is_taken(parts[0], folder)
            found[".".join((FOLDER, *parts) if is_nested else parts)] = path
    return found


def refresh() -> None:
    """Make the working folder importable, and unload its modules if they are out of date."""
    folder = Path.cwd() / FOLDER
    roots = [str(folder), str(folder.parent)] if folder.is_dir() else []
    has_moved = roots != _import_roots
    if has_moved:
        # Last on the path, so that no file of the user's hides a library.
        sys.path[:] = [entry for entry in sys.path if entry not in _added_roots]
        _import_roots[:], _added_roots[:] = roots, [root for root in roots if root not in sys.path]
        sys.path += _added_roots
        for root in roots:
            sys.path_importer_cache.pop(root, None)
    is_edited = any(not p.exists() or p.read_bytes() != text for p, text in _loaded.values())
    if memos.is_reload_due(_loaded) or has_moved or is_edited:
        unload()
    importlib.invalidate_caches()


def unload() -> None:
    forget({*_loaded, FOLDER})


def is_unloaded(function: Any) -> bool:
    """Whether a function comes from an earlier version of one of the project's files."""
    own = getattr(function, "__globals__", {})
    present = getattr(sys.modules.get(own.get("__name__", "")), "__dict__", None)
    return isinstance(own.get("__loader__"), _FreshLoader) and own is not present


def forget(names: Collection[str]) -> None:
    for table in (EXPERIMENTS, BLENDERS):
        for name in [name for name, cls in table.items() if cls.__module__ in names]:
            del table[name]
    for name in names:
        sys.modules.pop(name, None)
        _loaded.pop(name, None)


class _FreshLoader(machinery.SourceFileLoader):
    """Skips Python's bytecode cache, which misses a same-size edit within the same second."""

    def get_code(self, fullname: str) -> CodeType:
        text = Path(self.path).read_bytes()
        if not sources.is_built_in(fullname):
            _loaded[fullname] = Path(self.path), text
        return compile(text, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        code = None if sources.is_built_in(self.name) else self.get_code(self.name)
        # A torch module that the file builds gets the same weights each time.
        with torch_seeded(), watching(code) as watch:
            super().exec_module(module)
        hooks.unwrap(vars(module))
        memos.record_import(self.name, watch.seen)


def _project_finder(folder: str) -> Any:
    is_ours = any(Path(folder).is_relative_to(root) for root in _import_roots)
    if not (is_ours and Path(folder).is_dir()) or sources.is_library_path(f"{folder}/"):
        raise ImportError("not a folder of the project")
    extensions = machinery.ExtensionFileLoader, machinery.EXTENSION_SUFFIXES
    return machinery.FileFinder(folder, extensions, (_FreshLoader, [".py"]))


def _is_taken(name: str, folder: Path) -> bool:
    """Whether a library has this name: `experiments/random.py` must still load."""
    elsewhere = [entry for entry in sys.path if entry != str(folder)]
    library = machinery.PathFinder.find_spec(name, elsewhere)
    return name in sys.stdlib_module_names or bool(library and library.origin)


sys.path_hooks.insert(0, _project_finder)
