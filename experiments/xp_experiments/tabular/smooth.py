"""The base of the models that learn from scaled columns."""

from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils.metaestimators import available_if
from threadpoolctl import threadpool_limits

import xp
from xp_experiments.tabular.scaling import Scaled, Scaler, TargetScale

_FEWEST_ROWS = 5


class SmoothModel(xp.Model):
    """A subclass learns classes numbered from 0, or standardised values.

    Parameters
    ----------
    random_state : int, optional
        The seed. By default the run's.
    """

    random_state: int | None = None
    scaler_: Scaler = xp.learnt()
    target_scale_: TargetScale | None = xp.learnt()
    constant_: xp.Array | None = xp.learnt()
    factor_: float = xp.learnt()

    rows_at_once: ClassVar[int] = 10_000

    def learn(self, scaled: Scaled, y: xp.Array, weights: xp.Array | None) -> None:
        raise NotImplementedError

    def outputs(self, scaled: Scaled) -> xp.Array:
        """A probability for each class, or one value for each row."""
        raise NotImplementedError

    def row_limit(self, X: xp.Blocks) -> int:
        """How many rows it can learn from in reasonable time and memory."""
        return len(X)

    def fit(self, X: Any, y: Any, sample_weight: xp.Array | None = None) -> Self:
        blocks, y = xp.Blocks.of(X), np.asarray(y)
        self.scaler_, rows = Scaler(blocks), np.arange(len(y))
        if (limit := self.row_limit(blocks)) < len(y):
            xp.current().report.note(f"{type(self).__name__} learns from {limit:,} of the rows.")
            rows = np.sort(np.random.default_rng(self.random_state or 0).permutation(rows)[:limit])
            blocks, y = blocks[rows], y[rows]
        if not xp.is_classification(y):
            self.target_scale_ = TargetScale.of(y)
            targets, usual = self.target_scale_.forward(y), np.zeros(())
        else:
            self.target_scale_, (self.classes_, targets) = None, np.unique(y, return_inverse=True)
            usual = np.bincount(targets) / len(y)
        self.constant_ = usual if len(y) < _FEWEST_ROWS or not np.ptp(targets) else None
        self.factor_ = 1.0
        if self.constant_ is None:
            threads = xp.current().threads_for(len(y) * len(self.scaler_.coded.names))
            with xp.current().on_rows(rows), threadpool_limits(threads, "blas"):
                self.learn(self.scaler_(blocks), targets, xp.take(sample_weight, rows))
        if (
            self.target_scale_
            and self.target_scale_.logarithmic
            and xp.current().control.metric != "mae"
        ):
            # The mean of logarithms leads back to less than the mean.
            some = np.arange(len(y))[:: -(-len(y) // self.rows_at_once)]
            self.factor_ = y[some].sum() / self.predict(blocks[some]).sum()
        return self

    @available_if(lambda self: hasattr(self, "classes_"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> xp.Array:
        return self._outputs(xp.Blocks.of(X))

    def predict(self, X: Any) -> xp.Array:
        outputs = self._outputs(xp.Blocks.of(X))
        if self.target_scale_ is None:
            return np.asarray(self.classes_[outputs.argmax(axis=1)])
        return self.target_scale_.backward(outputs) * self.factor_

    def _outputs(self, X: xp.Blocks) -> xp.Array:
        if self.constant_ is not None:
            return np.broadcast_to(self.constant_, (len(X), *self.constant_.shape))
        if len(X) <= self.rows_at_once:
            return self.outputs(self.scaler_(X))
        parts = xp.batched(np.arange(len(X)), self.rows_at_once)
        return np.concatenate([self.outputs(self.scaler_(X[rows])) for rows in parts])
