"""Finds the columns whose values tell more together than apart."""

from itertools import combinations

import numpy as np
import pandas as pd

from xp.core import Array, current
from xp.features.column_arrays import sums_by_code
from xp.features.key_statistics import Key, KeyStatistics, count_outputs, standard_targets
from xp.features.roles import columns_for

_FEWEST_ROWS, _MOST_ROWS_JUDGED = 500, 30_000
_MOST_COLUMNS, _SHORTLIST = 16, 24
_BINS, _SMOOTHING = 32, 3.0
_FEWEST_CELLS = 40  # a tree parts fewer by itself
_CLEAR = 5.0  # standard errors of a target that is noise
_LEAST_GAIN = 0.002  # of the variance that the single columns leave


class Combinations(KeyStatistics):
    """The share of rows and the cross-fitted mean target of combined categories.

    Combinations are grown one column at a time, as CatBoost grows its own. One is kept if rows that
    share it agree in what the single columns, and the combinations before it, leave unexplained.

    Parameters
    ----------
    columns : str or list of str, optional
        The columns to combine. By default, categories, dates and numbers whose values repeat.
    most : int
        The most combinations. With many classes there are fewer.

    Examples
    --------
    >>> rows = pd.DataFrame({"shop": np.arange(3000) % 10, "item": np.arange(3000) // 10 % 10})
    >>> sales = np.random.default_rng(0).normal(size=(10, 10))[rows["shop"], rows["item"]]
    >>> xp.Combinations().fit(rows, sales).keys_
    [('item', 'shop')]
    """

    most: int = 8

    def choose_keys(self, X: pd.DataFrame, y: Array) -> list[Key]:
        names = columns_for(X, self.columns, "number", "category", "date")
        most, context = self.most // count_outputs(y), current()
        # In later rows or new entities, the combinations that training has do not come again.
        if len(X) < _FEWEST_ROWS or not most or context.scheme.clock or context.groups is not None:
            return []
        some = slice(None, None, -(-len(X) // _MOST_ROWS_JUDGED))
        residuals = standard_targets(y[some])
        codes = {name: pd.factorize(X[name].iloc[some], True, False)[0] for name in names}
        repeating = {(name,): each for name, each in codes.items() if each.max() < len(each) / 5}
        strength = {key: _gain(each, residuals)[0] for key, each in repeating.items()}
        for name in 2 * names:
            binned = codes[name] * _BINS // (codes[name].max() + 1)
            residuals = _less_means(repeating.get((name,), binned), residuals)
        columns = sorted(strength, key=lambda key: -strength[key])[:_MOST_COLUMNS]
        return _grown({key: repeating[key] for key in columns}, residuals, most)


def _grown(cells: dict[Key, Array], residuals: Array, most: int) -> list[Key]:
    singles, chosen, gains = list(cells), list[Key](), dict[Key, float]()
    least = _LEAST_GAIN * np.square(residuals).sum()

    def judge(key: Key) -> float:
        gain, clarity = _gain(cells[key], residuals)
        return gain if clarity > _CLEAR and cells[key].max() >= _FEWEST_CELLS else 0.0

    new = list(combinations(singles, 2))
    while len(chosen) < most:
        for first, second in new:
            if (key := tuple(sorted({*first, *second}))) not in cells:
                cells[key] = pd.factorize(cells[first] * len(residuals) + cells[second])[0]
                gains[key] = judge(key)
        gains = {key: judge(key) for key in sorted(gains, key=lambda k: -gains[k])[:_SHORTLIST]}
        if max(gains.values(), default=0.0) <= least:
            break
        chosen.append(best := max(gains, key=lambda key: gains[key]))
        del gains[best]
        residuals, new = _less_means(cells[best], residuals), [(best, each) for each in singles]
    return chosen


def _less_means(codes: Array, values: Array) -> Array:
    means = sums_by_code(codes, values) / (np.bincount(codes)[:, None] + _SMOOTHING)
    return np.asarray(values - means[codes])


def _gain(codes: Array, values: Array) -> tuple[float, float]:
    """How much of the values their cell's other rows explain, and that in standard errors."""
    counts, squares = np.bincount(codes), np.square(values).sum(axis=1)
    products = np.square(sums_by_code(codes, values)).sum(axis=1) - np.bincount(codes, squares)
    weights = 1 / (counts + _SMOOTHING)
    # Under noise, a cell's sum of products varies by twice the sum of the products of squares.
    spread = np.square(np.bincount(codes, squares)) - np.bincount(codes, squares**2)
    gain = float(weights @ products)
    return gain, gain / max(float(np.sqrt(2 * weights**2 @ np.maximum(spread, 0))), 1e-12)
