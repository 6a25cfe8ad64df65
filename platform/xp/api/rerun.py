"""`xp rerun`."""

import importlib
import tempfile
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from xp.api.arguments import Location
from xp.api.references import find_run, load_outcome
from xp.api.run import open_run, resolve, run as run_experiment
from xp.artifacts import snapshots, storage
from xp.artifacts.folders import PREDICTIONS
from xp.caching.cache import Cache
from xp.config.discovery import ModuleScan, experiment_names
from xp.config.recipe import Recipe
from xp.core import InputError, listed
from xp.core.docstrings import sharing_parameters
from xp.core.experiment import BLENDERS, EXPERIMENTS
from xp.core.seeding import torch_seeded
from xp.evaluation.metrics import METRICS
from xp.results.outcome import Outcome
from xp.runner.execution import execute
from xp.runner.publishing import RunResult
from xp.tracking import provenance
from xp.tracking.store import Store, StoredRun, open_store
from xp.tracking.tags import Tag
from xp.usercode import project, sources
from xp.usercode.inputs import states
from xp.usercode.stored_code import StoredCode, module_of

_ROUNDING = 1e-9


@sharing_parameters(run_experiment)
def rerun(
    reference: str,
    data: Location | None = None,
    *,
    jobs: int | None = None,
    cluster: str | None = None,
    out: Location | None = None,
    name: str | None = None,
) -> RunResult:
    """Repeat a run with the code and parameters that it stored, and compare the predictions.

    Every fold is fitted again, by the installed xp and libraries, on the data and files as they
    are now. The result is a new run, with `same`, `largest_difference` and `changed` in `extra`.

    Parameters
    ----------
    reference : str
        A run's name or id, `MODEL/3` or `MODEL@champion`.
    data : path, optional
        The folder of data, if it is no longer where it was.

    Examples
    --------
    >>> first = xp.run("tabular-linear", folds=2)
    >>> xp.rerun(first.name).extra["same"]
    True
    """
    with open_store() as store:
        run = find_run(store, reference)
        if store.download_if_any(run.id, "config.yaml") is None:
            advice = f" Repeat its members: {listed(run.members)}." if run.members else ""
            raise InputError(f"{run.name} was blended or imported, and trained nothing.{advice}")
        if data is None and not run.is_sample:
            data = run.tags[Tag.FOLDER]
            if not Path(data).exists():
                raise InputError(f"{run.name} read {data}, which is not here. Give it with --data.")
        before = load_outcome(store, run)
        with (
            _stored_recipe(store, run, before) as recipe,
            open_run(recipe, data, jobs, cluster, out) as (bench, writing, destination),
            tempfile.TemporaryDirectory(prefix="xp-", ignore_cleanup_errors=True) as empty,
        ):
            bench.cache = Cache(Path(empty))  # results from the cache would prove nothing
            result, after = execute(recipe, bench, writing, destination, name, bench.deadline)
        difference, changed = (
            _largest_difference(before, after),
            _changes(store, run, before, after),
        )
        same = bool(difference <= _ROUNDING)
        note = _verdict(run, before, same, difference, changed)
        store.reopen(store.get(result.run_id)).log(
            tags={Tag.NOTES: "\n".join([*result.notes, note])}
        )
    about = {"rerun_of": run.id, "score_before": before.score, "same": same}
    about |= {"largest_difference": difference, "changed": changed}
    return replace(result, notes=[*result.notes, note], extra=result.extra | about)


@contextmanager
def _stored_recipe(store: Store, run: StoredRun, before: Outcome) -> Iterator[Recipe]:
    """Within the block, the stored files and metric stand in for the project's."""
    source, snapshot = (
        store.download_if_any(run.id, each) for each in (snapshots.SOURCE, snapshots.RECIPE)
    )
    paths = {p.relative_to(source).as_posix(): p for p in source.rglob("*.py")} if source else {}
    paths = {name: p for name, p in paths.items() if not sources.is_built_in(module_of(name))}
    origins = {module_of(name): str(_in_project(name)) for name in paths}
    if snapshot:  # unless the project has moved since
        origins |= {
            m: p for m, p in snapshots.read_origins(snapshot).items() if Path(p).parent.exists()
        }
    code = StoredCode({name: path.read_bytes() for name, path in paths.items()}, origins)
    project.refresh()
    project.unload()
    with code.in_place(), _own_registrations():
        METRICS[before.task.metric_.name] = before.task.metric_
        recipe = snapshots.read_recipe(snapshot) if snapshot else None
        if recipe is None:
            scans = [ModuleScan(module_of(name), path).scan() for name, path in paths.items()]
            recipe = _from_source(run, scans, store.download(run.id, "config.yaml"))
        yield replace(recipe, modules=(recipe.modules | code.names) - {"__main__"})


