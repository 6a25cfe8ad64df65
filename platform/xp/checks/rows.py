"""Checks of the rows as the task reads them: columns, duplicates and rare classes."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from xp.checks.findings import Finding
from xp.core import Array, listed
from xp.features import traits
from xp.io import numbers
from xp.runner.workbench import Workbench

_SURPLUS_OF_TWINS = 0.02  # of the test rows, beyond what chance explains
_CELLS_SAMPLED = 2_000


def columns(bench: Workbench) -> Iterator[Finding]:
    if bench.data.test is None:
        return
    training, test = (bench.task.content(each.rows) for each in (bench.data, bench.data.test))
    if unshared := list(training.columns.symmetric_difference(test.columns)):
        message = f"Only one of train and test has: {listed(unshared)}."
        yield Finding("columns", "fail", message, unshared)
    for name in training.columns.intersection(test.columns):
        ours, theirs = _contents(training[name]), _contents(test[name])
        if ours != theirs and "a mixture" not in (ours, theirs):
            message = f"{name!r} holds {ours} in train, but {theirs} in test."
            is_rare = training[name].notna().mean() * len(test) < 10  # so it may be chance
            yield Finding("columns", "warn" if is_rare else "fail", message, [name])


def _contents(column: pd.Series) -> str:
    present = column.dropna()
    if present.empty:
        return "nothing"
    if column.dtype != "str":
        return {"M": "dates", "O": "objects"}.get(column.dtype.kind, "numbers")
    cells = present.iloc[:: -(-len(present) // _CELLS_SAMPLED)]
    share = numbers.fits(cells, ".").mean()
    return "numbers" if share == 1 else "text" if share < 0.05 else "a mixture"


def duplicates(bench: Workbench) -> Iterator[Finding]:
    if (test := bench.data.test) is None:
        return
    has_twin, usual = twins_in_test(bench)
    if share := has_twin.sum() / max(1, len(has_twin)):
        message = (
            f"{has_twin.sum():,} test rows ({share:.1%}) are duplicates of training rows, such as "
            f"id {listed(test.rows.index[has_twin][:3])}. Within train, {usual:.1%} have a twin."
        )
        is_beyond_chance = has_twin.sum() > 2 and share > 2 * usual + _SURPLUS_OF_TWINS
        yield Finding("duplicates", "fail" if is_beyond_chance else "warn", message)


def twins_in_test(bench: Workbench) -> tuple[Array, float]:
    """Which test rows have a twin in training, and the share of training rows that have one."""
    assert bench.data.test is not None
    frames = [traits.plain(bench.task.content(each.rows)) for each in (bench.data, bench.data.test)]
    ours, theirs = traits.twin_codes(frames, traits.describing(frames[0], bench.scheme.unlearnt))
    return np.isin(theirs, ours), float(pd.Series(ours).duplicated(keep=False).mean())


def rare_classes(bench: Workbench) -> Iterator[Finding]:
    target, folds = bench.task.target_, len(bench.splits[0].numbers)
    parts = getattr(target, "parts", [target])
    by_part = bench.data.labels.T if parts != [target] else [bench.data.labels]
    for part, labels in zip(parts, by_part, strict=True):
        if (strata := part.strata(labels)) is None or not hasattr(part, "names"):
            continue
        units = np.arange(len(strata)) if bench.data.groups is None else bench.data.groups
        counts = pd.Series(units).groupby(strata).nunique().sort_values()
        if len(rare := counts[counts < folds]):
            names = [part.names[code] for code in rare.index]
            sizes = listed(f"{name!r} ({count})" for name, count in zip(names, rare, strict=True))
            unit = "rows" if bench.data.groups is None else "groups"
            message = f"These rare classes have fewer {unit} than the {folds} folds: {sizes}."
            is_hopeless = len(counts) - len(rare) < 2
            yield Finding("classes", "fail" if is_hopeless else "warn", message, names)
