"""The checks that cost little enough to come before every run."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from xp.caching.digests import digest
from xp.checks import leaks, rows
from xp.checks.evidence import sample_rows
from xp.checks.findings import Finding
from xp.core import InputError, Report
from xp.runner.workbench import Workbench
from xp.splitting.drift import shifted_columns

_MOST_ROWS = 2_000
_MOST_COLUMNS = 300


def preflight(bench: Workbench) -> None:
    """Stop on a failure that is not allowed, and note the warnings."""
    data, folds = bench.data, len(bench.splits[0].numbers)
    key = digest(
        "checks", bench.rows_key, bench.test_key, bench.y, data.groups, bench.scored, folds
    )
    with bench.context(report=Report(), seed=0):
        findings = bench.cache.remember(key, "checks", partial(_findings, bench)).value
    allowed = bench.options.allow or []
    if failed := [each for each in findings if each.status == "fail" and each.check not in allowed]:
        names = ",".join(dict.fromkeys([*allowed, *(each.check for each in failed)]))
        causes = "\n".join(each.message for each in failed)
        raise InputError(f"{causes}\nTo run all the same: --set allow={names}")
    for message in [*(each.message for each in findings), *bench.plan.advice.values()]:
        bench.report.note(message)


def _findings(bench: Workbench) -> list[Finding]:
    found = [*rows.columns(bench), *rows.rare_classes(bench)]
    data = bench.data
    if data.folds is not None or (
        data.test and not data.rows.columns.isin(data.test.rows.columns).all()
    ):
        return found
    for each in rows.duplicates(bench):
        if each.status == "fail":  # but a test file of nothing else is so on purpose
            found.append(
                replace(each, status="warn") if rows.twins_in_test(bench)[0].all() else each
            )
    return [*found, *_leaks(bench)]


def _leaks(bench: Workbench) -> Iterator[Finding]:
    """A column that explains the target may just be a good one, if the test rows have it alike."""
    sample = sample_rows(None, bench, _MOST_ROWS, _MOST_COLUMNS)
    may_drift = bench.splits[0].forward or bench.data.groups is not None
    for finding in leaks.columns(bench, sample):
        if finding.status == "fail":
            ours, is_leak = sample.training[finding.names], False
            if sample.test is not None:
                theirs = sample.test[finding.names]
                is_blank = theirs.iloc[:, 0].nunique(dropna=False) == 1
                is_leak = (is_blank or not may_drift) and bool(shifted_columns(ours, theirs))
            yield finding if is_leak else replace(finding, status="warn")
