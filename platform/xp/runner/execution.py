"""Runs a recipe as a tracked run."""

import math
import shlex
import time
from pathlib import Path

from xp.config.files import config_text
from xp.config.recipe import Recipe
from xp.core import Report, progress
from xp.core.memory import release_freed
from xp.ensemble.blend import blend_outcomes
from xp.results.outcome import Outcome
from xp.runner import budget
from xp.runner.publishing import RunResult, publish
from xp.runner.training import train
from xp.runner.validation import FinishedFold
from xp.runner.workbench import Workbench
from xp.tasks.task import Task
from xp.tracking import provenance
from xp.tracking.runs import ActiveRun
from xp.tracking.store import Store
from xp.tracking.tags import Tag
from xp.usercode import sources


def execute(
    recipe: Recipe, bench: Workbench, store: Store, out: Path | None, name: str | None, end: float
) -> tuple[RunResult, Outcome]:
    """Members of a blend run first, each as a run of its own. `end` is the deadline."""
    started = time.perf_counter()
    turns = budget.in_turn(budget.suited_members(recipe, bench), bench, end)
    members = [execute(member, bench, store, None, None, deadline) for member, deadline in turns]
    with store.start_run(recipe.name, "run", name) as run:
        log_recipe(run, recipe, bench)
        release_freed()
        if members:
            outcome = blend_outcomes([outcome for _, outcome in members], recipe.blender)
            for result, _ in members:
                outcome.report.absorb(Report(notes=result.notes, computed=result.computed))
            run.log(tags={Tag.MEMBERS: " ".join(result.run_id for result, _ in members)})
        else:
            outcome = train(recipe, bench, end, lambda fold: _log_fold(run, fold, bench.task))
        outcome.report.absorb(bench.report)
        release_freed()
        return publish(outcome, run, out, started, is_sample=bench.is_sample), outcome


def log_recipe(run: ActiveRun, recipe: Recipe, bench: Workbench) -> None:
    """Log what repeats the run before any work, so that a failed run has it too."""
    data = [] if bench.is_sample else ["--data", str(bench.folder)]
    command = shlex.join(["xp", "run", recipe.name, *data, "--config", "config.yaml"])
    tags = {Tag.FOLDER: str(bench.folder)} | provenance.git_tags() | provenance.version_tags()
    run.log(parameters=recipe.parameters() | {"preset": recipe.preset}, tags=tags)
    dataset = "sample" if bench.is_sample else bench.folder.absolute().name
    run.log_dataset(dataset, bench.fingerprint)
    code = sources.user_files(recipe.modules, built_in=True)
    run.log_files(
        {f"source/{path}": text for path, text in code.items()}
        | {"config.yaml": config_text(command, recipe.preset, recipe.plain_parameters()).encode()}
        | {"requirements.txt": provenance.requirements()}
    )


def _log_fold(run: ActiveRun, fold: FinishedFold, task: Task) -> None:
    report, seconds = fold.step.report, fold.step.value.seconds
    scores = {} if math.isnan(fold.score) else {"score": fold.score}
    with run.create_child(fold.name, "fold") as child:
        child.log(numbers=scores | {"seconds": seconds} | report.numbers, curves=report.curves)
        child.log_files(report.files)
    said = f"{task.metric_.name} {fold.score:.6g}, " if scores else ""
    took = f"{seconds:.1f} s" if report.computed else "from the cache"
    progress.say(f"{fold.name}: {said}{took}")
