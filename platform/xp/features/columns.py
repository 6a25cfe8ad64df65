"""A table's own columns as features."""

from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from xp.core import Array, current, learnt, listed
from xp.features.blocks import reads_only
from xp.features.column_arrays import Column, arrays_of, as_days, derived, frame_of, positions_in
from xp.features.kinds import LabelFree
from xp.features.roles import column_roles, columns_for

_LEFT_OUT = {
    "constant": "Left out constant columns",
    "identifier": "Left out identifier columns",
    "text": "Free text, which only xp.Words and xp.Topics use",
}


class Columns(LabelFree):
    """Numbers as they are, dates as days and text as categories. A new category is missing.

    Parameters
    ----------
    names : list of str, optional
        The columns to use. By default all but the group column, constants, identifiers and free
        text.

    Examples
    --------
    >>> rows = pd.DataFrame({"x": [1.5, 2.5], "city": ["Oslo", "Rome"]})
    >>> xp.Columns().fit_transform(rows).dtypes.astype(str).tolist()
    ['float64', 'category']
    """

    names: list[str] | None = None
    categories_: dict[str, pd.Index | None] = learnt()
    uses_seed = False
    is_instant = True

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        names = self._useful(X) if self.names is None else columns_for(X, self.names)
        self.categories_ = dict.fromkeys(names)
        for name in names:
            if not (is_numeric_dtype(X[name]) or is_datetime64_any_dtype(X[name])):
                self.categories_[name] = pd.Categorical(X[name]).categories
        return self

    @reads_only
    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        cells = arrays_of(X)

        def column(name: str, categories: pd.Index | None) -> Column:
            if categories is None:
                return as_days(cells[name]) if cells[name].dtype.kind == "M" else None
            codes, dtype = (
                positions_in(categories, cells[name]),
                derived(categories, pd.CategoricalDtype),
            )
            return pd.Categorical.from_codes(codes, dtype=dtype, validate=False)

        columns = ((name, column(name, known)) for name, known in self.categories_.items())
        return frame_of(columns, X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(list(self.categories_), dtype=object)

    @staticmethod
    def _useful(X: pd.DataFrame) -> list[str]:
        roles = column_roles(X)
        useful = [name for name, role in roles.items() if role in ("number", "category", "date")]
        if not useful and "text" not in roles.values():  # then they are all there is to learn from
            useful = [name for name, role in roles.items() if role == "identifier"]
            useful = [name for name in useful if name not in current().scheme.unlearnt]
        for kind, heading in _LEFT_OUT.items():
            if names := [name for name in X if roles[name] == kind and name not in useful]:
                current().report.note(f"{heading}: {listed(names)}.")
        return useful
