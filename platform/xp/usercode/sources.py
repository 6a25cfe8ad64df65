"""Tells the user's code from installed libraries, and finds the files that it imports."""

import ast
import importlib.util
import site
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

PLATFORM = Path(__file__).parents[1]
BUILT_IN = ("xp", "xp_experiments")  # the packages that come with xp
_LIBRARY_FOLDERS = tuple(
    {sysconfig.get_path("stdlib"), sysconfig.get_path("platstdlib"), site.getusersitepackages()}
    | {*site.getsitepackages(), str(PLATFORM) + "/"}
)


def is_built_in(module_name: str) -> bool:
    return module_name.partition(".")[0] in BUILT_IN


def is_library_path(path: str) -> bool:
    return path.startswith(_LIBRARY_FOLDERS) or "-packages" in path


def file_of(module: ModuleType | None) -> Path | None:
    """The file of a module that the user may edit; None for a library's."""
    path = str(getattr(module, "__dict__", {}).get("__file__"))
    is_editable = path.endswith(".py") and not is_library_path(path)
    return Path(path) if is_editable and Path(path).is_absolute() else None


def is_editable(module_name: str | None) -> bool:
    """True also for a notebook's cells and for code that was unpickled without its module."""
    module = sys.modules.get(module_name or "builtins")
    return module_name == "__main__" or module is None or file_of(module) is not None


def imports_in(text: bytes, package: str) -> set[str]:
    """Every module that a file may import, inside functions too."""
    names: set[str] = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return names


def editable_files(modules: Iterable[str]) -> dict[str, Path]:
    """The user's files behind these modules and all that they import, by module name."""
    found: dict[str, Path] = {}
    waiting, seen = list(modules), set()
    while waiting:
        if (name := waiting.pop()) in seen or not name:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0])
        if (path := locate(name)) and not is_library_path(str(path)):
            found[name] = path
            package = name if path.name == "__init__.py" else name.rpartition(".")[0]
            try:
                waiting += imports_in(path.read_bytes(), package)
            except (SyntaxError, ImportError):  # reported when it is really imported
                continue
    return dict(sorted(found.items()))


def locate(name: str) -> Path | None:
    """The source file of a module, found without importing it or its package."""
    if path := getattr(sys.modules.get(name), "__dict__", {}).get("__file__"):
        return Path(path) if str(path).endswith(".py") and Path(path).is_file() else None
    top, *inner = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # a loaded module that no file is behind, such as a notebook
        return None
    if spec and not inner and spec.origin and spec.origin.endswith(".py"):
        return Path(spec.origin)
    for folder in (spec and inner and spec.submodule_search_locations) or []:
        stem = Path(folder, *inner)
        for candidate in (stem / "__init__.py", stem.with_suffix(".py")):
            if candidate.is_file():
                return candidate
    return None


def user_files(modules: Iterable[str], *, built_in: bool) -> dict[str, bytes]:
    """The text of `editable_files`, by the path that makes each importable under its name."""
    files = {}
    for name, path in editable_files(modules).items():
        if built_in or not is_built_in(name):
            ending = "/__init__.py" if path.stem == "__init__" else ".py"
            files[name.replace(".", "/") + ending] = path.read_bytes()
    return files
