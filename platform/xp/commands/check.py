"""`xp check`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from xp.checking import leaks, rows, splits
from xp.checking import submission as submissions
from xp.checking.drift import drift
from xp.checking.evidence import gather
from xp.checking.findings import Finding, Status, worst
from xp.commands.run import Location, resolve
from xp.context import using
from xp.errors import InputError
from xp.experiments.experiment import Experiment
from xp.experiments.recipe import Recipe
from xp.reading.cautions import Caution, Mismatch
from xp.running.workbench import Workbench
from xp.running.workers import Workers

_MOST_REMEDIES = 10
_CHECKS = {
    "reading": "The files were read without doubt.",
    "columns": "Train and test have the same columns and types.",
    "duplicates": "No test row repeats a training row.",
    "leak": "No column gives the target away.",
    "own label": "No feature set hands a training row its own label.",
    "drift": "Test rows cannot be told from training rows.",
    "folds": "No repeated entities or time order call for other folds.",
    "classes": "No class is too rare for the folds.",
}
_NEED_TEST_ROWS = ("columns", "duplicates", "drift")


@dataclass(frozen=True)
class CheckResult:
    status: Status  # the worst of the findings
    findings: list[Finding]
    notes: list[str]
    sample: bool = False


def check(
    experiment: str | type[Experiment],
    data: Location | None = None,
    *,
    submission: Location | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    folds: int | Location | None = None,
    seed: int | None = None,
) -> CheckResult:
    """Look for faults in the data, the folds and the features, or else in a `submission` file.

    It takes the options of `run`, trains none of the experiment's models and logs nothing.
    """
    recipe, _ = resolve(experiment, preset, settings, config, folds=folds, seed=seed)
    if submission is not None and not Path(submission).is_file():
        raise InputError(f"There is no file {submission}.")
    bench, findings = _read(recipe, None if data is None else Path(data))
    notes = bench.report.notes
    if submission is None:
        findings += [Finding("reading", "warn", str(n)) for n in notes if isinstance(n, Caution)]
        checks = {
            n: text for n, text in _CHECKS.items() if bench.data.test or n not in _NEED_TEST_ROWS
        }
        if not bench.data.test:
            bench.report.note(f"Without test rows, not checked: {', '.join(_NEED_TEST_ROWS)}.")
        findings = _with_passes(findings + _examine(recipe, bench), checks)
    elif bench.data.test is None:
        raise InputError(f"{bench.folder} has no test rows to hold {submission} against.")
    else:
        found = list(submissions.submission(bench.task, bench.data.test, Path(submission)))
        is_unreadable = any(each.check == "columns" and each.status == "fail" for each in found)
        findings = found if is_unreadable else _with_passes(found, submissions.CHECKS)
    plain_notes = [note for note in notes if not isinstance(note, Caution)]
    return CheckResult(worst(findings), findings, plain_notes, bench.is_sample)


def _read(recipe: Recipe, folder: Path | None) -> tuple[Workbench, list[Finding]]:
    """Where train and test disagree, say so, set the column aside and go on."""
    findings: list[Finding] = []
    while True:
        try:
            return Workbench(recipe, folder, Workers()), findings
        except Mismatch as error:
            if len(findings) == _MOST_REMEDIES:
                raise
            findings.append(Finding("columns", "fail", str(error), error.columns))
            ignored = [*(recipe.task.ignore or []), *error.columns]
            recipe = recipe.with_settings({"task.ignore": ignored})


def _examine(recipe: Recipe, bench: Workbench) -> list[Finding]:
    with using(resources=bench.data.resources, seed=recipe.run.seed):
        findings = [
            *rows.columns(bench),
            *rows.rare_classes(bench),
            *leaks.own_labels(recipe, bench),
        ]
        if bench.data.test and not bench.data.rows.columns.isin(bench.data.test.rows.columns).all():
            return findings
        evidence = gather(recipe, bench)
        return [
            *findings,
            *rows.duplicates(bench),
            *leaks.columns(bench, evidence),
            *drift(bench, evidence),
            *splits.folds(bench),
        ]


def _with_passes(findings: Iterable[Finding], checks: Mapping[str, str]) -> list[Finding]:
    by_check: dict[str, list[Finding]] = {name: [] for name in checks}
    for finding in findings:
        by_check[finding.check].append(finding)
    return [
        finding
        for name, found in by_check.items()
        for finding in found or [Finding(name, "pass", checks[name])]
    ]
