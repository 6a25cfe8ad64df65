"""Columns that give the target away, and feature sets that hand a row its own label."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import sparse
from sklearn.tree import DecisionTreeRegressor

from xp.checks.evidence import RowSample, models_of
from xp.checks.findings import Finding
from xp.config.recipe import Recipe
from xp.core import Array, as_columns, is_classification, take, using
from xp.core.seeding import seed_globals
from xp.features import kinds
from xp.features.seeding import seeded
from xp.runner.fold_features import FoldRows, fit_transform_fold
from xp.runner.workbench import Workbench
from xp.splitting.samples import as_frame, as_numbers, halves, sampled

_GIVES_AWAY, _NEARLY_GIVES_AWAY = 0.95, 0.85  # shares of the target's variance
_WORTH_A_TREE = 0.6
_BINS = 64
_FEWEST_ROWS = 30
_MOST_CLASSES = 20
_PROBES = 3
_ROWS_PROBED = 3_000


def columns(bench: Workbench, evidence: RowSample) -> Iterator[Finding]:
    if len(evidence.rows) < _FEWEST_ROWS:
        return
    half = halves(len(evidence.rows), take(bench.data.groups, evidence.rows))
    targets = _targets(bench.y[evidence.rows])
    for name, column in evidence.training.items():
        if max(_explained_in_bins(column, each) for each in targets) < _WORTH_A_TREE:
            continue
        if (share := max(_explained(column, each, half) for each in targets)) >= _NEARLY_GIVES_AWAY:
            message = (
                f"{name!r} alone explains {share:.1%} of the target on other rows. "
                "Unless it is known before the target is, it is a leak: leave it out."
            )
            yield Finding("leak", "fail" if share >= _GIVES_AWAY else "warn", message, [name])


def own_labels(recipe: Recipe, bench: Workbench) -> Iterator[Finding]:
    split, data = bench.splits[0], bench.data
    rows = sampled(split.training(split.numbers[-1]), _ROWS_PROBED)
    feature_sets = {
        name: each
        for model in models_of(recipe)
        for name, each in model.active_features.items()
        if not isinstance(each, kinds.LabelFree | kinds.Augmentation)
    }
    with using(groups=take(data.groups, rows), times=take(data.times, rows)):
        for name, template in feature_sets.items():
            probe = _Probe(name, template, data.rows.iloc[rows], bench.y[rows])
            if cause := probe.follows_own_label() or probe.reveals_shuffled_labels():
                advice = "Derive it from xp.CrossFitted, so that other rows' labels describe a row."
                message = f"The feature set {name} hands a row its own label: {cause}. {advice}"
                yield Finding("own label", "fail", message, [name])


class _Probe:
    """Fits a feature set as a run would, on labels that are tampered with."""

    def __init__(self, name: str, template: Any, rows: pd.DataFrame, y: Array) -> None:
        self.name, self.template, self.rows, self.y = name, seeded(template, 0), rows, y
        self.rng = np.random.default_rng(0)

    def follows_own_label(self) -> str | None:
        """Other rows' features may follow a row's label, but its own must not."""
        if (before := _matrix(self._block(self.y))) is None:
            return None
        for row in self.rng.permutation(len(self.y))[:_PROBES]:
            gaps = np.abs(as_columns(self.y != self.y[row])).sum(axis=1)
            changed = self.y.copy()
            changed[row] = self.y[self.rng.choice(np.flatnonzero(gaps == gaps.max()))]
            after = _matrix(self._block(changed))
            if after is None or after.shape != before.shape:
                return None
            moves = abs(sparse.csr_matrix(after - before))
            own, largest = moves[row].toarray()[0], moves.max(axis=0).toarray()[0]
            if not ((own > 0) & (own >= 0.99 * largest)).any():
                return None
        return "changing one training row's label changes that row's features"

    def reveals_shuffled_labels(self) -> str | None:
        """A mean of all other rows tells the label too, by what is missing from it."""
        selects = any(hasattr(part, "get_support") for part in kinds.nested(self.template))
        if selects or kinds.needs_cross_fitting(self.template) or len(self.y) < _FEWEST_ROWS:
            return None
        shuffled = self.rng.permutation(self.y)
        half, targets = halves(len(shuffled), None), _targets(shuffled)
        for name, column in as_frame(self._block(shuffled)).items():
            share = max(_explained(column, each, half) for each in targets)
            if share > 0.1 + 3 / np.sqrt(len(shuffled)):
                return f"with the labels shuffled, its column {name!r} explains {share:.0%} of them"
        return None

    def _block(self, y: Array) -> Any:
        seed_globals(0)
        every = np.arange(len(y))
        rows = FoldRows(self.rows, every, y, every[:0], self.rows.iloc[:0])
        return fit_transform_fold(self.name, self.template, rows).training


def _matrix(block: Any) -> Any:
    if sparse.issparse(block):
        return block.astype(np.float64)
    columns = [as_numbers(column) for _, column in as_frame(block).items()]
    return np.nan_to_num(np.column_stack(columns)) if columns else None


def _targets(y: Array) -> list[Array]:
    """For each target column, its ranks or the indicators of its commonest classes."""
    columns = [pd.Series(column) for column in as_columns(y).T[:_MOST_CLASSES]]
    if not is_classification(y):
        return [as_columns(column.rank()) for column in columns]
    commonest = (column.value_counts().index[:_MOST_CLASSES].to_numpy() for column in columns)
    return [(as_columns(c) == top).astype(float) for c, top in zip(columns, commonest, strict=True)]


def _explained_in_bins(column: pd.Series, targets: Array) -> float:
    """R² of the means in bins of like size, on the same rows. It flatters, and costs little."""
    values = as_numbers(column)
    if is_numeric_dtype(column):
        values = np.sort(values).searchsorted(values) * _BINS // len(values)
    bins, centred = pd.factorize(values, use_na_sentinel=False)[0], targets - targets.mean(axis=0)
    sums = np.column_stack([np.bincount(bins, each) for each in centred.T])
    between = (np.square(sums) / np.bincount(bins)[:, None]).sum()
    return float(between / (np.square(centred).sum() or 1))


def _explained(column: pd.Series, targets: Array, half: Array) -> float:
    """R² of a small tree on this column alone, with each half of the rows told by the other."""
    values, errors = as_numbers(column)[:, None], 0.0
    if not (total := np.square(targets - targets.mean(axis=0)).sum()):
        return 0.0
    for learnt in (half, ~half):
        known, unknown = targets[learnt], targets[~learnt]
        if is_numeric_dtype(column):
            spread = np.nanstd(values) if np.isfinite(values).any() else 0
            scaled = (values - np.nanmean(values)) / spread if spread else np.isnan(values)
            tree = DecisionTreeRegressor(max_leaf_nodes=64, min_samples_leaf=2, random_state=0)
            guesses = as_columns(tree.fit(scaled[learnt], known).predict(scaled[~learnt]))
        else:
            means = pd.DataFrame(known).groupby(values[learnt, 0]).mean()
            guesses = means.reindex(values[~learnt, 0]).fillna(means.mean()).to_numpy()
        errors += np.square(unknown - guesses).sum()
    return float(1 - errors / total)
