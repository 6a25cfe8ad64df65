"""Some rows, as plain columns that a small model can judge."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from xp.core import Array
from xp.features.matrices import in_days
from xp.features.roles import column_roles
from xp.features.sequences import Sequences
from xp.features.traits import plain

MOST_ROWS = 10_000

_WIDEST_BLOCK = 300  # wider ones, such as embeddings, have no column worth naming
_STRETCHES = 20
_TEXT_MARKS = {
    "ends with punctuation": r"\pP\s*$",
    "has capitals": r"\p{Lu}",
    "has digits": r"\d",
    "has symbols": r"\pS",
}


def sampled(positions: Array, most: int = MOST_ROWS) -> Array:
    return np.sort(np.random.default_rng(0).permutation(positions)[:most])


def halves(count: int, groups: Array | None) -> Array:
    """A mask that keeps groups whole, or without them, neighbouring rows, which are often kin."""
    if groups is not None and len(np.unique(groups)) > 1:
        return np.asarray(np.unique(groups, return_inverse=True)[1] % 2 == 0)
    return np.asarray(np.arange(count) * min(_STRETCHES, count) // count % 2 == 0)


def usable_columns(frames: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """The columns that a model can use, with free text told by its form."""
    roles = column_roles(plain(frames[0]))

    def columns(frame: pd.DataFrame) -> Iterator[tuple[str, Any]]:
        for name, column in plain(frame).items():
            if roles[name] == "text":
                text = column.fillna("")
                yield f"{name} length", text.str.len()
                for mark, pattern in _TEXT_MARKS.items():
                    yield f"{name} {mark}", text.str.contains(pattern).astype(np.float32)
            elif roles[name] not in ("identifier", "group"):
                yield name, in_days(column)

    return [pd.DataFrame(dict(columns(each)), index=range(len(each))) for each in frames]


def as_frame(block: Any) -> pd.DataFrame:
    """The columns of a block that can be judged one by one."""
    if isinstance(block, Sequences):
        return pd.DataFrame({"length": block.lengths})
    if not isinstance(block, pd.DataFrame | np.ndarray) or block.ndim != 2:
        return pd.DataFrame()
    is_nameless = isinstance(block, np.ndarray) and block.shape[1] > _WIDEST_BLOCK
    return pd.DataFrame() if is_nameless else plain(pd.DataFrame(block).iloc[:, :_WIDEST_BLOCK])


def as_numbers(column: pd.Series) -> Array:
    """Finite numbers or NaN, with categories in an arbitrary order."""
    if not is_numeric_dtype(column := in_days(column)):
        return np.asarray(pd.factorize(column)[0], dtype=np.float64)
    return np.asarray(np.clip(column.to_numpy(np.float64, na_value=np.nan), -1e30, 1e30))
