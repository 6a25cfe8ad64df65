"""What two runs were made from, where that differs: their data and their code."""

import difflib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np

from xp.artifacts import snapshots, storage
from xp.artifacts.folders import PREDICTIONS
from xp.core import without_passwords
from xp.results.outcome import Outcome
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag

_BUILT_IN = "xp_experiments/"
_MOST_DIFF_LINES = 200
_PARTS = {"resources": "resources, such as other tables or word vectors,"}


@dataclass(frozen=True)
class Change:
    """`detail` has the two values of a parameter, or the changed lines of a file."""

    kind: Literal["parameter", "data", "code"]
    what: str
    detail: str = ""


def data_changes(
    store: Store, runs: list[StoredRun], before: Outcome, after: Outcome
) -> Iterator[Change]:
    if before.fingerprint != after.fingerprint:
        yield Change("data", "The training data differs in its rows, columns, cells or labels.")
    elif (before.test and before.test.fingerprint) != (after.test and after.test.fingerprint):
        yield Change("data", "The test rows differ.")
    if _are_split_differently(before, after):
        yield Change("data", "The rows are split into other folds.")
    given = [_under(f"{Tag.DATA}.", run.tags) for run in runs]
    for name in _changed(*given):
        yield Change("data", f"The data's {_PARTS.get(name, name)} differ.")
    read = [storage.read_inputs(store.download(run.id, PREDICTIONS)) for run in runs]
    for name in _changed(*read):
        kind, _, path = name.partition(":")
        yield Change("data", f"The {kind} {path}, which both runs read, differs.")


def code_changes(store: Store, runs: list[StoredRun]) -> Iterator[Change]:
    before, after = (_sources(store, run) for run in runs)
    for name in _changed(before, after):
        lines, edited = before[name].splitlines(), after[name].splitlines()
        diff = list(difflib.unified_diff(lines, edited, n=2, lineterm=""))[2:]
        counts = (sum(line.startswith(sign) for line in diff) for sign in "+-")
        said = "{} differs (lines: {} added, {} removed).".format(name, *counts)
        cut = ["..."] * (len(diff) > _MOST_DIFF_LINES)
        yield Change("code", said, without_passwords("\n".join(diff[:_MOST_DIFF_LINES] + cut)))
    for run, own, other in zip(runs, (before, after), (after, before), strict=True):
        for name in sorted(own.keys() - other.keys()) if other else ():
            if not name.startswith(_BUILT_IN):  # the parameters name the other experiment
                yield Change("code", f"Only {run.name} uses {name}.")
    old, new = (_under(f"{Tag.VERSION}.", run.tags) for run in runs)
    for name in _changed(old, new):
        yield Change("code", f"The version of {name} differs: {old[name]} and {new[name]}.")


def _changed(before: Mapping[str, object], after: Mapping[str, object]) -> list[str]:
    return sorted(name for name in before.keys() & after.keys() if before[name] != after[name])


def _under(prefix: str, tags: Mapping[str, str]) -> dict[str, str]:
    return {key.removeprefix(prefix): tags[key] for key in tags if key.startswith(prefix)}


def _are_split_differently(before: Outcome, after: Outcome) -> bool:
    """Judged on the rows that both score. An imported run may not know its folds."""
    places = after.truth.ids.astype(str).get_indexer(before.truth.ids.astype(str))
    ours, theirs = before.folds[places >= 0], after.folds[places[places >= 0]]
    counts = [len(np.unique(each)) for each in (ours, theirs)]
    return min(counts) > 1 and len(np.unique(np.c_[ours, theirs], axis=0)) > min(counts)


def _sources(store: Store, run: StoredRun) -> dict[str, str]:
    if not (folder := store.download_if_any(run.id, snapshots.SOURCE)):
        return {}  # a blend of runs or an import has none
    return {
        path.relative_to(folder).as_posix(): path.read_text("utf-8", "replace")
        for path in filter(Path.is_file, folder.rglob("*"))
    }
