"""`xp tune`."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from xp.api.arguments import Location, Rows
from xp.api.conclusions import conclude
from xp.api.result import Result
from xp.api.run import open_run, resolve, run as run_experiment
from xp.caching.digests import digest, platform_source
from xp.config.recipe import Recipe, Splitter
from xp.core import InputError, listed, progress
from xp.core.docstrings import sharing_parameters
from xp.core.experiment import Experiment
from xp.core.files import check_destination
from xp.io.frames import as_folder
from xp.runner.execution import log_recipe
from xp.runner.workbench import Workbench
from xp.tracking import provenance
from xp.tracking.records import like
from xp.tracking.runs import ActiveRun
from xp.tracking.store import Store, StoredRun
from xp.tracking.tags import Tag
from xp.tuning.space import Space
from xp.tuning.study import Study, changed_inputs

USUAL_TRIALS = 30


@sharing_parameters(run_experiment)
def tune(
    experiment: str | type[Experiment],
    data: Rows | None = None,
    *,
    train: Rows | None = None,
    test: Rows | None = None,
    trials: int | None = None,
    timeout: float | None = None,
    blend: bool = False,
    space: Mapping[str, Any] | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    folds: int | Location | Splitter | None = None,
    seed: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    out: Location | None = None,
    name: str | None = None,
) -> Result:
    """Add trials to an experiment's study, then run the best parameters in full.

    The result is the winner's run or the trials' blend, with the study's figures in `extra`.

    Parameters
    ----------
    trials : int, optional
        How many more to try. By default 30, or as many as `timeout` allows.
    timeout : float, optional
        Seconds after which no trial is started.
    blend : bool
        End with a blend of all the complete trials, which mostly beats the best one.
    space : dict, optional
        Dotted keys with a range or a list of choices, in place of the experiment's own.

    Examples
    --------
    >>> result = xp.tune("tabular-linear", trials=2, folds=2, space={"bends": [0, 6]})
    >>> result.extra["trials"]
    2
    """
    if (trials is not None and trials < 1) or (timeout is not None and not timeout > 0):
        raise InputError("--trials and --timeout must be above 0.")
    check_destination(out, config, data, train, test)
    recipe, file = resolve(experiment, preset, settings, config, folds=folds, seed=seed)
    searched = Space(recipe, space or file.space or recipe.space)
    folder = as_folder(data, train, test)
    with open_run(recipe, folder, jobs, cluster, out) as (bench, store, destination):
        run, note = _open_study(searched, bench, store)
        progress.say(note)
        with run:
            study = Study(searched, bench, store, run, blend)
            study.search(trials or (None if timeout else USUAL_TRIALS), timeout)
            result = conclude(study, destination, name)
    return Result.of(replace(result, notes=[note, *result.notes]))


def _open_study(space: Space, bench: Workbench, store: Store) -> tuple[ActiveRun, str]:
    """Under the lock, so that two commands that start together share one study."""
    recipe, identity = space.recipe, _identity(space, bench)
    with store.exclusive():
        earlier, note = _earlier_study(store, recipe.name, identity)
        if earlier:
            return store.resume(earlier), note
        run = store.start_run(recipe.name, "study")
        log_recipe(run, recipe, bench)
        run.log(tags=identity)
    return run, note


def _identity(space: Space, bench: Workbench) -> dict[str, str]:
    """Trials belong together only while all of this stays the same."""
    data, recipe = bench.data, space.recipe
    extras = [bench.test_fingerprint, data.resources, data.groups, data.times, data.weights]
    parts = {
        "data": digest(bench.fingerprint, extras),
        "folds": digest([split.assignment for split in bench.splits], recipe.run),
        "code or parameters": digest(platform_source(), provenance.version_tags(), _parts(recipe)),
        "metric": digest(bench.task.metric_),
        "space": digest(space.dimensions),
    }
    return {f"{Tag.STUDY}.{name}": value for name, value in parts.items()}


def _parts(recipe: Recipe) -> list[Any]:
    own = [recipe.task, recipe.features, recipe.switched_off, recipe.model, recipe.blender]
    return own + [_parts(member) for member in recipe.members.values()]


def _earlier_study(
    store: Store, name: str, identity: dict[str, str]
) -> tuple[StoredRun | None, str]:
    studies = store.search(Tag.KIND.equals("study"), like(Tag.EXPERIMENT.field, name))
    studies = [each for each in studies if each.tags.get(Tag.EXPERIMENT) == name]
    for study in studies:
        if identity.items() <= study.tags.items() and not changed_inputs(store, study):
            return study, f"Continuing the study {study.name}."
    if not studies:
        return None, "Starting a new study."
    latest, release = studies[0], f"{Tag.VERSION}.xp"
    changed = [key.rpartition(".")[2] for key in identity if latest.tags.get(key) != identity[key]]
    if latest.tags.get(release) != provenance.version_tags().get(release):
        changed = ["version of xp"]  # whose hashes of the rest cannot be compared
    what = f"the {' and the '.join(changed)}" if changed else listed(changed_inputs(store, latest))
    cause = f"{what} changed since {latest.name}"
    return None, f"Starting a new study: {cause}."
