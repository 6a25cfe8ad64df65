"""Trees for test rows that come later."""

from typing import Any, Self

import numpy as np
import pandas as pd

import xp


class TimelessColumns(xp.Columns):
    """The columns less the time, by which trees give all later rows the last days' level."""

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        clock = xp.current().scheme.clock
        if clock and len(clock.columns) == 1 and self.names is None and X.shape[1] > 1:
            X = X.drop(columns=list(clock.columns))
        return super().fit(X, y)


class ForecastTrees(xp.LightGBM):
    """LightGBM that a blend has only under folds by time.

    Amounts that are never negative get the Poisson objective where the metric is RMSE, so that
    seasons and growth multiply.
    """

    def suits(self, rows: int) -> bool:
        return xp.current().scheme.clock is not None

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        values = np.asarray(y)
        are_amounts = values.dtype.kind == "f" and values.min() >= 0 and values.max() > 0
        if self.objective is None and are_amounts and xp.current().control.metric == "rmse":
            self.objective = "poisson"
        return super().fit(X, y, sample_weight)
