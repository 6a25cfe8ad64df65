"""The mean target of each category."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from xp.arrays import Array, as_columns
from xp.component import learnt
from xp.features.kinds import CrossFitted
from xp.reading.tables import find_column


class TargetEncoding(CrossFitted):
    """How far a category's mean target lies from the overall mean, shrunk by `smoothing` rows.

    A new category lies at zero. With several classes there is one column for each.
    """

    columns: str | list[str]
    smoothing: float = 10.0
    classes_: Array | None = learnt()
    shifts_: dict[str, pd.DataFrame] = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        labels = np.asarray(y)
        classes = None if labels.dtype.kind == "f" else np.unique(labels)
        self.classes_ = classes[1:] if classes is not None and len(classes) == 2 else classes
        return self._learn(X, labels)

    def relearn(self, X: pd.DataFrame, y: Array) -> Self:
        fresh: Self = clone(self)
        fresh.classes_ = self.classes_
        return fresh._learn(X, y)

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        parts = [
            shifts.reindex(X[name], fill_value=0.0).set_axis(X.index).add_prefix(f"{name} target ")
            for name, shifts in self.shifts_.items()
        ]
        return pd.concat(parts, axis=1)

    def _learn(self, X: pd.DataFrame, y: Array) -> Self:
        targets = as_columns(y) if self.classes_ is None else y[:, None] == self.classes_
        centred = pd.DataFrame(targets - targets.mean(axis=0), index=X.index, columns=self.classes_)
        self.shifts_ = {}
        for wanted in [self.columns] if isinstance(self.columns, str) else self.columns:
            name = find_column(wanted, list(X), "the table")
            by_category = centred.groupby(X[name], dropna=False)
            self.shifts_[name] = by_category.sum().div(by_category.size() + self.smoothing, axis=0)
        return self
