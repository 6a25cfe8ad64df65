"""Label-free features of a table's categories."""

from typing import Any, Self

import numpy as np
import pandas as pd

from xp.core import Array, learnt
from xp.features.blocks import reads_only
from xp.features.column_arrays import arrays_of, frame_of, looked_up
from xp.features.kinds import LabelFree
from xp.features.roles import columns_for

_MANY_VALUES = 20  # with fewer, a model learns each value by itself
_VALUES_OF_AN_ENTITY = 100
_MOST_AGGREGATES = 12
_FEWEST_ROWS_IN_A_GROUP = 3


def many_valued(X: pd.DataFrame, many: int = _MANY_VALUES) -> list[str]:
    """The categories with many values, starting with the one that has most."""
    counts = {name: X[name].nunique() for name in columns_for(X, None, "category")}
    return sorted((name for name in counts if counts[name] > many), key=lambda n: -counts[n])


class Counts(LabelFree):
    """How many rows share a row's value.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns to count. By default, every category with more than 20 values.

    Examples
    --------
    >>> rows = pd.DataFrame({"city": ["Oslo", "Rome", "Oslo"]})
    >>> xp.Counts("city").fit_transform(rows)["city count"].tolist()
    [2.0, 1.0, 2.0]
    """

    columns: str | list[str] | None = None
    counts_: dict[str, pd.Series] = learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        names = many_valued(X) if self.columns is None else columns_for(X, self.columns)
        self.counts_ = {name: X[name].value_counts(dropna=False) for name in names}
        return self

    @reads_only
    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        cells = arrays_of(X)
        # A new value is as rare as one that was seen once.
        columns = [
            looked_up(each, cells[name], 1).astype(np.float32)
            for name, each in self.counts_.items()
        ]
        return frame_of(zip(self.get_feature_names_out(), columns, strict=True), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array([f"{name} count" for name in self.counts_], dtype=object)


class GroupAggregates(LabelFree):
    """How far a number lies from its mean among the rows that share a category.

    Parameters
    ----------
    by : str or list of str, optional
        The categories. By default, the task's group column and those with over 100 values.
    of : str or list of str, optional
        The numbers. By default, those that differ most between the groups.
    """

    by: str | list[str] | None = None
    of: str | list[str] | None = None
    means_: dict[str, pd.DataFrame] = learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        keys = columns_for(X, self.by, "group")
        if self.by is None:
            most_groups = len(X) / _FEWEST_ROWS_IN_A_GROUP
            keys += many_valued(X, _VALUES_OF_AN_ENTITY)
            keys = [key for key in keys if X[key].nunique() <= most_groups][:3]
        self.means_ = {}
        for key in keys:
            names = [name for name in columns_for(X, self.of, "number") if name != key]
            groups = X[names].groupby(X[key].to_numpy(), dropna=False, sort=False)
            means = groups.mean()
            if self.of is None:
                between = (means - X[names].mean()).pow(2).mul(groups.size(), axis=0).sum()
                explained = (between / X[names].var()).dropna()
                means = means[explained.nlargest(_MOST_AGGREGATES // len(keys)).index]
            self.means_[key] = means
        return self

    @reads_only
    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        cells, columns = arrays_of(X), []
        for key, means in self.means_.items():
            of_groups = zip(means.columns, looked_up(means, cells[key], np.nan).T, strict=True)
            columns += [np.asarray(cells[name]) - mean for name, mean in of_groups]
        return frame_of(zip(self.get_feature_names_out(), columns, strict=True), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        pairs = ((name, key) for key, means in self.means_.items() for name in means)
        return np.array([f"{name} less its mean by {key}" for name, key in pairs], dtype=object)
