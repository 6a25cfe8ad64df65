"""Columns and targets on the scale that smooth models need, which trees do not care about."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import sparse, stats

import xp

_ROWS_SAMPLED = 20_000
_SOFT_LIMIT = 3.0  # in standard deviations
_MOST_LEVELS = 1_000


@dataclass(frozen=True)
class Scaled:
    numbers: xp.Array  # about normal, and zero where missing
    codes: xp.Array  # from 1, the commonest category; 0 is a missing, new or rare one
    words: sparse.csr_matrix | None


class Scaler:
    """Standardises numbers and then bends outliers softly back, as RealMLP does.

    Holzmüller, Grinsztajn and Steinwart, "Better by Default", 2024.
    """

    def __init__(self, X: xp.Blocks) -> None:
        self.sparse = X.sparse_names
        dense = X.without(*self.sparse)
        self.coded = xp.CodedMatrix(dense, np.float64)
        self.levels = [min(len(each), _MOST_LEVELS) + 1 for each in self.coded.categories.values()]
        self.scales = {
            position: xp.mean_and_std(column[:: -(-len(column) // _ROWS_SAMPLED)], trim=0.005)
            for position, column in enumerate(self.coded.columns(dense))
            if position not in self.coded.categories
        }

    def __call__(self, X: xp.Blocks) -> Scaled:
        numbers = np.empty((len(self.scales), len(X)), dtype=np.float32)
        codes = np.empty((len(self.levels), len(X)), dtype=np.int32)
        dense, next_number, next_code = X.without(*self.sparse) if self.sparse else X, 0, 0
        means, stds = np.reshape([(m, s or np.inf) for m, s in self.scales.values()], (-1, 2)).T
        # A served row goes whole. Many go by columns, so that no second matrix is held.
        parts = (
            [self.coded(dense).T] if X.is_small else (c[None] for c in self.coded.columns(dense))
        )
        for part in parts:
            start = next_number + next_code
            is_number = np.array([start + at in self.scales for at in range(len(part))], dtype=bool)
            values, levels = part[is_number], part[~is_number]
            here = slice(next_number, next_number := next_number + len(values))
            with np.errstate(invalid="ignore"):  # an infinity in a column that is else constant
                standard = (values - means[here, None]) / stds[here, None]
            standard = np.nan_to_num(standard).clip(-1e6, 1e6)
            numbers[here] = standard / np.hypot(1, standard / _SOFT_LIMIT)
            here = slice(next_code, next_code := next_code + len(levels))
            codes[here] = np.where(levels < _MOST_LEVELS, levels + 1, 0)
        words = [X[name] for name in self.sparse]
        return Scaled(numbers.T, codes.T, sparse.hstack(words, format="csr") if words else None)

    def points(self, scaled: Scaled, most_levels: int) -> xp.Array:
        """The numbers, and a flag for each of the commonest levels of each category."""
        levels = [np.arange(1, min(count, most_levels)) for count in self.levels]
        flags = (codes[:, None] == each for codes, each in zip(scaled.codes.T, levels, strict=True))
        return np.hstack([scaled.numbers, *flags], dtype=np.float64)

    def indicators(self, scaled: Scaled) -> sparse.csr_matrix:
        """One column for each level of each category."""
        rows, width = scaled.codes.shape
        columns = (scaled.codes + np.cumsum([0, *self.levels])[:-1]).ravel()
        content = np.ones(len(columns), np.float32), columns, np.arange(rows + 1) * width
        return sparse.csr_matrix(content, shape=(rows, sum(self.levels)))


def target_columns(y: xp.Array, classes: xp.Array | None) -> xp.Array:
    """A flag for each of the classes or, without any, a column for each target."""
    return np.asarray(y.reshape(len(y), -1) if classes is None else y[:, None] == classes, float)


@dataclass(frozen=True)
class TargetScale:
    """Standardises values, after a logarithm where that removes most of their skew."""

    logarithmic: bool
    centre: float
    spread: float
    bounds: tuple[float, float]  # a little beyond what training had

    @classmethod
    def of(cls, y: xp.Array) -> Self:
        may_be_log_normal = y.min() > 0 and np.ptp(y) > 0 and stats.skew(y) > 1
        logarithmic = may_be_log_normal and abs(stats.skew(np.log(y))) < stats.skew(y) / 3
        values = np.log(y) if logarithmic else y
        margin = np.ptp(values) * (0.1 if logarithmic else 1)
        bounds = values.min() - margin, values.max() + margin
        mean, std = xp.mean_and_std(values)
        return cls(bool(logarithmic), mean, std or 1.0, bounds)

    def forward(self, y: xp.Array) -> xp.Array:
        return ((np.log(y) if self.logarithmic else y) - self.centre) / self.spread

    def backward(self, standard: xp.Array) -> xp.Array:
        values = np.clip(standard.astype(np.float64) * self.spread + self.centre, *self.bounds)
        return np.asarray(np.exp(values) if self.logarithmic else values)
