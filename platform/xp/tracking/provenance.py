"""What it takes to repeat a run: the commit, the libraries and the user's source files."""

import platform
import subprocess
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path

from xp.tracking.tags import Tag

_ALWAYS = "xp mlflow numpy pandas scikit-learn scipy lightgbm torch optuna"


def git_tags() -> dict[str, str]:
    def git(*arguments: str) -> str:
        command = ["git", "--no-optional-locks", *arguments]
        return subprocess.run(command, capture_output=True, check=True, text=True).stdout.strip()

    with suppress(OSError, subprocess.CalledProcessError):
        commit, changes = git("rev-parse", "HEAD"), git("status", "--porcelain", "-uno")
        return {"mlflow.source.git.commit": commit, Tag.GIT_DIRTY: str(bool(changes)).lower()}
    return {}


def version_tags() -> dict[str, str]:
    versions = {name: installed()[name] for name in _ALWAYS.split() if name in installed()}
    versions["python"] = platform.python_version()
    return {f"{Tag.VERSION}.{name}": version for name, version in versions.items()}


def requirements() -> bytes:
    return "".join(f"{name}=={version}\n" for name, version in installed().items()).encode()


@cache
def installed() -> dict[str, str]:
    """Versions by package, read from folder names: parsing every METADATA file is far slower."""
    stems = (
        record.stem.partition("-")
        for folder in reversed(sys.path)
        for record in sorted(Path(folder).glob("*.dist-info"))
    )
    return dict(sorted((name.replace("_", "-").lower(), version) for name, _, version in stems))
