"""The mean target of each category."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from xp.arrays import Array, as_columns
from xp.component import learnt
from xp.features.categories import many_valued
from xp.features.kinds import CrossFitted
from xp.features.roles import columns_for

_MOST_CLASSES = 20


class TargetEncoding(CrossFitted):
    """How far a category's mean target lies from the overall mean, shrunk by `smoothing` rows.

    A new category lies at zero. There is one column for each target column, or for each of the
    commonest classes. Without `columns`, the categories that have many values.
    """

    columns: str | list[str] | None = None
    smoothing: float = 10.0
    names_: list[str] = learnt()
    classes_: Array | None = learnt()
    shifts_: dict[str, pd.DataFrame] = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        labels = np.asarray(y)
        self.names_ = many_valued(X) if self.columns is None else columns_for(X, self.columns)
        self.classes_ = None
        if labels.dtype.kind != "f" and labels.ndim == 1:
            classes, counts = np.unique(labels, return_counts=True)
            commonest = np.sort(np.argsort(-counts, kind="stable")[:_MOST_CLASSES])
            self.classes_ = classes[1:] if len(classes) == 2 else classes[commonest]
        return self._learn(X, labels)

    def relearn(self, X: pd.DataFrame, y: Array) -> Self:
        fresh: Self = clone(self)
        fresh.names_, fresh.classes_ = self.names_, self.classes_
        return fresh._learn(X, y)

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        parts = [
            shifts.reindex(X[name], fill_value=0.0).set_axis(X.index).add_prefix(f"{name} target ")
            for name, shifts in self.shifts_.items()
        ]
        return pd.concat(parts, axis=1) if parts else None

    def _learn(self, X: pd.DataFrame, y: Array) -> Self:
        targets = as_columns(y) if self.classes_ is None else y[:, None] == self.classes_
        centred = (targets - targets.mean(axis=0)).T
        self.shifts_ = {}
        for name in self.names_:
            codes, values = pd.factorize(X[name], use_na_sentinel=False)
            sums = np.column_stack([np.bincount(codes, target) for target in centred])
            shifts = sums / (np.bincount(codes)[:, None] + self.smoothing)
            self.shifts_[name] = pd.DataFrame(shifts, values, self.classes_)
        return self
