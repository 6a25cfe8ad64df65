"""Features of a table's gaps."""

from typing import Any, Self

import numpy as np
import pandas as pd

from xp.core import Array, learnt
from xp.features.blocks import reads_only
from xp.features.column_arrays import arrays_of, frame_of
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

    @reads_only
    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        cells = arrays_of(X)
        columns = [pd.isna(cells[name]).astype(np.int8) for name in self.flagged_]
        if len(self.with_gaps_) > 1:
            columns.append(sum(pd.isna(cells[name]).astype(np.int32) for name in self.with_gaps_))
        return frame_of(zip(self.get_feature_names_out(), columns, strict=True), X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        flags = [f"{name} is missing" for name in self.flagged_]
        return np.array(flags + ["cells missing"] * (len(self.with_gaps_) > 1), dtype=object)
