"""Adversarial validation: if a model can tell test rows from training rows, they differ."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy import stats

from xp.core import Array, Truth
from xp.evaluation.metrics import find_metric
from xp.models.boosting import LightGBM

FEWEST_ROWS = 20

_SMALLEST_AUC = 0.55
_MOST_NAMED = 5
_MOST_LEVELS = 50


@dataclass(frozen=True)
class Drift:
    auc: float
    names: list[str]  # the columns behind it
    is_test: Array  # each row's probability of being a test row: training rows, then test rows


def find_drift(
    ours: pd.DataFrame, theirs: pd.DataFrame, half: Array, units: tuple[int, int] | None = None
) -> Drift | None:
    """Each `half` of the rows is judged by a model of the other.

    `units` counts the independent things among each file's rows, where rows come in groups.
    """
    if min(len(ours), len(theirs)) < FEWEST_ROWS or ours.empty:
        return None
    X = _common_values(ours, theirs)
    is_test = (np.arange(len(X)) >= len(ours)).astype(int)
    shares, ranks, gains = np.empty(len(X)), np.empty((len(X), 1)), pd.Series(0.0, X.columns)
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
        shares[~learnt] = model.predict_proba(X[~learnt])[:, -1]
        ranks[~learnt, 0] = stats.rankdata(shares[~learnt]) / sum(~learnt)
        gains = gains.add(pd.Series(model.importances(), dtype=float), fill_value=0)
    auc = find_metric("roc_auc")(Truth(X.index, is_test), ranks)
    sizes = units or (len(ours), len(theirs))
    chance = np.sqrt((1 / sizes[0] + 1 / sizes[1]) / 12)  # the AUC's standard error
    if auc < max(_SMALLEST_AUC, 0.5 + 3.5 * chance):
        return None
    gains = gains.sort_values(ascending=False)
    gaps = {name: _gap(X[name][: len(ours)], X[name][len(ours) :]) for name in gains.index[:50]}
    telling = max(0.1, 8 * chance, max(gaps.values()) / 3)
    names = [n for n in gaps if gaps[n] >= telling or gains[n] >= gains.iloc[0] / 3]
    return Drift(auc, names[:_MOST_NAMED], shares)


def shifted_columns(ours: pd.DataFrame, theirs: pd.DataFrame) -> list[str]:
    """Those that differ by themselves, by Kolmogorov's test. It costs far less than a model."""
    if min(len(ours), len(theirs)) < FEWEST_ROWS or ours.empty:
        return []
    level = 0.001 / ours.shape[1]
    critical = np.sqrt(np.log(2 / level) / 2 * (1 / len(ours) + 1 / len(theirs)))
    X = _common_values(ours, theirs)
    return [n for n in X if _gap(X[n][: len(ours)], X[n][len(ours) :]) > max(critical, 0.05)]


def share_gaps(ours: pd.Series, theirs: pd.Series) -> pd.Series:
    first, second = (each.value_counts(normalize=True, dropna=False) for each in (ours, theirs))
    return first.sub(second, fill_value=0)


def _common_values(ours: pd.DataFrame, theirs: pd.DataFrame) -> pd.DataFrame:
    X = pd.concat([ours, theirs], ignore_index=True)
    for name in X.columns[~X.dtypes.map(is_numeric_dtype)]:  # rare values would be learnt by heart
        X[name] = X[name].where(X[name].isin(X[name].value_counts().index[:_MOST_LEVELS]))
    return X


def _gap(ours: pd.Series, theirs: pd.Series) -> float:
    """The largest difference between the two distributions, from 0 to 1."""
    if not is_numeric_dtype(ours):
        return float(share_gaps(ours, theirs).abs().max())
    both = [np.sort(each.to_numpy(np.float64, na_value=np.nan)) for each in (ours, theirs)]
    first, second = (each.searchsorted(np.concatenate(both), "right") / len(each) for each in both)
    return float(np.abs(first - second).max())
