"""A run's unfitted recipe with the user's code inside, as a notebook's classes have no file."""

import json
import platform
import shutil
from pathlib import Path
from typing import Any

from xp.artifacts import pickles
from xp.core import passwords
from xp.core.files import write_all
from xp.usercode import stored_code

RECIPE, SOURCE = "recipe", "source"

_ABOUT = "about.json"


def write(recipe: Any, files: dict[str, bytes], artifacts: Path) -> None:
    """Write `source/` and `recipe/`. `files` are those of the experiment's modules."""
    files = stored_code.with_late_imports(recipe, files)
    write_all(artifacts / SOURCE, files)
    try:
        pickles.save(recipe, folder := artifacts / RECIPE)
    except Exception:  # a global that cannot be pickled, which a task may well use
        shutil.rmtree(folder)
    about = {
        "python": platform.python_version_tuple()[:2],
        "origins": stored_code.origins_of(files),
    }
    write_all(folder, {_ABOUT: json.dumps(about, indent=2).encode()})


def read_origins(folder: Path) -> dict[str, str]:
    return dict(json.loads((folder / _ABOUT).read_bytes())["origins"])


def read_recipe(folder: Path) -> Any:
    """None where there is none that this Python can run."""
    made_with = tuple(json.loads((folder / _ABOUT).read_bytes())["python"])
    is_foreign = made_with != platform.python_version_tuple()[:2] and pickles.holds_code(folder)
    if is_foreign or not (folder / pickles.OBJECTS).exists():
        return None
    with passwords.asking(always=True):
        return pickles.load(folder)
