"""Features of a table's dates."""

from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from xp.core import InputError, learnt
from xp.features.kinds import LabelFree
from xp.features.roles import columns_for

_PARTS = ("month", "day", "day_of_week", "day_of_year", "hour", "minute")
_MOST_DATES_PAIRED = 5


class Dates(LabelFree):
    """The place of each date in its year, month, week and day, and the days between dates.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns of dates. By default, all of them.
    """

    columns: str | list[str] | None = None
    parts_: dict[str, list[str]] = learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.parts_ = {}
        for name in columns_for(X, self.columns, "date"):
            if not is_datetime64_any_dtype(X[name]):
                raise InputError(f"The column {name!r} holds no dates.")
            self.parts_[name] = [p for p in _PARTS if getattr(X[name].dt, p).nunique() > 1]
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        if not self.parts_:
            return None
        moments = {name: X[name].array for name in self.parts_}
        columns = {
            f"{name} {part.replace('_', ' ')}": getattr(moments[name], part)
            for name, parts in self.parts_.items()
            for part in parts
        }
        for first, second in combinations(list(self.parts_)[:_MOST_DATES_PAIRED], 2):
            start, end = (moments[name].to_numpy("datetime64[us]") for name in (first, second))
            columns[f"days from {first} to {second}"] = (end - start) / np.timedelta64(1, "D")
        values = np.array(list(columns.values()), dtype=np.float32).T
        return pd.DataFrame(values, X.index, list(columns), copy=False) if columns else None
