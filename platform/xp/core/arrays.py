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
    """Pick rows by position.

    Parameters
    ----------
    values : object
        A frame, array, sparse matrix or any block that positions can index. None stays None.
    index : array
        The positions.
    """
    if values is None:
        return None
    return values.iloc[index] if hasattr(values, "iloc") else values[index]


def concatenate_ranges(starts: Array, stops: Array) -> tuple[Array, Array]:
    """List all the positions in some ranges, and for each the number of its range.

    Parameters
    ----------
    starts, stops : array
        Where each range starts, and the position after its end.
    """
    sizes = stops - starts
    positions = np.arange(sizes.sum()) + np.repeat(stops - np.cumsum(sizes), sizes)
    return positions, np.repeat(np.arange(len(sizes)), sizes)


def batched(items: Any, size: int) -> list[Any]:
    """Cut a sequence into consecutive slices. Only the last may be shorter.

    Parameters
    ----------
    items : list, array or DataFrame
        What to cut, along its first axis.
    size : int
        The length of a slice.

    Examples
    --------
    >>> xp.batched([1, 2, 3, 4, 5], 2)
    [[1, 2], [3, 4], [5]]
    """
    return [items[start : start + size] for start in range(0, len(items), size)]


def is_classification(y: Array) -> bool:
    """Tell classes from values. Floats are values, and everything else is a class.

    Parameters
    ----------
    y : array
        The labels that a feature set or model is fitted on.
    """
    return y.dtype.kind != "f"


def mean_and_std(values: Array, trim: float = 0.0) -> tuple[Any, Any]:
    """Compute what standardises each column. A constant column has a deviation of exactly 0.

    Parameters
    ----------
    values : array
        One column, whose gaps are ignored, or a matrix without gaps.
    trim : float
        The share of one column's values at each end that is clipped first, unless that would
        leave it constant.
    """
    if values.ndim == 1 and not len(values := values[np.isfinite(values)]):
        return 0.0, 0.0
    if trim and np.ptp(trimmed := np.clip(values, *np.quantile(values, [trim, 1 - trim]))):
        values = trimmed
    return values.mean(axis=0), values.std(axis=0) * (np.ptp(values, axis=0) > 0)
