"""Finds the files that a model reads as it predicts, so that they can be stored with it."""

import os
from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path, PurePath

import pandas as pd

from xp.usercode.inputs import states
from xp.usercode.inputs.folders import isdir, isfile
from xp.usercode.inputs.reach import is_module_path, words_of
from xp.usercode.inputs.watch import Watch
from xp.usercode.stored_files import FilePlan, Mirror

_ROWS_PER_FILE = 10  # a run that reads a file for fewer rows than this has files as its data
_MOST_ROW_FILES = 1000


@dataclass
class Luggage:
    plan: FilePlan
    spellings: dict[str, str] = field(default_factory=dict)  # the absolute path within each text
    of_rows: dict[str, str] = field(default_factory=dict)  # the example's own files, as inputs
    left_behind: dict[str, str] = field(default_factory=dict)  # inputs that cannot be redirected

    @property
    def is_empty(self) -> bool:
        return not (self.plan.files or self.plan.listed or self.plan.missing)


def pack(watch: Watch, example: pd.DataFrame, run_inputs: Mapping[str, str], rows: int) -> Luggage:
    """From a watch on predicting the example, and the inputs of a run on so many rows."""
    luggage = Luggage(plan := FilePlan(str(watch.project)))
    found = set(states.paths(watch.seen, states.FILE, states.KIND))
    listed = set(states.paths(watch.seen, states.LISTING))
    of_rows = _named_by_cells(found | listed, example)
    of_run = set(states.paths(run_inputs, states.FILE, states.KIND))
    for seen, others in _families(watch, found - of_rows, of_run):
        if len(others) > max(len(seen), rows / _ROWS_PER_FILE) or len(seen | others) > rows / 2:
            of_rows |= seen
        else:  # other rows read others from the same folder
            found |= {path for path in others if path.parent in {each.parent for each in seen}}
    keys = (states.key(states.FILE, path) for path in sorted(of_rows)[:_MOST_ROW_FILES])
    luggage.of_rows = {key: states.state_of(key) for key in keys}
    found -= of_rows
    listed -= {folder for path in of_rows for folder in (path, *path.parents)}
    values = {name: os.environ.get(name, "") for name in watch.variables}
    words = ((text, word) for text in watch.reach.texts for word in words_of(text))
    starts = {text: word for text, word in words if Path(word).is_absolute() and Path(word).name}
    modules = {text for text in watch.reach.texts if is_module_path(text)}
    for path in sorted({*found, *listed}):
        if any(path.is_relative_to(mirror.root) for mirror in Mirror.in_use):
            continue  # a member of the blend carries it
        texts = {text: word for text, word in starts.items() if str(path).startswith(word)}
        variables = {name: value for name, value in values.items() if _leads_to(value, path)}
        if texts or variables or path.is_relative_to(watch.project) or _is_relative(watch, path):
            _add(plan, path, path in listed)
            luggage.spellings |= texts | {text: text for text in modules}
            plan.variables |= {
                name: str(Path(value).absolute()) for name, value in variables.items()
            }
        elif watch.is_named(path) and isfile(path):
            key = states.key(states.FILE, path)
            luggage.left_behind[key] = states.state_of(key)
    # As a link, `Path(__file__).resolve()` would lead outside.
    plan.missing += sorted(modules & luggage.spellings.keys())
    starts_of = (Path(word) for word in luggage.spellings.values())
    plan.folders += sorted({str(p if isdir(p) else p.parent) for p in starts_of})
    return luggage


def _named_by_cells(paths: Set[Path], example: pd.DataFrame) -> set[Path]:
    """The files and folders that the rows point at, and what lies in those folders."""
    cells = example.to_numpy().flat if paths else ()
    texts = {str(cell) for cell in cells if isinstance(cell, str | PurePath)}
    named = {Path(text).absolute() for text in texts if Path(text).name != text}
    named -= {Path.cwd(), *Path.cwd().parents}
    return {path for path in paths if not named.isdisjoint((path, *path.parents))}


def _families(
    watch: Watch, of_example: Set[Path], of_run: Set[Path]
) -> list[tuple[set[Path], set[Path]]]:
    """Files whose names are computed, by suffix: the example's, and those of other rows only."""
    families: dict[str, set[Path]] = defaultdict(set)
    for path in of_example | of_run:
        if not watch.is_named(path):
            families[path.suffix].add(path)
    return [(family & of_example, family - of_example) for family in families.values()]


def _add(plan: FilePlan, path: Path, is_listed: bool) -> None:
    if is_listed and isdir(path):
        plan.listed[str(path)] = sorted(each.name for each in path.iterdir())
    elif isdir(path):
        plan.folders.append(str(path))
    elif isfile(path):
        log = Path(f"{path}{states.SQLITE_LOG}")
        plan.files += [str(each) for each in (path, log) if isfile(each)]
        plan.missing += [str(log), f"{path}-shm", f"{path}-journal"]
    else:
        plan.missing.append(str(path))


def _leads_to(value: str, path: Path) -> bool:
    """Whether a variable holds this path, or a folder of it that libraries have no use for."""
    start = Path(value).absolute()
    is_general = start == Path.home() or Path.cwd().is_relative_to(start)
    return path.is_relative_to(start) and not is_general


def _is_relative(watch: Watch, path: Path) -> bool:
    """Whether the code may reach a path outside the project by a relative one."""
    starts = [(watch.project / word).resolve() for word in watch.words if word.startswith("..")]
    return any(str(path).startswith(str(start)) for start in starts)
