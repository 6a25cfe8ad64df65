"""The mean target of each category."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from xp.core import Array, as_columns, is_classification, learnt
from xp.features.blocks import reads_only
from xp.features.categories import many_valued
from xp.features.column_arrays import arrays_of, frame_of, looked_up, sums_by_code
from xp.features.kinds import CrossFitted
from xp.features.roles import columns_for

_MOST_CLASSES = 20
_FEWEST_SPIKES = 5
_SPIKE_HEIGHT = 3.0  # standard errors
_FEWEST_ROWS_IN_A_SPIKE = 5


class TargetEncoding(CrossFitted):
    """Replace each category with how far its mean target lies from the overall mean.

    A training row is encoded from other rows' labels only, so the result does not leak. A new
    category lies at zero. There is one column for each target column, or for each of the
    commonest classes.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns to encode. By default, categories with more than 20 values, and numbers whose
        neighbouring values differ sharply.
    smoothing : float
        The mean is shrunk as if the category had so many more rows at the overall mean.

    Examples
    --------
    >>> rows = pd.DataFrame({"city": ["Oslo", "Oslo", "Rome", "Rome"]})
    >>> encoding = xp.TargetEncoding("city", smoothing=0).fit(rows, np.array([1, 1, 0, 0]))
    >>> encoding.transform(rows).iloc[:, 0].tolist()
    [0.5, 0.5, -0.5, -0.5]
    """

    columns: str | list[str] | None = None
    smoothing: float = 10.0
    names_: list[str] = learnt()
    classes_: Array | None = learnt()
    shifts_: dict[str, pd.DataFrame] = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        labels, self.classes_ = np.asarray(y), None
        if is_classification(labels) and labels.ndim == 1:
            classes, counts = np.unique(labels, return_counts=True)
            commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])
            self.classes_ = classes[1:] if len(classes) == 2 else classes[commonest]
        self.names_ = columns_for(X, self.columns, "number")
        if self.columns is None:
            targets = self._centred(labels)
            self.names_ = many_valued(X) + [n for n in self.names_ if _is_spiky(X[n], targets)]
        return self._learn(X, labels)

    @property
    def is_idle(self) -> bool:
        return not self.names_

    def relearn(self, X: pd.DataFrame, y: Array) -> Self:
        fresh: Self = clone(self)
        fresh.names_, fresh.classes_ = self.names_, self.classes_
        return fresh._learn(X, y)

    @reads_only
    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        cells = arrays_of(X)
        parts = [looked_up(shifts, cells[name], 0).T for name, shifts in self.shifts_.items()]
        columns = (column for part in parts for column in part)
        return frame_of(zip(self.get_feature_names_out(), columns, strict=True), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        pairs = ((name, each) for name, shifts in self.shifts_.items() for each in shifts.columns)
        return np.array([f"{name} target {each}" for name, each in pairs], dtype=object)

    def _learn(self, X: pd.DataFrame, y: Array) -> Self:
        targets, self.shifts_ = self._centred(y), {}
        for name in self.names_:
            codes, values = pd.factorize(X[name], use_na_sentinel=False)
            shifts = sums_by_code(codes, targets) / (np.bincount(codes)[:, None] + self.smoothing)
            self.shifts_[name] = pd.DataFrame(shifts, values, self.classes_, dtype=np.float32)
        return self

    def _centred(self, y: Array) -> Array:
        targets = as_columns(y) if self.classes_ is None else y[:, None] == self.classes_
        return np.asarray(targets - targets.mean(axis=0))


def _is_spiky(column: pd.Series, targets: Array) -> bool:
    """Whether several values have a mean target well above, or below, both their neighbours'."""
    head = column.to_numpy()[:5_000]
    if not 2 * _FEWEST_SPIKES < len(pd.unique(head)) < len(head) / 2:
        return False
    codes = pd.factorize(column, sort=True, use_na_sentinel=False)[0]
    counts = np.bincount(codes)[:, None]
    is_common = counts[:, 0] >= _FEWEST_ROWS_IN_A_SPIKE
    means, counts = (sums_by_code(codes, targets) / counts)[is_common], counts[is_common]
    errors = targets.std(axis=0) * np.sqrt(1 / counts[1:] + 1 / counts[:-1])
    steps = np.diff(means, axis=0)
    turns = np.sign(steps) * (np.abs(steps) > _SPIKE_HEIGHT * errors)
    spikes = (turns[1:] * turns[:-1] < 0).sum(axis=0).max()
    return bool(spikes >= max(_FEWEST_SPIKES, len(means) / 20))
