"""How a study ends: with a run of its best trial, or with a blend of its trials."""

import time
from collections import Counter
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from xp.api.blend import blend_runs
from xp.api.references import load_outcome
from xp.config.recipe import Recipe
from xp.core import XpError, passwords
from xp.core.files import atomic
from xp.ensemble.blenders import OptimisedWeights, SteadyWeights
from xp.evaluation import plots
from xp.runner.execution import config_of, execute, run_as_member, summary
from xp.runner.publishing import RunResult
from xp.tasks.classes import Classes
from xp.tasks.target import Values
from xp.tracking import descriptions
from xp.tracking.tags import Tag
from xp.tuning import charts
from xp.tuning.selection import Selection, assess, assess_blend
from xp.tuning.study import Study
from xp.tuning.trial import Trial


def conclude(study: Study, out: Path | None, name: str | None) -> RunResult:
    if not (ranking := study.ranking()):
        raise XpError(f"No trial finished. The last one said: {study.trials[-1].error}")
    run, store, trials = study.run, study.store, len(study.trials)
    about = {"study_id": run.id, "trials": trials, "best_trial": ranking[0].number}
    about |= {"states": dict(Counter(each.state for each in study.trials))}
    about |= _keep_best_parameters(study, _recipe_of(study, ranking[0]))
    if study.evaluator.for_blend and len(ranking) > 1:
        result, selection = _blend(study, out, name)
        chosen, tags = f"a blend of {len(ranking)} of {trials} trials", {}
        note = f"This is {chosen}, scored on rows that its weights were not fitted to."
    else:
        selection = assess(study.trials, ranking[0], study.evaluator.truth, study.metric)
        recipe, bench = _recipe_of(study, ranking[0]), study.bench
        result, _ = execute(recipe, bench, store, out, name, bench.deadline)
        chosen = f"the best of {trials} trials"
        expected = f"Corrected for that, expect {selection.corrected_score:.5g}."
        note, tags = f"This score was selected as {chosen}. {expected}", {Tag.SELECTED: chosen}
    store.reopen(store.get(result.run_id)).log(
        numbers={"corrected_score": selection.corrected_score}, tags={**tags, Tag.STUDY: run.id}
    )
    figures = {key: value for key, value in asdict(selection).items() if isinstance(value, float)}
    run.log(numbers=figures | {"best_score": result.score}, tags={Tag.WINNER: result.run_id})
    extra = result.extra | about | asdict(selection)
    result = replace(result, notes=[*result.notes, note], extra=extra)
    store.describe(result.run_id, f"The winner of {run.link}. {note}")
    _describe(study, result)
    return result


def _recipe_of(study: Study, trial: Trial) -> Recipe:
    return study.space.recipe.with_settings(study.space.settings(trial.point))


def _keep_best_parameters(study: Study, recipe: Recipe) -> dict[str, Any]:
    """Write them to the study, with its charts, and to a config file."""
    best = {key: recipe.parameters()[recipe.resolve(key)[0]] for key in study.space.dimensions}
    config = config_of(recipe, f"xp run {recipe.name} --config FILE")
    pictures = {"history": charts.history(study), "importance": charts.importance(study)}
    drawn = {plots.file_name(name, each): each for name, each in pictures.items()}
    study.run.log_files({"best.yaml": config.encode()} | drawn)
    path = Path("configs", f"{study.run.file_name}.yaml").absolute()
    with atomic(path) as temporary:
        temporary.write_text(config, encoding="utf-8")
    return {"config": str(path), "best_parameters": passwords.masked(best)}


def _blend(study: Study, out: Path | None, name: str | None) -> tuple[RunResult, Selection]:
    """Every complete trial is a member, so that only the cross-fitted weights choose among them."""
    started, bench, store = time.perf_counter(), study.bench, study.store
    complete = [each for each in study.trials if each.state == "complete"]
    ids = [run_as_member(_recipe_of(study, each), bench, store) for each in complete]
    target = bench.task.target_
    is_plain = all(isinstance(e, Classes | Values) for e in getattr(target, "parts", [target]))
    blender = SteadyWeights() if is_plain else OptimisedWeights()
    with bench.context():
        result = blend_runs(store, list(map(store.get, ids)), blender, out, name, started)
    outcome = load_outcome(store, store.get(result.run_id))
    predictions = outcome.decided[outcome.truth.ids.get_indexer(study.evaluator.truth.ids)]
    return result, assess_blend(complete[0], predictions, study.evaluator.truth, study.metric)


def _describe(study: Study, winner: RunResult) -> None:
    run, facts = study.run, winner.extra
    scored = descriptions.score(winner.metric, winner.score, winner.standard_error)
    link = descriptions.run_link(run.experiment_id, winner.run_id, winner.name)
    trials = descriptions.children_link(run.experiment_id, run.id, f"{facts['trials']} trials")
    states = ", ".join(f"{count} {state}" for state, count in facts["states"].items())
    best = ([*map(descriptions.text, pair)] for pair in facts["best_parameters"].items())
    run.describe(
        f"{scored} for the winner, {link}. Expect {facts['corrected_score']:.5g} on new rows.",
        f"A study of {summary(study.space.recipe, study.bench)} {trials}: {states}.",
        descriptions.table(["parameter", "best value"], best),
    )
