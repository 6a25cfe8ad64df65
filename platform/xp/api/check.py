"""`xp check`."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from xp.api.arguments import Location, Rows, path_of
from xp.api.display import Tabulated
from xp.api.drift import findings_for
from xp.api.references import load_predictor
from xp.api.run import resolve, run as run_experiment
from xp.checks import leaks, rows, splits, submission as submissions
from xp.checks.drift import drift
from xp.checks.evidence import sample_rows
from xp.checks.findings import Finding, Status, worst
from xp.config.recipe import Recipe, Splitter
from xp.core import InputError, Report, using
from xp.core.docstrings import sharing_parameters
from xp.core.experiment import Experiment
from xp.core.seeding import forked_rng
from xp.executors.workers import Workers
from xp.io.cautions import Caution, Mismatch
from xp.io.frames import as_folder
from xp.runner.workbench import Workbench
from xp.tracking.store import open_store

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
class CheckResult(Tabulated):
    status: Status  # the worst of the findings
    findings: list[Finding]
    notes: list[str]
    sample: bool = False

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.findings)[["status", "check", "message"]]


@sharing_parameters(run_experiment)
def check(
    experiment: str | type[Experiment],
    data: Rows | None = None,
    *,
    train: Rows | None = None,
    test: Rows | None = None,
    submission: Location | None = None,
    preset: str | None = None,
    settings: Mapping[str, Any] | None = None,
    config: Location | None = None,
    folds: int | Location | Splitter | None = None,
    seed: int | None = None,
) -> CheckResult:
    """Look for faults in the data, the folds and the features, or in a submission.

    Given a registered model, it holds the rows of `data` against the model's training rows.
    It trains none of the experiment's models and logs nothing.

    Parameters
    ----------
    experiment : str or Experiment subclass
        A registered name, or the class. Or a version, as `MODEL/3` or `MODEL@champion`.
    submission : path, optional
        A file to check in place of the data.

    Examples
    --------
    >>> xp.check("tabular-linear").findings[0].check
    'reading'
    """
    if isinstance(experiment, str) and {"/", "@"} & set(experiment):
        others = train, test, submission, preset, settings or None, config, folds, seed
        if data is None or any(each is not None for each in others):
            raise InputError(f"To check {experiment} for drift, give --data FILE and nothing else.")
        return _check_model(experiment, path_of(data))
    recipe, _ = resolve(experiment, preset, settings, config, folds=folds, seed=seed)
    if submission is not None and not Path(submission).is_file():
        raise InputError(f"There is no file {submission}.")
    bench, findings = _read(recipe, as_folder(data, train, test))
    notes = bench.report.notes
    if submission is None:
        findings += [Finding("reading", "warn", str(n)) for n in notes if isinstance(n, Caution)]
        checks = {n: _CHECKS[n] for n in _CHECKS if bench.data.test or n not in _NEED_TEST_ROWS}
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


def _check_model(reference: str, data: Path) -> CheckResult:
    with open_store() as store:
        predictor = load_predictor(store, reference)
    with using(report=(report := Report())):
        findings = _with_passes(*findings_for(predictor, data))
    notes = [note for note in report.notes if not isinstance(note, Caution)]
    return CheckResult(worst(findings), findings, notes)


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
    with forked_rng(), bench.context():
        findings = [*rows.columns(bench), *rows.rare_classes(bench)]
        findings += leaks.own_labels(recipe, bench)
        if bench.data.test and not bench.data.rows.columns.isin(bench.data.test.rows.columns).all():
            return findings
        evidence = sample_rows(recipe, bench)
        findings += [*rows.duplicates(bench), *leaks.columns(bench, evidence)]
        return [*findings, *drift(bench, evidence), *splits.folds(bench)]


def _with_passes(findings: Iterable[Finding], checks: Mapping[str, str]) -> list[Finding]:
    by_check: dict[str, list[Finding]] = {name: [] for name in checks}
    for finding in findings:
        by_check[finding.check].append(finding)
    groups = (found or [Finding(name, "pass", checks[name])] for name, found in by_check.items())
    return [finding for group in groups for finding in group]
