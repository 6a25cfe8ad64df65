"""What the feature sets share in laying out their columns."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd

import xp

Columns: TypeAlias = dict[str, xp.Array]


def unordered(name: str, first: xp.Array, second: xp.Array) -> Columns:
    """A measure of each question as two columns that do not depend on which came first."""
    return {f"{name}_min": np.minimum(first, second), f"{name}_max": np.maximum(first, second)}


def prefixed(prefix: str, columns: Columns) -> Columns:
    return {f"{prefix}_{name}": values.astype(np.float32) for name, values in columns.items()}


def as_frame(columns: Mapping[str, xp.Array], pairs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(columns, index=pairs.index, dtype=np.float32)
