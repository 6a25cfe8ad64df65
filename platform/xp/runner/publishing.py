"""Publishes an outcome: its artifacts, its submission and its numbers."""

import json
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from xp.artifacts import storage
from xp.artifacts.folders import MODEL, PREDICTIONS
from xp.core import InputError
from xp.core.files import output, write_all
from xp.evaluation import plots
from xp.results.outcome import Outcome
from xp.runner.boards import board_in
from xp.runner.questions import question_outcome
from xp.tasks.protocols import ReportsOnTest
from xp.tracking import descriptions
from xp.tracking.runs import ActiveRun
from xp.tracking.store import Store
from xp.tracking.tags import Tag

SUBMISSIONS = Path("submissions")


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
    cached_seconds: float = 0.0  # the part of `seconds` that an earlier command spent


def publish(
    outcome: Outcome,
    store: Store,
    run: ActiveRun,
    out: Path | None,
    started: float,
    *,
    is_sample: bool,
    about: str,
    members: Sequence[str] = (),
    cached_seconds: float = 0.0,
) -> RunResult:
    """Store everything, then write the submission. `about` is Markdown, and `members` are ids."""
    task, report = outcome.task, outcome.report
    if math.isnan(outcome.score):
        raise InputError(f"The scored rows do not define {task.metric_.name}: too few classes.")
    question_outcome(outcome)
    outcome.name, submission = run.name, None
    if outcome.test and isinstance(task, ReportsOnTest):
        outcome.extra |= task.extra_results(outcome.test.layout, outcome.submitted())
    with run.artifacts() as folder:
        if outcome.export:
            outcome.export(folder)
        storage.write_predictions(outcome, folder / PREDICTIONS)
        if outcome.load_predictor:
            storage.write_model(outcome, folder / MODEL)
        pictures = task.target_.plots(outcome.truth, outcome.decided)
        drawn = {plots.file_name(name, each): each for name, each in pictures.items()}
        write_all(folder, report.files | drawn)
        if outcome.extra:
            (folder / "results.json").write_text(json.dumps(outcome.extra, indent=2, default=str))
        if outcome.test:
            stored = folder / "submission.csv"
            task.write_submission(outcome.test.layout, outcome.submitted(), stored)
            written = stored.read_bytes()
    if outcome.test:
        submission = (out or SUBMISSIONS / f"{run.file_name}.csv").absolute()
        with output(submission) as temporary:
            temporary.write_bytes(written)
    seconds, notes = time.perf_counter() - started + cached_seconds, list(report.notes)
    if run.replaces:
        notes.append(f"The name {run.name} now means this run. The earlier one is {run.replaces}.")
    numbers = {"score": outcome.score, task.metric_.name: outcome.score, "seconds": seconds}
    numbers |= {"standard_error": outcome.standard_error} | report.numbers | _numbers(outcome.extra)
    # Not a curve, of which MLflow compares the last point only.
    numbers |= {f"fold_score.{fold}": score for fold, score in enumerate(outcome.fold_scores)}
    scored = descriptions.score(task.metric_.name, outcome.score, outcome.standard_error)
    listing = _members_table(run, members, outcome.extra["members"]) if members else None
    description = descriptions.joined(f"{scored}. {about}", listing, descriptions.bullets(notes))
    run.log(
        numbers=numbers,
        curves=report.curves,
        tags={
            Tag.METRIC: task.metric_.name,
            Tag.GREATER_IS_BETTER: str(task.metric_.greater_is_better).lower(),
            Tag.DATA: outcome.fingerprint,
            Tag.BOARD: board_in(store, outcome),
            Tag.FOLDS: outcome.scheme,
            Tag.SAMPLE: str(is_sample).lower(),
            Tag.NOTES: "\n".join(report.notes),
            Tag.DESCRIPTION: description,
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
        notes,
        report.computed,
        outcome.extra,
        cached_seconds,
    )


def _members_table(run: ActiveRun, ids: Sequence[str], members: list[dict[str, Any]]) -> str:
    rows = (
        [
            descriptions.run_link(run.experiment_id, run_id, member["name"]),
            "" if member["weight"] is None else descriptions.text(member["weight"]),
            descriptions.text(member["score"]),
        ]
        for run_id, member in zip(ids, members, strict=True)
    )
    return descriptions.table(["member", "weight", "score"], rows)


def _numbers(results: dict[str, Any], prefix: str = "") -> dict[str, float]:
    found: dict[str, float] = {}
    for name, value in results.items():
        if isinstance(value, dict):
            found |= _numbers(value, f"{prefix}{name}.")
        elif isinstance(value, int | float):
            found[f"{prefix}{name}"] = float(value)
    return found