def _from_source(run: StoredRun, scans: list[ModuleScan], config: Path) -> Recipe:
    """For a run of the first release or of another Python. A script would start runs itself."""
    experiment = run.tags[Tag.EXPERIMENT]
    with torch_seeded():
        for scan in scans:
            if scan.module != "__main__" and (scan.experiments or scan.blenders):
                importlib.import_module(scan.module)
    with tempfile.TemporaryDirectory(prefix="xp-") as empty, chdir(empty):  # of today's files
        is_stored = any(experiment in s.experiments for s in scans if s.module != "__main__")
        if not (is_stored or experiment in experiment_names()):
            python = run.tags.get(f"{Tag.VERSION}.python")
            raise InputError(
                f"{run.name} stored no file that registers {experiment!r}. The classes of a "
                f"notebook or a script are stored since xp 0.2, for the same Python ({python})."
            )
        return resolve(experiment, None, None, config)[0]


@contextmanager
def _own_registrations() -> Iterator[None]:
    """What the stored files register lasts only for the block."""
    tables: list[dict[str, Any]] = [EXPERIMENTS, BLENDERS, METRICS]
    saved = [dict(table) for table in tables]
    for table in tables[:2]:
        for name in [name for name, cls in table.items() if sources.is_users(cls.__module__)]:
            del table[name]
    try:
        yield
    finally:
        for table, before in zip(tables, saved, strict=True):
            kept = {
                name: each
                for name, each in table.items()
                if not sources.is_users(getattr(each, "formula", each).__module__)
            }
            table.clear()
            table.update(kept | before)


def _in_project(file_name: str) -> Path:
    places = [Path.cwd() / project.FOLDER / file_name, Path.cwd() / file_name]
    return next((place for place in reversed(places) if place.exists()), places[0])


def _largest_difference(before: Outcome, after: Outcome) -> float:
    """Infinite where the rows or the columns differ."""
    pairs = [((each.truth.ids, each.out_of_fold) for each in (before, after))]
    if before.test and after.test:
        pairs.append((test.layout.index, test.values) for test in (before.test, after.test))
    largest = 0.0
    for (old_ids, old), (new_ids, new) in pairs:
        if not old_ids.equals(new_ids):
            places = new_ids.astype(str).get_indexer_for(old_ids.astype(str))
            new = new[places] if len(places) == len(new) and places.min() >= 0 else new[:0]
        if old.shape != new.shape or (np.isnan(old) != np.isnan(new)).any():
            return np.inf
        largest = max(
            largest, float(np.abs(old - new).max(initial=0, where=~np.isnan(old) & (old != new)))
        )
    return largest


def _changes(store: Store, run: StoredRun, before: Outcome, after: Outcome) -> list[str]:
    """What is not as it was in the run: the data, the files that it read, and the libraries."""
    tests = [each.test and each.test.fingerprint for each in (before, after)]
    changed = ["the training data"] if before.fingerprint != after.fingerprint else []
    changed += ["the test rows"] if tests[0] != tests[1] else []
    changed += states.changed(storage.read_inputs(store.download(run.id, PREDICTIONS)))
    stored = store.download_if_any(run.id, "requirements.txt")
    lines = stored.read_text(encoding="utf-8").split() if stored else []
    versions = dict(line.partition("==")[::2] for line in lines)
    now = provenance.installed()
    moved = sorted((n for n in versions if now.get(n, versions[n]) != versions[n]), key="xp".__ne__)
    return changed + [f"{name} ({versions[name]} to {now[name]})" for name in moved]


def _verdict(
    run: StoredRun, before: Outcome, same: bool, largest: float, changed: list[str]
) -> str:
    if same:
        return f"The predictions are the same as those of {run.name}."
    size = f"by up to {largest:.3g}" if np.isfinite(largest) else "in their rows or columns"
    cause = (
        f"Changed since: {', '.join(changed[:8])}{' and more' if changed[8:] else ''}."
        if changed
        else "Nothing that xp recorded has changed: a step may be unseeded, or fetch something."
    )
    scored = f"{run.name}, which scored {before.score:.6g}"
    return f"The predictions differ {size} from those of {scored}. {cause}"
