"""Runs a recipe as a tracked run, and publishes any outcome."""

import json
import math
import shlex
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from xp import progress, sources
from xp.arrays import Array
from xp.blending.blend import blend
from xp.context import Report, using
from xp.errors import InputError
from xp.experiments.config import config_text
from xp.experiments.recipe import Recipe
from xp.files import atomic, write_all
from xp.memory import release_freed
from xp.running import budget, provenance, storage
from xp.running.outcome import Outcome
from xp.running.training import train
from xp.running.validation import FinishedFold
from xp.running.workbench import Workbench
from xp.tasks.task import Task
from xp.tracking.runs import ActiveRun
from xp.tracking.store import Store


@dataclass(frozen=True)
class RunResult:
    run_id: str
    name: str
    metric: str
    score: float
    standard_error: float
    fold_scores: list[float]
    submission: Path | None
    seconds: float
    sample: bool = False
    notes: list[str] = field(default_factory=list)
    computed: list[str] = field(default_factory=list)  # the steps that the cache did not have
    extra: dict[str, Any] = field(default_factory=dict)


def execute(
    recipe: Recipe, bench: Workbench, store: Store, out: Path | None, name: str | None = None
) -> tuple[RunResult, Outcome]:
    """Members of a blend run first, each as a run of its own."""
    started = time.perf_counter()
    members = []
    for member, deadline in budget.in_turn(budget.suited_members(recipe, bench), bench):
        with using(deadline=deadline):
            members.append(execute(member, bench, store, None))
    with store.start_run(recipe.name, "run", name) as run:
        describe(run, recipe, bench)
        release_freed()
        if members:
            outcome = blend([outcome for _, outcome in members], recipe.blender)
            for result, _ in members:
                outcome.report.absorb(Report(notes=result.notes, computed=result.computed))
            run.log(tags={"xp.members": " ".join(result.run_id for result, _ in members)})
        else:
            outcome = train(recipe, bench, lambda fold: _log_fold(run, fold, bench.task))
        outcome.report.absorb(bench.report)
        release_freed()
        return publish(outcome, run, out, started, is_sample=bench.is_sample), outcome


def describe(run: ActiveRun, recipe: Recipe, bench: Workbench) -> None:
    """Log what repeats the run before any work, so that a failed run has it too."""
    data = [] if bench.is_sample else ["--data", str(bench.folder)]
    command = shlex.join(["xp", "run", recipe.name, *data, "--config", "config.yaml"])
    tags = {"xp.folder": str(bench.folder)}
    run.log(
        parameters=recipe.parameters() | {"preset": recipe.preset},
        tags=tags | provenance.git_tags() | provenance.version_tags(),
    )
    run.log_dataset(
        "sample" if bench.is_sample else bench.folder.absolute().name, bench.fingerprint
    )
    code = sources.user_files(recipe.modules, built_in=True)
    run.log_files(
        {f"source/{path}": text for path, text in code.items()}
        | {"config.yaml": config_text(command, recipe.preset, recipe.plain_parameters()).encode()}
        | {"requirements.txt": provenance.requirements()}
    )


def publish(
    outcome: Outcome, run: ActiveRun, out: Path | None, started: float, *, is_sample: bool
) -> RunResult:
    """Store everything, then write the submission."""
    task, report = outcome.task, outcome.report
    if math.isnan(outcome.score):
        raise InputError(f"The scored rows do not define {task.metric_.name}: too few classes.")
    outcome.name, submission = run.name, None
    if outcome.test:
        outcome.extra |= task.extra_results(outcome.test.layout, outcome.submitted())
    with run.artifacts() as folder:
        if outcome.export:
            outcome.export(folder)
        storage.write_predictions(outcome, folder / storage.PREDICTIONS)
        if outcome.load_predictor:
            storage.write_model(outcome, folder / storage.MODEL)
        pictures = task.target_.plots(outcome.truth, outcome.decided)
        write_all(
            folder, report.files | {f"plots/{name}.png": png for name, png in pictures.items()}
        )
        if outcome.extra:
            (folder / "results.json").write_text(json.dumps(outcome.extra, indent=2, default=str))
        if outcome.test:
            task.write_submission(
                outcome.test.layout, outcome.submitted(), folder / "submission.csv"
            )
    if outcome.test:
        submission = (out or Path("submissions", f"{run.file_name}.csv")).absolute()
        write_submission(task, outcome.test.layout, outcome.submitted(), submission)
    seconds = time.perf_counter() - started
    numbers = {"score": outcome.score, task.metric_.name: outcome.score, "seconds": seconds}
    numbers |= {
        "standard_error": outcome.standard_error,
        **report.numbers,
        **_numbers(outcome.extra),
    }
    run.log(
        numbers=numbers,
        curves=report.curves | {"fold_score": dict(enumerate(outcome.fold_scores))},
        tags={
            "xp.metric": task.metric_.name,
            "xp.greater_is_better": str(task.metric_.greater_is_better).lower(),
            "xp.data": outcome.fingerprint,
            "xp.board": outcome.board,
            "xp.sample": str(is_sample).lower(),
            "xp.notes": "\n".join(report.notes),
        },
    )
    return RunResult(
        run.id,
        run.name,
        task.metric_.name,
        outcome.score,
        outcome.standard_error,
        outcome.fold_scores,
        submission,
        seconds,
        is_sample,
        report.notes,
        report.computed,
        outcome.extra,
    )


def write_submission(task: Task, layout: pd.DataFrame, predictions: Array, path: Path) -> None:
    with atomic(path) as temporary:
        task.write_submission(layout, predictions, temporary)


def _log_fold(run: ActiveRun, fold: FinishedFold, task: Task) -> None:
    report, seconds = fold.step.report, fold.step.value.seconds
    scores = {} if math.isnan(fold.score) else {"score": fold.score}
    with run.create_child(fold.name, "fold") as child:
        child.log(numbers=scores | {"seconds": seconds} | report.numbers, curves=report.curves)
        child.log_files(report.files)
    said = f"{task.metric_.name} {fold.score:.6g}, " if scores else ""
    progress.say(
        f"{fold.name}: {said}{f'{seconds:.1f} s' if report.computed else 'from the cache'}"
    )


def _numbers(results: dict[str, Any], prefix: str = "") -> dict[str, float]:
    found: dict[str, float] = {}
    for name, value in results.items():
        if isinstance(value, dict):
            found |= _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float):
            found[f"{prefix}{name}"] = float(value)
    return found
