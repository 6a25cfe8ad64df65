"""pyproject.toml and requirements.lock name all that xp needs, on every system."""

import ast
import sys
import tomllib
from importlib import metadata

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from support import ROOT

SYSTEMS = [
    {"sys_platform": "linux", "platform_system": "Linux", "os_name": "posix"},
    {"sys_platform": "darwin", "platform_system": "Darwin", "os_name": "posix"},
    {"sys_platform": "win32", "platform_system": "Windows", "os_name": "nt"},
]


def names(lines, system=None):
    parsed = (Requirement(line) for line in lines if not line.startswith("#"))
    applies = (r for r in parsed if not (system and r.marker) or r.marker.evaluate(system))
    return {canonicalize_name(each.name) for each in applies}


def test_every_library_that_is_imported_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [line for each in project["optional-dependencies"].values() for line in each]
    declared = names([*project["dependencies"], *extras, "distributed"])  # dask[distributed]
    paths = [*ROOT.glob("platform/**/*.py"), *ROOT.glob("experiments/**/*.py")]
    nodes = [node for path in paths for node in ast.walk(ast.parse(path.read_bytes()))]
    imported = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    imported += [each.name for node in nodes if isinstance(node, ast.Import) for each in node.names]
    modules = {name.partition(".")[0] for name in imported}
    providers = metadata.packages_distributions()
    undeclared = {
        module
        for module in modules - sys.stdlib_module_names - {"xp", "xp_experiments"}
        if not names(providers.get(module, [module])) & declared
    }
    assert not undeclared


@pytest.mark.parametrize("system", SYSTEMS, ids=lambda system: system["sys_platform"])
def test_the_lock_has_what_its_packages_need_on(system):
    lines = (ROOT / "requirements.lock").read_text("utf-8").splitlines()
    locked, system = names(lines, system), system | {"extra": "", "python_version": "3.11"}
    pins = {(canonicalize_name(r.name), str(r.specifier)) for r in map(Requirement, lines[2:])}
    needed = set()
    for each in metadata.distributions():
        if (name := canonicalize_name(each.name), f"=={each.version}") in pins and name != "torch":
            needed |= names(each.requires or [], system) if name in locked else set()
    assert needed - locked <= {"opencv-python"}  # see the top of the lock
