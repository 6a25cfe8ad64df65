"""Ways to divide rows by one column."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array

_QUANTILES = [0.02, 0.05, *np.arange(1, 10) / 10, 0.95, 0.98]
_MOST_VALUES = 50
_SHARE_OF_A_CODE = 0.02
_BINS = 8


@dataclass(frozen=True)
class Condition:
    text: str
    holds: Array  # for each row


def conditions(name: str, column: pd.Series) -> Iterator[Condition]:
    """Each frequent value, and each side of some cuts. A number may be a code, as a shop's is."""
    ordered = is_ordered(column)
    for text, holds in _values(column, _SHARE_OF_A_CODE if ordered else 0):
        yield Condition(f"{name} = {text}", holds)
    if ordered:
        for cut in _cuts(column, _QUANTILES):
            yield Condition(f"{name} ≤ {written(cut)}", _mask(column <= cut))
            yield Condition(f"{name} > {written(cut)}", _mask(column > cut))
    if column.hasnans:
        yield Condition(f"{name} is missing", _mask(column.isna()))


def levels(column: pd.Series) -> Iterator[Condition]:
    """Each row meets exactly one of them."""
    rest = _mask(column.notna())
    if is_ordered(column) and column.nunique() > 2 * _BINS:
        cuts = _cuts(column, np.arange(1, _BINS) / _BINS)
        for before, cut in zip([None, *cuts], cuts, strict=False):
            start = "up" if before is None else f"over {written(before)}"
            yield Condition(f"{start} to {written(cut)}", holds := rest & _mask(column <= cut))
            rest = rest & ~holds
        yield Condition(f"over {written(cuts[-1])}", rest)
    else:
        for text, holds in _values(column):
            yield Condition(text, holds)
            rest = rest & ~holds
        yield Condition("(other values)", rest)
    yield Condition("(missing)", _mask(column.isna()))


def is_ordered(column: pd.Series) -> bool:
    return column.dtype.kind in "iufmM" and column.nunique() > 2


def written(value: Any) -> str:
    if isinstance(value, float | np.floating):
        return np.format_float_positional(value, trim="-")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _cuts(column: pd.Series, quantiles: Any) -> list[Any]:
    """Values of the column, with no more decimals than tell them apart."""
    cuts = column.dropna().quantile(quantiles, interpolation="lower").drop_duplicates()
    if column.dtype.kind != "f":
        return list(cuts)
    gaps = np.diff(cuts[np.isfinite(cuts)].to_numpy(np.float64))
    decimals = max(0, 1 - int(np.floor(np.log10(gaps.min())))) if len(gaps) else 6
    return [round(float(cut), decimals) for cut in cuts]


def _values(column: pd.Series, least_share: float = 0) -> Iterator[tuple[str, Array]]:
    codes, values = pd.factorize(column, sort=column.dtype.kind in "biufmM")
    counts = np.bincount(codes[codes >= 0])
    frequent = np.argsort(-counts, kind="stable")[:_MOST_VALUES]
    frequent = frequent[counts[frequent] >= least_share * len(column)]
    for code in np.sort(frequent) if column.dtype.kind in "biufmM" else frequent:
        yield written(values[code]) or "(empty)", codes == code


def _mask(column: pd.Series) -> Array:
    return np.asarray(column.to_numpy(dtype=bool, na_value=False))
