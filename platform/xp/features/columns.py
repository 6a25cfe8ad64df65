"""A table's own columns as features."""

from typing import Any, Self

import pandas as pd
from pandas.api.types import is_numeric_dtype

from xp.component import learnt
from xp.context import current
from xp.errors import listed
from xp.features.kinds import LabelFree
from xp.reading.tables import find_column


class Columns(LabelFree):
    """Numbers as they are and text as categories. A category that is new counts as missing.

    Without `names`, every column but the group column and those that hold a single value.
    """

    names: list[str] | None = None
    categories_: dict[str, pd.Index | None] = learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        if self.names is None:
            constant = [name for name in X if X[name].nunique(dropna=False) < 2]
            if constant:
                current().report.note(f"Left out constant columns: {listed(constant)}.")
            left_out = {*constant, current().resources.get("group_column")}
            names = [name for name in X if name not in left_out]
        else:
            names = [find_column(name, list(X), "the table") for name in self.names]
        self.categories_ = {
            name: None if is_numeric_dtype(X[name]) else pd.Categorical(X[name]).categories
            for name in names
        }
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        def column(name: str, categories: pd.Index | None) -> Any:
            if categories is None:
                return X[name]
            return pd.Categorical.from_codes(categories.get_indexer(X[name]), categories)

        return pd.DataFrame(
            {name: column(name, known) for name, known in self.categories_.items()}, index=X.index
        )
