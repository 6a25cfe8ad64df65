"""Features of a table's dates."""

from itertools import combinations
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from xp.core import Array, InputError, learnt
from xp.features.column_arrays import frame_of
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

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        moments = {name: X[name].array for name in self.parts_}
        columns = [getattr(moments[n], part) for n, parts in self.parts_.items() for part in parts]
        for pair in self._pairs():
            start, end = (moments[name].to_numpy("datetime64[us]") for name in pair)
            columns.append((end - start) / np.timedelta64(1, "D"))
        if not columns:
            return frame_of([], X)
        values = np.array(columns, dtype=np.float32).T
        return pd.DataFrame(values, X.index, list(self.get_feature_names_out()), copy=False)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        names = [f"{n} {p.replace('_', ' ')}" for n, parts in self.parts_.items() for p in parts]
        return np.array(names + [f"days from {a} to {b}" for a, b in self._pairs()], dtype=object)

    def _pairs(self) -> list[tuple[str, str]]:
        return list(combinations(list(self.parts_)[:_MOST_DATES_PAIRED], 2))
