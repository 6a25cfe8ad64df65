"""Features of a table's gaps."""

from typing import Any, Self

import numpy as np
import pandas as pd

from xp.core import learnt
from xp.features.kinds import LabelFree

_MOST_FLAGS = 20


class Missing(LabelFree):
    """How many cells of a row are missing, and flags for the columns that have most gaps.

    Columns whose gaps fall in the same rows share one flag.
    """

    with_gaps_: list[str] = learnt()
    flagged_: list[str] = learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        gaps = {name: count for name in X if 0 < (count := X[name].isna().sum()) < len(X)}
        self.with_gaps_ = sorted(gaps, key=lambda name: -gaps[name])
        by_pattern: dict[bytes, str] = {}
        for name in self.with_gaps_:
            if len(by_pattern) < _MOST_FLAGS:
                by_pattern.setdefault(np.packbits(X[name].isna()).tobytes(), name)
        self.flagged_ = list(by_pattern.values())
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        columns = {f"{name} is missing": X[name].isna().to_numpy(np.int8) for name in self.flagged_}
        if len(self.with_gaps_) > 1:
            columns["cells missing"] = sum(X[n].isna().to_numpy(np.int32) for n in self.with_gaps_)
        return pd.DataFrame(columns, index=X.index) if columns else None
