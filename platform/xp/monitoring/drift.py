"""How far each column of some rows lies from its profile."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from xp.core import Array, listed
from xp.monitoring.profile import (
    CategoryProfile,
    NumberProfile,
    RowProfile,
    TrainingProfile,
    as_numbers,
    sampled,
)

_CLEAR, _GROSS = 0.1, 0.25  # shares of the rows
_MOST_DESCRIBED = 3
_CHANCE = 1e-4  # of a false alarm in one column
_TAILS = 0.01  # the share of training values beyond the first and last inner quantile


@dataclass(frozen=True)
class ColumnDrift:
    """`distance` runs from 0 to 1: Kolmogorov-Smirnov for numbers, total variation for categories.

    Drift is clear where it is large and chance cannot explain it. It is gross where many rows
    hold what training hardly had, as after a change of unit or of spelling.
    """

    column: str
    distance: float
    is_clear: bool
    is_gross: bool
    description: str

    def __str__(self) -> str:
        return f"{self.column!r}: {self.description} (distance {self.distance:.2f})."


def compare(profile: RowProfile, rows: pd.DataFrame) -> list[ColumnDrift]:
    """One entry for each profiled column that the rows have, the worst first."""
    rows, found = rows.iloc[sampled(len(rows))], []
    for name, known in profile.columns.items():
        if name not in rows or not len(column := rows[name]):
            continue
        if isinstance(known, CategoryProfile):
            found.append(max(_of_categories(name, known, profile.rows, column), key=_severity))
        elif known.is_length == (column.dtype.kind == "O"):  # a blend may read it otherwise
            found.append(max(_of_numbers(name, known, profile.rows, column), key=_severity))
    return sorted(found, key=_severity, reverse=True)


def gross_drift(profile: TrainingProfile | None, rows: pd.DataFrame) -> list[str]:
    """Notes on the columns that hold what training hardly had."""
    gross = [each for each in compare(profile.rows, rows) if each.is_gross] if profile else []
    rest = listed(repr(each.column) for each in gross[_MOST_DESCRIBED:])
    described = [f"Drift in {each}" for each in gross[:_MOST_DESCRIBED]]
    return described + [f"Drift also in {rest}."] * (len(gross) > _MOST_DESCRIBED)


def _severity(drift: ColumnDrift) -> tuple[bool, bool, float]:
    return drift.is_gross, drift.is_clear, drift.distance


def _of_numbers(
    name: str, known: NumberProfile, trained: int, column: pd.Series
) -> Iterator[ColumnDrift]:
    values = as_numbers(column, known.is_length)
    yield _of_gaps(name, known.gaps, trained, ~np.isfinite(values))
    values, quantiles = np.sort(values[np.isfinite(values)]), known.quantiles
    if not (len(values) and len(quantiles)):
        return

    def shown(value: float) -> str:
        return str(np.datetime64(int(value), "D")) if known.is_date else f"{value:.5g}"

    middle, low, high = np.median(values), quantiles[1], quantiles[-2]
    what = "median length" if known.is_length else "median"
    said = f"{what} {shown(middle)} against {shown(np.median(quantiles))} in training"
    distance = max(
        np.abs(
            _share_below(values, quantiles, side) - _share_below(quantiles, quantiles, side)
        ).max()
        for side in ("left", "right")
    )
    if known.advances and middle >= np.median(quantiles):
        yield ColumnDrift(name, distance, False, False, said)
        return
    is_outside, width = (values < low) | (values > high), np.ptp(quantiles)
    is_far = (values < quantiles[0] - width) | (values > quantiles[-1] + width)
    is_gross = _is_excess(is_outside, _TAILS, trained, _GROSS) or is_far.mean() > _CLEAR
    if is_gross or is_outside.mean() > _CLEAR:
        said += f"; {is_outside.mean():.0%} lie outside the usual {shown(low)} to {shown(high)}"
    is_clear = distance > max(_CLEAR, _noise(len(values), trained))
    yield ColumnDrift(name, distance, bool(is_clear or is_gross), bool(is_gross), said)


def _of_categories(
    name: str, known: CategoryProfile, trained: int, column: pd.Series
) -> Iterator[ColumnDrift]:
    yield _of_gaps(name, known.gaps, trained, column.isna().to_numpy())
    if (values := column.dropna().astype(str)).empty or not known.shares:
        return
    before, is_rare = pd.Series(known.shares), ~values.isin(known.shares).to_numpy()
    now, rare = (
        values.value_counts(normalize=True).reindex(before.index).fillna(0),
        1 - before.sum(),
    )
    distance = float((now - before).abs().sum() + abs(is_rare.mean() - rare)) / 2
    if _is_excess(is_rare, known.unlisted, trained, _GROSS):
        examples = listed(map(repr, values[is_rare].value_counts().index), 3)
        said = f"{is_rare.mean():.0%} are values that training had rarely or never: {examples}"
        yield ColumnDrift(name, distance, True, True, said)
        return
    # Sampling alone moves each share, so many categories give a distance by themselves.
    by_chance = np.sqrt(before * (1 / len(values) + 1 / trained) / (2 * np.pi)).sum()
    is_clear = distance - max(by_chance, known.unlisted - rare) > max(
        _CLEAR, _noise(len(values), trained)
    )
    value = (now - before).abs().idxmax()
    said = f"{value!r} is {now[value]:.0%} against {before[value]:.0%} in training"
    yield ColumnDrift(name, distance, bool(is_clear), False, said)


def _of_gaps(name: str, usual: float, trained: int, is_gap: Array) -> ColumnDrift:
    is_clear = _is_excess(is_gap, usual, trained, _CLEAR)
    is_clear |= _is_excess(~is_gap, 1 - usual, trained, _CLEAR)
    said = f"{is_gap.mean():.0%} missing against {usual:.0%} in training"
    distance = abs(float(is_gap.mean()) - usual)
    return ColumnDrift(name, distance, is_clear, _is_excess(is_gap, usual, trained, _GROSS), said)


def _share_below(values: Array, points: Array, side: str) -> Array:
    return np.asarray(np.searchsorted(values, points, side) / len(values))  # type: ignore[call-overload]


def _noise(rows: int, trained: int) -> float:
    """The distance that two samples of one distribution pass with probability `_CHANCE`."""
    return float(np.sqrt(-np.log(_CHANCE / 2) / 2 * (1 / rows + 1 / trained)))


def _is_excess(mask: Array, usual: float, trained: int, margin: float) -> bool:
    """Whether more rows are marked than is usual, by a margin and beyond chance."""
    likely = min(1.0, usual + np.sqrt(max(0, usual * (1 - usual)) / trained) + 2 / trained)
    return bool(mask.mean() > usual + margin and bdtrc(mask.sum() - 1, len(mask), likely) < _CHANCE)
