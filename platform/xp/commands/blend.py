"""`xp blend` and `xp import`: runs made from predictions rather than from data."""

import time
from collections.abc import Sequence
from pathlib import Path

from sklearn.base import clone

from xp.blending import blend as blending
from xp.blending.blender import Blender
from xp.blending.imported import imported_outcome
from xp.commands.references import find_run, load_outcome
from xp.commands.run import Location
from xp.errors import InputError
from xp.experiments.discovery import find_blender
from xp.files import check_destination
from xp.running import provenance
from xp.running.runner import RunResult, publish
from xp.tracking.runs import ActiveRun
from xp.tracking.store import StoredRun, open_store


def blend(
    *references: str,
    method: str | Blender | None = None,
    weights: Sequence[float] | None = None,
    out: Location | None = None,
    name: str | None = None,
) -> RunResult:
    """Blend runs or registered models into a new run, by default with optimised weights."""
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
        outcome = blending.blend([load_outcome(store, member) for member in members], blender)
        if destination and outcome.test is None:
            raise InputError(f"These runs have no test predictions to write to {out}.")
        with store.start_run("blend", "blend", name) as run:
            parameters = {f"blender.{key}": value for key, value in blender.get_params().items()}
            parameters["members"] = " ".join(member.name for member in members)
            run.log(
                parameters=parameters | {"blender": blender.registered_name or blender},
                tags={"xp.members": " ".join(member.id for member in members)},
            )
            _inherit(run, members[0])
            if selected := [member.name for member in members if "xp.selected" in member.tags]:
                outcome.report.note(f"Tuning selected {', '.join(selected)} on these same rows.")
            return publish(outcome, run, destination, started, is_sample=_is_sample(members[0]))


def import_run(
    name: str, *, like: str, out_of_fold: Location, test: Location | None = None
) -> RunResult:
    """Make a run of someone else's predictions. The run `like` supplies the task and labels."""
    started = time.perf_counter()
    with open_store() as store:
        model = find_run(store, like)
        files = Path(out_of_fold), None if test is None else Path(test)
        outcome = imported_outcome(load_outcome(store, model), *files)
        with store.start_run("imported", "import", name) as run:
            run.log(parameters={"out_of_fold": out_of_fold, "test": test})
            _inherit(run, model)
            return publish(outcome, run, None, started, is_sample=_is_sample(model))


def _inherit(run: ActiveRun, source: StoredRun) -> None:
    tags = {"xp.folder": source.tags["xp.folder"]}
    run.log(tags=tags | provenance.git_tags() | provenance.version_tags())


def _is_sample(run: StoredRun) -> bool:
    return run.tags["xp.sample"] == "true"
