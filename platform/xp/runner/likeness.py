"""Weighs scored rows by their likeness to the test rows, where no folds can mirror those."""

from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xp.caching.digests import digest
from xp.core import Array, Report, take
from xp.evaluation.metrics import GroupMetric
from xp.features import blocks, traits
from xp.features.columns import Columns
from xp.features.raw import Without
from xp.results.outcome import Likeness
from xp.runner.fold_job import FoldJob
from xp.runner.validation import Validation
from xp.splitting.drift import FEWEST_ROWS, find_drift, shifted_columns
from xp.splitting.samples import as_frame, halves, sampled, usable_columns
from xp.tasks.summaries import Summarises

_MOST_ROWS = 3_000
_PERIODS = 30  # as many independent rows as a stretch of time is taken to hold


def likeness_to_test(
    validation: Validation, batch: Array, label_free: dict[str, Any]
) -> Likeness | None:
    """Call once every fold has run. `label_free` has the blocks of the test rows at `batch`."""
    bench = validation.bench
    too_few = min(len(batch), len(bench.scored)) < FEWEST_ROWS
    if too_few or isinstance(bench.task.target_, Summarises):
        return None
    jobs = [job for at, job in validation.jobs.items() if at.repeat == at.seed == 0]
    if not bench.splits[0].forward:  # one large fold is sample enough
        jobs = jobs[
            : np.searchsorted(np.cumsum([len(job.held_out) for job in jobs]), _MOST_ROWS) + 1
        ]
    stamps = [each.stamp for job in jobs for each in validation.fold_model(job).features.values()]
    given = [job.held_out for job in jobs], bench.data.groups
    key = digest("likeness", bench.rows_key, bench.test_key, stamps, given)
    sides = _Sides(validation, jobs, batch, label_free)
    with bench.context(report=Report(), seed=0):  # it is no step of the experiment's
        found: Likeness | None = bench.cache.remember(key, "drift", sides.likeness).value
    return found


@dataclass
class _Sides:
    """Some scored rows and some test rows, as the model sees them."""

    validation: Validation
    jobs: list[FoldJob]
    batch: Array
    label_free: dict[str, Any]

    def __post_init__(self) -> None:
        self.bench = bench = self.validation.bench
        assert bench.data.test is not None
        scored = np.sort(np.concatenate([job.held_out for job in self.jobs]))
        self.rows = sampled(scored, _MOST_ROWS)
        self.competing = bench.data.groups if isinstance(bench.task.metric_, GroupMetric) else None
        if self.competing is not None:  # such a metric needs its groups whole
            groups = np.unique(of_row := self.competing[scored])
            chosen = sampled(groups, max(1, len(groups) * _MOST_ROWS // len(scored)))
            self.rows = scored[np.isin(of_row, chosen)]
        if bench.data.times is not None:
            self.rows = self.rows[np.argsort(bench.data.times[self.rows], kind="stable")]
        self.picked = sampled(np.arange(len(self.batch)), _MOST_ROWS)
        self.test = bench.data.test.rows

    def likeness(self) -> Likeness | None:
        bench = self.bench
        both = bench.data.rows.iloc[self.rows], self.test.iloc[self.batch[self.picked]]
        frames = [bench.task.content(each) for each in both]
        parts = [self._own_columns(frames), *self._label_free_columns()]
        if not shifted_columns(*_joined(parts)):
            return None
        groups, of_test, units = take(bench.data.groups, self.rows), None, None
        if bench.splits[0].forward:
            groups, units = None, (_PERIODS, _PERIODS)
        else:
            parts += self._fold_columns()
            if (names := bench.scheme.groups) and names[0] in frames[1] and groups is not None:
                of_test = pd.factorize(frames[1][names[0]])[0]
                units = len(np.unique(groups)), len(np.unique(of_test))
        ours, theirs = _joined(parts)
        half = np.append(halves(len(ours), groups), halves(len(theirs), of_test))
        if (drift := find_drift(ours, theirs, half, units)) is None:
            return None
        odds = drift.is_test / np.maximum(1 - drift.is_test, 1e-9)
        weights, of_test_rows = odds[: len(ours)], odds[len(ours) :]
        unmatched = float((of_test_rows > np.quantile(weights, 0.99)).mean())
        by_id = pd.Series(weights, both[0].index)
        if self.competing is not None:
            by_id = by_id.groupby(self.competing[self.rows]).transform("mean")
        return Likeness(drift.auc, drift.names, by_id, unmatched)

    def _own_columns(self, frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
        """Less those whose drift the folds mirror."""
        scheme = self.bench.scheme
        mirrored = {*scheme.groups, *self.bench.label_columns}
        if scheme.clock:
            mirrored |= {*scheme.clock.columns, *filter(traits.is_named_like_time, frames[0])}
        names = [name for name in frames[0] if name in frames[1] and name not in mirrored]
        return usable_columns([frame[names] for frame in frames])

    def _label_free_columns(self) -> list[list[pd.DataFrame]]:
        parts, sets = [], self.validation.label_free
        for name, block in sets.blocks.items():
            if type(sets.fitted[name].transformer) not in (Columns, Without):
                made = take(block, self.rows), take(self.label_free[name], self.picked)
                parts.append([as_frame(each).add_prefix(f"{name}.") for each in made])
        return parts

    def _fold_columns(self) -> list[list[pd.DataFrame]]:
        """Each fold also describes a share of the test rows, so that its ways tell nothing."""
        ours: defaultdict[str, list[pd.DataFrame]] = defaultdict(list)
        theirs: defaultdict[str, list[pd.DataFrame]] = defaultdict(list)
        rows, asked = self.bench.data.rows, self.batch[self.picked]
        for job, share in zip(
            self.jobs, np.array_split(np.arange(len(asked)), len(self.jobs)), strict=True
        ):
            own = np.flatnonzero(np.isin(self.rows, job.held_out))
            for name, fitted in self.validation.steps[job.key].value.features.items():
                describe = partial(self._described, name, fitted.transformer)
                ours[name].append(describe(rows, self.rows[own]).set_axis(own))
                theirs[name].append(describe(self.test, asked[share]).set_axis(share))
        return [[pd.concat(side[name]).sort_index() for side in (ours, theirs)] for name in ours]

    def _described(self, name: str, fitted: Any, rows: pd.DataFrame, wanted: Array) -> pd.DataFrame:
        batch = np.sort(wanted)
        if group := getattr(self.bench.task.target_, "group", None):  # rows that are seen together
            batch = np.flatnonzero(rows[group].isin(rows[group].iloc[wanted]))
        block = (
            blocks.transform(name, fitted, self.bench.unlabelled(rows.iloc[batch]))
            if len(batch)
            else None
        )
        columns = as_frame(take(block, batch.searchsorted(wanted))).reindex(range(len(wanted)))
        return columns.add_prefix(f"{name}.")


def _joined(parts: list[list[pd.DataFrame]]) -> tuple[pd.DataFrame, pd.DataFrame]:
    ours, theirs = (pd.concat(side, axis=1) for side in zip(*parts, strict=True))
    shared = ours.columns[ours.columns.isin(theirs.columns) & ~ours.columns.duplicated(keep=False)]
    return ours[shared], theirs[shared]
