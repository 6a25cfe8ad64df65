"""Weighs scored rows by their likeness to the test rows, where no folds can mirror those."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xp.caching.digests import digest
from xp.core import Array, Report, current, take, using
from xp.features import traits
from xp.features.columns import Columns
from xp.features.raw import Without
from xp.results.outcome import Likeness
from xp.runner.fold_job import FittedOnce
from xp.runner.validation import Validation
from xp.runner.workbench import Workbench
from xp.splitting.drift import FEWEST_ROWS, find_drift, shifted_columns
from xp.splitting.samples import as_frame, halves, sampled, usable_columns
from xp.tasks.summaries import Summarises

_MOST_ROWS = 3_000
_PERIODS = 30  # as many independent rows as a stretch of time is taken to hold


def likeness_to_test(
    bench: Workbench, validation: Validation, test_rows: Array, test_blocks: dict[str, Any]
) -> Likeness | None:
    """`test_blocks` has the label-free features of the test rows at `test_rows`."""
    if min(len(test_rows), len(bench.scored)) < FEWEST_ROWS:
        return None
    if isinstance(bench.task.target_, Summarises):
        return None
    stamps = [each.stamp for each in validation.fitted_once.values()]
    key = digest(
        "likeness", bench.rows_key, bench.test_key, stamps, bench.scored, bench.data.groups
    )
    make = partial(_likeness, bench, validation, test_rows, test_blocks)
    with using(report=Report(), seed=0):  # it is no step of the experiment's
        found: Likeness | None = bench.cache.remember(key, "drift", make).value
    return found


def _likeness(
    bench: Workbench, validation: Validation, test_rows: Array, test_blocks: dict[str, Any]
) -> Likeness | None:
    data, scheme = bench.data, current().scheme
    assert data.test is not None
    rows, picked = (sampled(each, _MOST_ROWS) for each in (bench.scored, np.arange(len(test_rows))))
    if data.times is not None:
        rows = rows[np.argsort(data.times[rows], kind="stable")]
    frames = [
        bench.task.content(x)
        for x in (data.rows.iloc[rows], data.test.rows.iloc[test_rows[picked]])
    ]
    mirrored = {
        *scheme.groups,
        *bench.label_columns,
        *(scheme.clock.columns if scheme.clock else ()),
    }
    mirrored |= set(filter(traits.is_named_like_time, frames[0])) if scheme.clock else set()
    names = [name for name in frames[0] if name in frames[1] and name not in mirrored]
    parts = [[each] for each in usable_columns([frame[names] for frame in frames])]
    for name, planned in validation.features.items():
        if isinstance(planned, FittedOnce):
            transformer, block = planned.fetch()
            if type(transformer) not in (Columns, Without) and block is not None:
                made = take(block, rows), take(test_blocks[name], picked)
                for part, each in zip(parts, made, strict=True):
                    part.append(as_frame(each).add_prefix(f"{name}."))
    ours, theirs = (pd.concat(part, axis=1) for part in parts)
    shared = ours.columns[ours.columns.isin(theirs.columns) & ~ours.columns.duplicated(keep=False)]
    ours, theirs = ours[shared], theirs[shared]
    if not shifted_columns(ours, theirs):
        return None
    groups, of_test, units = take(data.groups, rows), None, None
    if scheme.groups and scheme.groups[0] in frames[1] and groups is not None:
        of_test = pd.factorize(frames[1][scheme.groups[0]])[0]
        units = len(np.unique(groups)), len(np.unique(of_test))
    if scheme.clock:
        groups, of_test, units = None, None, (_PERIODS, _PERIODS)
    half = np.append(halves(len(ours), groups), halves(len(theirs), of_test))
    if (drift := find_drift(ours, theirs, half, units)) is None:
        return None
    odds = drift.is_test / np.maximum(1 - drift.is_test, 1e-9)
    weights, of_test_rows = odds[: len(ours)], odds[len(ours) :]
    unmatched = float((of_test_rows > np.quantile(weights, 0.99)).mean())
    return Likeness(drift.auc, drift.names, pd.Series(weights, data.rows.index[rows]), unmatched)
