"""LightGBM and the other boosters as members of `tabular`."""

from importlib.util import find_spec
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import stats

import xp


class DeepTrees(xp.LightGBM):
    """LightGBM for larger tables. Skewed amounts get the Poisson objective under RMSE.

    Parameters
    ----------
    fewest_rows : int
        A blend leaves it out on fewer training rows, where it adds nothing to shallow trees.
    """

    fewest_rows: int = 3_000

    def suits(self, rows: int) -> bool:
        return rows >= self.fewest_rows

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        if self.objective is None and _are_amounts(y) and stats.skew(y) > 0.9:
            self.objective = "poisson"
            self.extra = {"poisson_max_delta_step": 0.1} | (self.extra or {})
        return super().fit(X, y, sample_weight)


class ForecastTrees(xp.LightGBM):
    """LightGBM that a blend has only under folds by time.

    Amounts get the Poisson objective under RMSE, so that seasons and growth multiply.
    """

    def suits(self, rows: int) -> bool:
        return xp.current().scheme.clock is not None

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        if self.objective is None and _are_amounts(y):
            self.objective = "poisson"
        return super().fit(X, y, sample_weight)


class TimelessColumns(xp.Columns):
    """The columns less the time, by which trees give all later rows the last days' level."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        clock = xp.current().scheme.clock
        if clock and len(clock.columns) == 1 and self.names is None and X.shape[1] > 1:
            X = X.drop(columns=list(clock.columns))
        return super().fit(X, y)


class CatBoostIfInstalled(xp.CatBoost):
    """CatBoost that a blend leaves out where its extra is not installed."""

    def suits(self, rows: int) -> bool:
        return find_spec("catboost") is not None


class XGBoostIfInstalled(xp.XGBoost):
    """XGBoost that a blend leaves out where its extra is not installed."""

    def suits(self, rows: int) -> bool:
        return find_spec("xgboost") is not None


def _are_amounts(y: Any) -> bool:
    values = np.asarray(y)
    is_positive = values.dtype.kind == "f" and 0 <= values.min() < values.max()
    return bool(is_positive and xp.current().control.metric == "rmse")
