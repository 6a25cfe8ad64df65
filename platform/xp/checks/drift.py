"""Adversarial validation: if a model can tell test rows from training rows, they differ."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import stats

from xp.checks.evidence import RowSample, halves, sampled, usable_columns
from xp.checks.findings import Finding
from xp.core import Array, Truth, take
from xp.evaluation.metrics import find_metric
from xp.features.roles import declared_columns
from xp.models.boosting import LightGBM
from xp.runner.workbench import Workbench
from xp.tasks.protocols import Normalises

_FEWEST_ROWS = 20
_SMALLEST_AUC = 0.55
_MOST_NAMED = 5
_MOST_LEVELS = 50


def drift(bench: Workbench, evidence: RowSample) -> Iterator[Finding]:
    if bench.data.test is None or evidence.test is None:
        return
    declared, test_rows = declared_columns(), bench.data.test.rows.iloc[evidence.test_rows]
    names = [name for name in evidence.training if name != declared.time]
    groups = test_rows.get(declared.group)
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
    if min(len(ours), len(theirs)) < _FEWEST_ROWS or ours.empty:
        return
    X = pd.concat([ours, theirs], ignore_index=True)
    for name in X.columns[~X.dtypes.map(is_numeric_dtype)]:  # rare values would be learnt by heart
        X[name] = X[name].where(X[name].isin(X[name].value_counts().index[:_MOST_LEVELS]))
    is_test, guesses = (np.arange(len(X)) >= len(ours)).astype(int), np.empty((len(X), 1))
    gains = pd.Series(0.0, X.columns)
    for learnt in (half, ~half):
        model = LightGBM(
            n_estimators=40,
            learning_rate=0.15,
            num_leaves=8,
            colsample_bytree=0.7,
            min_child_samples=5,
            max_bin=63,
            early_stopping_rounds=0,
        ).fit(X[learnt], is_test[learnt])
        guesses[~learnt, 0] = stats.rankdata(model.predict_proba(X[~learnt])[:, -1]) / sum(~learnt)
        gains = gains.add(pd.Series(model.importances(), dtype=float), fill_value=0)
    auc = find_metric("roc_auc")(Truth(X.index, is_test), guesses)
    chance = np.sqrt((1 / len(ours) + 1 / len(theirs)) / 12)  # the AUC's standard error
    if auc >= max(_SMALLEST_AUC, 0.5 + 3.5 * chance):
        gains = gains.sort_values(ascending=False)
        gaps = {name: _gap(X[name][: len(ours)], X[name][len(ours) :]) for name in gains.index[:50]}
        telling = max(0.1, 8 * chance, max(gaps.values()) / 3)
        names = [n for n in gaps if gaps[n] >= telling or gains[n] >= gains.iloc[0] / 3]
        del names[_MOST_NAMED:]
        causes = "; ".join(f"{name!r} ({_contrast(ours[name], theirs[name])})" for name in names)
        message = (
            f"{said} from training rows: a model tells them apart with AUC {auc:.3f}, by {causes}."
        )
        yield Finding("drift", "warn", message, names)


def _gap(ours: pd.Series, theirs: pd.Series) -> float:
    """The largest difference between the two distributions, from 0 to 1."""
    gaps = _share_gaps(ours, theirs)
    return float((gaps.sort_index().cumsum() if is_numeric_dtype(ours) else gaps).abs().max())


def _share_gaps(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    first, second = (each.value_counts(normalize=True, dropna=False) for each in (ours, theirs))
    return first.sub(second, fill_value=0)


def _contrast(ours: pd.Series, theirs: pd.Series) -> str:
    def both(what: str, first: float, second: float, form: str) -> str:
        return f"{what} {first:{form}} in train, {second:{form}} in test"

    if abs(ours.isna().mean() - theirs.isna().mean()) > 0.1:
        return both("missing", ours.isna().mean(), theirs.isna().mean(), ".0%")
    if not is_numeric_dtype(ours):
        value = _share_gaps(ours.dropna(), theirs.dropna()).abs().idxmax()
        return both(f"{value!r} is", (ours == value).mean(), (theirs == value).mean(), ".0%")
    if ours.isin([0, 1]).all() and theirs.isin([0, 1]).all():
        return both("true of", ours.mean(), theirs.mean(), ".0%")
    if abs(ours.mean() - theirs.mean()) < abs(ours.std() - theirs.std()):
        return both("spread", ours.std(), theirs.std(), ".4g")
    return both("mean", ours.mean(), theirs.mean(), ".4g")
