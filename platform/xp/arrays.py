"""Array types and helpers shared by the whole platform."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]


def as_columns(values: Any) -> Array:
    """`values` with one row per item, also where each item is a single number."""
    array = np.asarray(values)
    return array[:, None] if array.ndim == 1 else array


def take(values: Any, index: Array) -> Any:
    """The rows of a frame, array, sparse matrix or any indexable block. None stays None."""
    if values is None:
        return None
    return values.iloc[index] if hasattr(values, "iloc") else values[index]


def spans(starts: Array, stops: Array) -> tuple[Array, Array]:
    """All the positions in some ranges, and for each the number of its range."""
    sizes = stops - starts
    positions = np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)
    return positions, np.repeat(np.arange(len(sizes)), sizes)
