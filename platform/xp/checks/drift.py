"""Names the columns in which test rows differ from training rows, and how."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from xp.checks.evidence import RowSample
from xp.checks.findings import Finding
from xp.core import Array, take
from xp.runner.workbench import Workbench
from xp.splitting.drift import find_drift, share_gaps
from xp.splitting.samples import halves, sampled, usable_columns
from xp.tasks.protocols import Normalises


def drift(bench: Workbench, evidence: RowSample) -> Iterator[Finding]:
    if bench.data.test is None or evidence.test is None:
        return
    scheme, test_rows = bench.scheme, bench.data.test.rows.iloc[evidence.test_rows]
    mirrored = {*scheme.groups, *(scheme.clock.columns if scheme.clock else ())}
    names = [name for name in evidence.training if name not in mirrored]
    groups = test_rows.get(scheme.groups[0]) if scheme.groups else None
    half = np.append(
        halves(len(evidence.rows), take(bench.data.groups, evidence.rows)),
        halves(len(test_rows), None if groups is None else pd.factorize(groups)[0]),
    )
    yield from _compared(evidence.training[names], evidence.test[names], half, "Test rows drift")
    if isinstance(bench.task, Normalises) and (written := bench.task.as_written(bench.folder)):
        ours, theirs = usable_columns([x.iloc[sampled(np.arange(len(x)))] for x in written])
        half = np.append(halves(len(ours), None), halves(len(theirs), None))
        yield from _compared(ours, theirs, half, "Before the task mends them, test rows drift")


def _compared(
    ours: pd.DataFrame, theirs: pd.DataFrame, half: Array, said: str
) -> Iterator[Finding]:
    if found := find_drift(ours, theirs, half):
        causes = "; ".join(f"{n!r} ({_contrast(ours[n], theirs[n])})" for n in found.names)
        told = f"a model tells them apart with AUC {found.auc:.3f}, by {causes}"
        yield Finding("drift", "warn", f"{said} from training rows: {told}.", found.names)


def _contrast(ours: pd.Series, theirs: pd.Series) -> str:
    def both(what: str, first: float, second: float, form: str) -> str:
        return f"{what} {first:{form}} in train, {second:{form}} in test"

    if abs(ours.isna().mean() - theirs.isna().mean()) > 0.1:
        return both("missing", ours.isna().mean(), theirs.isna().mean(), ".0%")
    if not is_numeric_dtype(ours):
        value = share_gaps(ours.dropna(), theirs.dropna()).abs().idxmax()
        return both(f"{value!r} is", (ours == value).mean(), (theirs == value).mean(), ".0%")
    if ours.isin([0, 1]).all() and theirs.isin([0, 1]).all():
        return both("true of", ours.mean(), theirs.mean(), ".0%")
    if abs(ours.mean() - theirs.mean()) < abs(ours.std() - theirs.std()):
        return both("spread", ours.std(), theirs.std(), ".4g")
    return both("mean", ours.mean(), theirs.mean(), ".4g")
