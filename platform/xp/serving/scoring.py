"""A model's predictions for labelled rows, and the paired difference between two models'."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import stats

from xp.core import Array, Data, InputError, Truth, as_columns
from xp.evaluation import bootstrap
from xp.evaluation.metrics import GroupMetric, Metric
from xp.results.comparison import Difference
from xp.results.predictor import Predictor


@dataclass(frozen=True)
class ScoredRows:
    metric: Metric
    truth: Truth
    predictions: Array
    is_seen: Array  # the rows that match one that the model trained on

    @classmethod
    def of(cls, predictor: Predictor, data: Data, is_seen: Array, *, only_new: bool) -> Self:
        """With `only_new`, rows that the model trained on are left out before it predicts."""
        metric = predictor.task.metric_
        rows = _others(metric, data.truth, is_seen) if only_new else np.arange(len(is_seen))
        predictions = predictor.predict(data.rows.iloc[rows]) if len(rows) else np.zeros((0, 1))
        return cls(metric, data.truth.take(rows), predictions, is_seen[rows])

    def take(self, rows: Array) -> Self:
        kept = self.truth.take(rows), self.predictions[rows], self.is_seen[rows]
        return type(self)(self.metric, *kept)

    def without(self, is_left_out: Array) -> Self:
        return self.take(_others(self.metric, self.truth, is_left_out))

    @property
    def score(self) -> float:
        return self.metric(self.truth, self.predictions) if len(self.truth) else np.nan

    @property
    def standard_error(self) -> float:
        if self.units < 2:
            return np.nan
        return bootstrap.standard_error(self.metric, self.truth, self.predictions)

    @property
    def units(self) -> int:
        return bootstrap.units(self.truth)


def _others(metric: Metric, truth: Truth, is_left_out: Array) -> Array:
    """The positions of the remaining rows. Where rows are scored by group, a group goes whole."""
    if isinstance(metric, GroupMetric) and truth.groups is not None:
        is_left_out = np.isin(truth.groups, truth.groups[is_left_out])
    return np.flatnonzero(~is_left_out)


def paired(first: ScoredRows, second: ScoredRows) -> tuple[ScoredRows, ScoredRows]:
    """The rows that both have, in one order and with the same groups."""
    if first.metric.name != second.metric.name:
        raise InputError(f"They have different metrics: {first.metric.name}, {second.metric.name}.")
    found = second.truth.ids.astype(str).get_indexer(first.truth.ids.astype(str))
    first, second = first.take(np.flatnonzero(found >= 0)), second.take(found[found >= 0])
    if not _are_same_labels(first.truth.labels, second.truth.labels):
        raise InputError("They read different labels for the same rows.")
    groups = second.truth.groups if first.truth.groups is None else first.truth.groups
    first, second = (replace(x, truth=replace(x.truth, groups=groups)) for x in (first, second))
    return first, second


def _are_same_labels(first: Array, second: Array) -> bool:
    """Each model numbers the classes that it knows, and gives any other -1."""
    if first.shape != second.shape or first.dtype.kind != second.dtype.kind:
        return False
    if first.dtype.kind == "f":
        return bool(np.allclose(first, second, equal_nan=True))
    for codes in zip(as_columns(first).T, as_columns(second).T, strict=True):
        pairs = np.unique(np.column_stack(codes), axis=0)
        pairs = pairs[(pairs >= 0).all(axis=1)]
        if any(len(np.unique(side)) < len(pairs) for side in pairs.T):
            return False
    return True


def difference(
    baseline: ScoredRows, challenger: ScoredRows, scope: str
) -> tuple[Difference, float]:
    """Of two `paired` sets of predictions, with its standard error."""
    metric, count = baseline.metric, bootstrap.count_for_comparing(baseline.truth)
    old, new = (
        bootstrap.resampled_scores(each.metric, each.truth, [each.predictions], count)[:, 0]
        for each in (baseline, challenger)  # the same draws, as those depend on the groups alone
    )
    freedom, is_defined = baseline.units - 1, np.isfinite(old) & np.isfinite(new)
    old, new = old[is_defined], new[is_defined]
    error = float(np.sqrt(np.var(new - old) * baseline.units / freedom))
    gap, margin = challenger.score - baseline.score, float(stats.t.ppf(0.975, freedom)) * error
    return Difference.of(metric, gap, margin, np.nan, scope), error
