"""`xp blend` and `xp import`: runs made from predictions rather than from data."""

import time
from collections.abc import Sequence
from pathlib import Path

from sklearn.base import clone

from xp.api.arguments import Location
from xp.api.references import find_run, load_outcome
from xp.api.result import Result
from xp.api.stored_blends import load_member
from xp.config.discovery import find_blender
from xp.core import InputError
from xp.core.files import check_destination
from xp.ensemble.blend import blend_outcomes
from xp.ensemble.blender import Blender
from xp.ensemble.imported import imported_outcome
from xp.runner.publishing import RunResult, publish
from xp.tracking import descriptions, provenance
from xp.tracking.runs import ActiveRun
from xp.tracking.store import Store, StoredRun, open_store
from xp.tracking.tags import Tag


def blend(
    *references: str,
    method: str | Blender | None = None,
    weights: Sequence[float] | None = None,
    out: Location | None = None,
    name: str | None = None,
) -> Result:
    """Blend runs or registered models into a new run.

    Parameters
    ----------
    *references : str
        Two or more of: a run's name or id, `MODEL/3` or `MODEL@champion`.
    method : str or Blender, optional
        A blender or its name: `optimised` (the default), `mean`, `weights`, `rank`, `greedy`,
        `steady`, `pooled`, `stacking` or `steady-stacking`.
    weights : list of float, optional
        One fixed weight for each member.
    out : path, optional
        Where to write the submission. By default `submissions/RUN.csv`.
    name : str, optional
        The new run's name.

    Examples
    --------
    >>> runs = [xp.run("tabular-linear", folds=2, settings={"bends": n}) for n in (0, 6)]
    >>> blended = xp.blend(runs[0].name, runs[1].name, method="mean")
    >>> [float(member["weight"]) for member in blended.extra["members"]]
    [0.5, 0.5]
    """
    started, destination = time.perf_counter(), check_destination(out)
    if len(references) < 2:
        raise InputError("Name at least two runs to blend.")
    method = method or ("optimised" if weights is None else "weights")
    blender = find_blender(method)() if isinstance(method, str) else clone(method)
    if weights is not None:
        if "weights" not in blender.get_params():
            raise InputError(f"The method {method} chooses its own weights. Leave --weights out.")
        blender.set_params(weights=list(weights))
    with open_store() as store:
        members = [find_run(store, reference) for reference in references]
        check_destination(out, *(member.tags.get(Tag.FOLDER) for member in members))
        return Result.of(blend_runs(store, members, blender, destination, name, started))


def blend_runs(
    store: Store,
    members: list[StoredRun],
    blender: Blender,
    out: Path | None,
    name: str | None,
    started: float,
) -> RunResult:
    outcome = blend_outcomes([load_member(store, member) for member in members], blender)
    if out and outcome.test is None:
        raise InputError(f"These runs have no test predictions to write to {out}.")
    with store.start_run("blend", "blend", name) as run:
        parameters = {f"blender.{key}": value for key, value in blender.get_params().items()}
        parameters["members"] = " ".join(member.name for member in members)
        run.log(
            parameters=parameters | {"blender": blender.registered_name or blender},
            tags={Tag.MEMBERS: " ".join(member.id for member in members)},
        )
        _inherit(run, members[0])
        if selected := [member.name for member in members if Tag.SELECTED in member.tags]:
            outcome.report.note(f"Tuning selected {', '.join(selected)} on these same rows.")
        how = descriptions.text(blender.registered_name or type(blender).__name__)
        return publish(
            outcome,
            store,
            run,
            out,
            started,
            is_sample=members[0].is_sample,
            about=f"A blend of {len(members)} runs by the method {how}.",
            members=[member.id for member in members],
        )


def import_run(
    name: str, *, like: str, out_of_fold: Location, test: Location | None = None
) -> Result:
    """Make a run of predictions that were made elsewhere, so that it can be compared and blended.

    Parameters
    ----------
    name : str
        The new run's name.
    like : str
        A run on the same data, which supplies the task and the labels.
    out_of_fold : path
        A file of ids and out-of-fold predictions, with a `fold` column for stacking.
    test : path, optional
        A file of ids and test predictions.
    """
    started = time.perf_counter()
    with open_store() as store:
        model = find_run(store, like)
        files = Path(out_of_fold), None if test is None else Path(test)
        outcome = imported_outcome(load_outcome(store, model), *files)
        with store.start_run("imported", "import", name) as run:
            run.log(parameters={"out_of_fold": out_of_fold, "test": test})
            _inherit(run, model)
            link = descriptions.run_link(run.experiment_id, model.id, model.name)
            about = f"Predictions from {descriptions.text(out_of_fold)}, on the data of {link}."
            result = publish(
                outcome, store, run, None, started, is_sample=model.is_sample, about=about
            )
    return Result.of(result)


def _inherit(run: ActiveRun, source: StoredRun) -> None:
    folder = source.tags.get(Tag.FOLDER, "")
    run.log(tags={Tag.FOLDER: folder} | provenance.git_tags() | provenance.version_tags())
    name = "sample" if source.is_sample else Path(folder).absolute().name
    run.log_dataset(name, source.tags[Tag.DATA])
