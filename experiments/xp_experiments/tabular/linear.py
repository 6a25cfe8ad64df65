"""An additive model: a line with a few bends for each number, and a weight for each category."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression, Ridge

import xp
from xp_experiments.tabular.scaling import Scaled
from xp_experiments.tabular.smooth import SmoothModel

_PENALTIES = (1000.0, 200.0, 40.0, 8.0, 1.6, 0.3, 0.06, 0.01)
_MOST_CELLS = 15_000_000
_MOST_BENDS = 2_000
_ROWS_TO_CHOOSE_ON = 400  # held out, in up to three tries


class Linear(SmoothModel):
    """Ridge or logistic regression on piecewise-linear numbers, categories and words.

    Parameters
    ----------
    penalty : float, optional
        The strength of the L2 penalty. By default it is chosen on held-out training rows.
    bends : int
        How many knots each number gets.
    """

    penalty: float | None = None
    bends: int = 6
    knots_: list[xp.Array] = xp.learnt()
    regression_: Any = xp.learnt()

    def row_limit(self, X: xp.Blocks) -> int:
        width = len(self.scaler_.scales) * (self.bends + 1) + len(self.scaler_.levels)
        return max(2_000, _MOST_CELLS // max(1, width))

    def learn(self, scaled: Scaled, y: xp.Array, weights: xp.Array | None) -> None:
        bends = min(self.bends, _MOST_BENDS // max(1, scaled.numbers.shape[1]))
        self.knots_ = [_knots(column, bends) for column in scaled.numbers.T]
        design = self._design(scaled)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            penalty = self.penalty or _best_penalty(design, y, weights)
            self.regression_ = _penalised(_regression(y), penalty).fit(design, y, weights)
        xp.current().report.numbers["penalty"] = penalty

    def outputs(self, scaled: Scaled) -> xp.Array:
        predict = getattr(self.regression_, "predict_proba", self.regression_.predict)
        return np.asarray(predict(self._design(scaled)))

    def _design(self, scaled: Scaled) -> Any:
        origins = np.repeat(np.arange(len(self.knots_)), [len(each) - 1 for each in self.knots_])
        starts, ends = (
            np.concatenate([np.zeros(0, np.float32), *(each[part] for each in self.knots_)])
            for part in (slice(-1), slice(1, None))
        )
        ramps = np.clip((scaled.numbers[:, origins] - starts) / (ends - starts), 0, 1) - 0.5
        dense = np.hstack([scaled.numbers, ramps], dtype=np.float64)
        indicators = self.scaler_.indicators(scaled)
        if scaled.words is None and indicators.shape[1] <= 2 * dense.shape[1]:
            return np.hstack([dense, indicators.toarray()])
        words = [] if scaled.words is None else [2 * scaled.words]
        return sparse.hstack([sparse.csr_matrix(dense), indicators, *words], "csr", np.float64)


def _knots(column: xp.Array, bends: int) -> xp.Array:
    """Quantiles of the distinct values, so that a column of mostly zeros still gets its bends."""
    values = np.unique(column)
    if len(values) < 3 or not bends:
        return values[:1]
    return np.unique(np.quantile(values, np.linspace(0, 1, bends + 2), method="nearest"))


def _regression(y: xp.Array) -> Any:
    if not xp.is_classification(y):
        return Ridge()
    return LogisticRegression(max_iter=100, tol=3e-4, warm_start=True)


def _penalised(regression: Any, penalty: float) -> Any:
    if isinstance(regression, Ridge):
        return regression.set_params(alpha=penalty)
    return regression.set_params(C=5 / penalty)


def _best_penalty(design: Any, y: xp.Array, weights: xp.Array | None) -> float:
    """From the strongest down, until the held-out loss stops falling."""
    context, tries = xp.current(), int(np.clip(_ROWS_TO_CHOOSE_ON * 4 // len(y), 1, 3))
    splits = [replace(context, seed=context.seed + n).inner_split(y, 0.25) for n in range(tries)]
    fits = [(_regression(y), design[rows], rows, held) for rows, held in splits if len(held)]
    best, least = 1.0, np.inf
    for penalty in _PENALTIES if fits else ():
        loss = 0.0
        for regression, part, rows, held in fits:
            _penalised(regression, penalty).fit(part, y[rows], xp.take(weights, rows))
            loss += _loss(regression, design[held], y[held])
        if loss > least - 1e-4 * len(fits):
            break
        best, least = penalty, loss
        if context.is_out_of_time():
            break
    return best


def _loss(regression: Any, design: Any, y: xp.Array) -> float:
    if isinstance(regression, Ridge):
        return float(np.mean((regression.predict(design) - y) ** 2))
    return float(-np.log(regression.predict_proba(design)[np.arange(len(y)), y] + 1e-4).mean())
