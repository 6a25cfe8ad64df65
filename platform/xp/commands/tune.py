"""`xp tune`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from xp import progress
from xp.caching.digests import digest, platform_source
from xp.commands.run import Location, resolve
from xp.errors import InputError, XpError
from xp.experiments.config import config_text
from xp.experiments.experiment import Experiment
from xp.experiments.recipe import Recipe
from xp.files import atomic, check_destination
from xp.running import provenance
from xp.running.runner import RunResult, describe, execute
from xp.running.workbench import Workbench
from xp.running.workers import open_workers
from xp.tracking.store import Store, StoredRun, like, open_store
from xp.tuning import charts
from xp.tuning.selection import assess
from xp.tuning.space import Space
from xp.tuning.study import Study
from xp.tuning.trial import stored_trials

USUAL_TRIALS = 30


def tune(
    experiment: str | type[Experiment],
    data: Location | None = None,
    *,
    trials: int | None = None,
    timeout: float | None = None,
    space: Mapping[str, Any] | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    folds: int | Location | None = None,
    seed: int | None = None,
    jobs: int = 1,
    cluster: str | None = None,
    out: Location | None = None,
    name: str | None = None,
) -> RunResult:
    """Add trials to an experiment's study, then run the best parameters in full.

    Without `trials` it tries 30, or as many as `timeout` seconds allow. The result is the
    winner's run, with the study's figures in `extra`.
    """
    if (trials is not None and trials < 1) or (timeout is not None and not timeout > 0):
        raise InputError("--trials and --timeout must be above 0.")
    recipe, file = resolve(experiment, preset, settings, config, folds=folds, seed=seed)
    searched = Space(recipe, space or file.space or recipe.space)
    destination = check_destination(out, data)
    with open_workers(jobs, cluster, recipe.modules) as workers:
        bench = Workbench(recipe, None if data is None else Path(data), workers)
        with open_store() as store:
            identity = _identity(searched, bench)
            earlier, note = _earlier_study(store, recipe.name, identity)
            progress.say(note)
            with store.resume(earlier) if earlier else store.start_run(recipe.name, "study") as run:
                if not earlier:
                    describe(run, recipe, bench)
                    run.log(tags=identity)
                study = Study(searched, bench, run, stored_trials(store, run.id))
                study.search(trials or (None if timeout else USUAL_TRIALS), timeout)
                result = _run_winner(study, store, destination, name)
    return replace(result, notes=[note, *result.notes])


def _identity(space: Space, bench: Workbench) -> dict[str, str]:
    """Trials belong together only while all of this stays the same."""
    data, recipe = bench.data, space.recipe
    extras = [bench.test_fingerprint, dict(data.resources), data.groups, data.times, data.weights]
    parts = {
        "data": digest(bench.fingerprint, extras),
        "folds": digest([split.assignment for split in bench.splits], recipe.run),
        "code or parameters": digest(platform_source(), provenance.version_tags(), _parts(recipe)),
        "space": digest(space.dimensions),
    }
    return {f"xp.study.{name}": value for name, value in parts.items()}


def _parts(recipe: Recipe) -> list[Any]:
    own = [recipe.task, recipe.features, recipe.switched_off, recipe.model, recipe.blender]
    return own + [_parts(member) for member in recipe.members.values()]


def _earlier_study(
    store: Store, name: str, identity: dict[str, str]
) -> tuple[StoredRun | None, str]:
    studies = store.search("tags.`xp.kind` = 'study'", like("tags.`xp.experiment`", name))
    studies = [each for each in studies if each.tags["xp.experiment"] == name]
    for study in studies:
        if identity.items() <= study.tags.items():
            return study, f"Continuing the study {study.name}."
    if not studies:
        return None, "Starting a new study."
    changed = [
        key.rpartition(".")[2] for key in identity if studies[0].tags.get(key) != identity[key]
    ]
    return (
        None,
        f"Starting a new study: the {' and the '.join(changed)} changed since {studies[0].name}.",
    )


def _run_winner(study: Study, store: Store, out: Path | None, name: str | None) -> RunResult:
    if not study.ranking():
        raise XpError(f"No trial finished. The last one said: {study.trials[-1].error}")
    winner, space, run = study.ranking()[0], study.space, study.run
    selection = assess(study.trials, winner, study.evaluator.truth, study.metric)
    recipe = space.recipe.with_settings(space.settings(winner.point))
    best = {key: recipe.parameters()[recipe.resolve(key)[0]] for key in space.dimensions}
    config = config_text(
        f"xp run {recipe.name} --config FILE", recipe.preset, recipe.plain_parameters()
    )
    pictures = {"history": charts.history(study), "importance": charts.importance(study)}
    run.log_files(
        {"best.yaml": config.encode()} | {f"plots/{key}.png": png for key, png in pictures.items()}
    )
    path = Path("configs", f"{run.file_name}.yaml").absolute()
    with atomic(path) as temporary:
        temporary.write_text(config, encoding="utf-8")

    result, _ = execute(recipe, study.bench, store, out, name)
    selected = f"the best of {len(study.trials)} trials"
    corrected = {"corrected_score": selection.corrected_score}
    tags = {"xp.selected": selected, "xp.study": run.id}
    store.reopen(store.get(result.run_id)).log(numbers=corrected, tags=tags)
    figures = {key: value for key, value in asdict(selection).items() if isinstance(value, float)}
    run.log(numbers=figures | {"best_score": result.score}, tags={"xp.winner": result.run_id})
    note = (
        f"This score was selected as {selected}. "
        f"Corrected for that, expect {selection.corrected_score:.5g}."
    )
    about = {"study_id": run.id, "trials": len(study.trials), "best_trial": winner.number}
    about |= {"states": dict(Counter(each.state for each in study.trials)), "config": str(path)}
    extra = result.extra | about | {"best_parameters": best} | asdict(selection)
    return replace(result, notes=[*result.notes, note], extra=extra)
