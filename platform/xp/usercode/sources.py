"""Tells the user's code from installed libraries, and finds the files that it imports."""

import ast
import dis
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from xp.usercode import libraries

PLATFORM = Path(__file__).parents[1]
BUILT_IN = ("xp", "xp_experiments")  # the packages that come with xp
_LIBRARY_FOLDERS = {PLATFORM, *(Path(sysconfig.get_path(n)) for n in ("stdlib", "platstdlib"))}
_SITE_FOLDERS = ("site-packages", "dist-packages")
_MODULE_SUFFIXES = ("", ".py", ".so", ".pyd")


def is_built_in(module_name: str) -> bool:
    return module_name.partition(".")[0] in BUILT_IN


@lru_cache(maxsize=1 << 16)
def is_library_path(path: str) -> bool:
    """Whether a path belongs to Python, to xp, or to a package that was installed anywhere."""
    inner, folder = Path(path), Path(path).parent
    if inner in _LIBRARY_FOLDERS:
        return True
    if inner.name in _SITE_FOLDERS and not Path.cwd().is_relative_to(inner):
        return True
    if folder == inner:
        return False
    is_installed = inner.suffix in _MODULE_SUFFIXES and (
        inner.name.partition(".")[0] in libraries.provided_in(str(folder))
    )
    return is_installed or is_library_path(str(folder))


def file_of(module: ModuleType | None) -> Path | None:
    """The file of a module that the user may edit; None for a library's."""
    path = str(getattr(module, "__dict__", {}).get("__file__"))
    is_editable = path.endswith(".py") and not is_library_path(path)
    return Path(path) if is_editable and Path(path).is_absolute() else None


def is_editable(module_name: str | None) -> bool:
    """True also for a notebook's cells and for code that was unpickled without its module."""
    name = module_name or "builtins"
    if (module := sys.modules.get(name)) is None:  # native code may name a module that is none
        return name.partition(".")[0] not in sys.modules or is_editable(name.rpartition(".")[0])
    is_namespace = getattr(module, "__dict__", {}).get("__file__") is None and any(
        not is_library_path(folder)
        for folder in getattr(module, "__dict__", {}).get("__path__", ())
    )
    return name == "__main__" or is_namespace or file_of(module) is not None


def is_users(module_name: str | None) -> bool:
    return not is_built_in(module_name or "") and is_editable(module_name)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def names_in(function: FunctionType) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The globals that a function reads or sets, and the modules that it may import."""
    return _names_in(function.__code__, function.__globals__.get("__package__") or "")


@lru_cache(maxsize=4096)
def _names_in(code: CodeType, package: str) -> tuple[tuple[str, ...], tuple[str, ...]]:
    instructions = (step for each in nested_code(code) for step in dis.get_instructions(each))
    steps = [step for step in instructions if step.opname != "EXTENDED_ARG"]
    names, imports = [], []
    for position, step in enumerate(steps):
        if step.opname in ("LOAD_GLOBAL", "LOAD_NAME", "STORE_GLOBAL"):
            names.append(step.argval)
        elif step.opname == "IMPORT_NAME":
            level, members = steps[position - 2].argval, steps[position - 1].argval
            relative = "." * (level if isinstance(level, int) and package else 0)
            imports.append(name := importlib.util.resolve_name(relative + step.argval, package))
            imports += [f"{name}.{each}" for each in members] if type(members) is tuple else []
    return tuple(dict.fromkeys(names)), tuple(imports)


@lru_cache(maxsize=1024)
def imports_in(text: bytes, package: str) -> frozenset[str]:
    """Every module that a file may import, inside functions too."""
    names: set[str] = set()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            base = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    return frozenset(names)


def imports_of(files: dict[str, bytes]) -> frozenset[str]:
    return frozenset(name for text in files.values() for name in imports_in(text, ""))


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
    attributes = getattr(sys.modules.get(name), "__dict__", {})
    # Stored code is loaded from one place, and gives as its `__file__` the place of its run.
    if path := getattr(attributes.get("__loader__"), "stored_at", attributes.get("__file__")):
        return Path(path) if str(path).endswith(".py") and Path(path).is_file() else None
    top, *inner = name.split(".")
    try:
        spec = importlib.util.find_spec(top)
    except ValueError:  # a loaded module that no file is behind, such as a notebook
        return None
    if spec and not inner and spec.origin and spec.origin.endswith(".py"):
        return Path(getattr(spec.loader, "stored_at", spec.origin))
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
