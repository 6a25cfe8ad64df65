"""Finds the segments of rows in which a value, such as the loss, is highest.

A segment is one condition or two. Its interval is widened by Bonferroni's rule for every segment
that could have been tried, so it holds for the ones that were picked, and noise yields none.
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np
import pandas as pd
from scipy import stats

from xp.core import Array
from xp.reports.conditions import Condition, conditions, levels

_ERROR = 0.05  # the chance that any interval of a search misses
_FEWEST_ROWS = 20
_MOST_SEGMENTS = 6
_MOST_PAIRED = 200  # the conditions that are tried in pairs
_LEADERS, _ROWS_SCREENED = 30, 100_000
_MOST_CHECKED = 200
_NARROWING = 3.0  # the standard errors by which each condition of a pair must raise the mean
_ROWS_AT_ONCE = 20_000


@dataclass(frozen=True)
class Segment:
    text: str
    holds: Array
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Means:
    """A value for each row. The rows of a group count as one draw."""

    values: Array
    groups: Array | None = None

    def of(self, condition: Condition, error: float = _ERROR, least: float = 0.0) -> Segment:
        """`least` bounds the rows' variance from below, as a few rows may agree by chance."""
        values = self.values[condition.holds]
        mean, units = float(values.mean()), len(values)
        variance = max(float(values.var(ddof=1)), least) / units if units > 1 else np.nan
        if self.groups is not None:
            sums = np.bincount(pd.factorize(self.groups[condition.holds])[0], values - mean)
            if len(sums) > 1:
                clustered = sums @ sums / len(values) ** 2 * len(sums) / (len(sums) - 1)
                variance, units = max(variance, clustered), len(sums)
        margin = float(stats.t.isf(error / 2, max(1, units - 1)) * np.sqrt(variance))
        return Segment(condition.text, condition.holds, mean, mean - margin, mean + margin)

    def by(self, column: pd.Series) -> list[Segment]:
        present = [each for each in levels(column) if each.holds.any()]
        return [self.of(each, _ERROR / len(present)) for each in present]

    def above(self, bar: float, columns: pd.DataFrame) -> list[Segment]:
        """The segments whose mean is surely over `bar`, the one with the highest bound first.

        Each is also over it without the rows of those before it, so none repeats another.
        """
        if len(self.values) < 2 * _FEWEST_ROWS or not (spread := float(self.values.std())):
            return []
        kept, tried = self._promising(columns)
        if not kept:
            return []
        errors = _ERROR / 2 / tried, _ERROR / 2 / max(1, tried * (tried - 1) // 2)
        centre = self.values.mean()
        scaled, masks = (self.values - centre) / spread, np.stack([each.holds for each in kept])
        free = np.ones(len(scaled), dtype=bool)
        moments, found = _moments(masks, scaled, free), list[Segment]()
        while len(found) < _MOST_SEGMENTS:
            for first, second in _candidates(moments, (bar - centre) / spread, errors):
                texts = dict.fromkeys([kept[first].text, kept[second].text])
                joint = Condition(" and ".join(texts), masks[first] & masks[second])
                segment = self.of(joint, errors[len(texts) - 1], spread**2)
                is_new = (joint.holds & free).sum() > joint.holds.sum() / 2
                if is_new and segment.low > bar and not self._is_one_group(joint):
                    break
            else:
                break
            found.append(segment)
            moments -= _moments(masks, scaled, segment.holds & free)
            free &= ~segment.holds
        return sorted(found, key=lambda each: -each.low)

    def _promising(self, columns: pd.DataFrame) -> tuple[list[Condition], int]:
        """The conditions to try in pairs, and how many there were to choose from.

        Where there are many, half are those whose rows stand out most. The others stand out most
        within one of the leading ones, as they may look harmless alone.
        """
        step, numbers = 1 + len(self.values) // _ROWS_SCREENED, count()
        values = self.values[::step] - self.values.mean()

        def usable() -> Iterator[Condition]:
            for name, column in columns.items():
                for each in conditions(str(name), column):
                    if _FEWEST_ROWS <= each.holds.sum() <= len(self.values) - _FEWEST_ROWS:
                        yield each

        def excess(condition: Condition) -> float:
            next(numbers)
            holds = condition.holds[::step]
            return float(values @ holds / np.sqrt(max(1, holds.sum())))

        kept, tried = heapq.nlargest(_MOST_PAIRED, usable(), key=excess), next(numbers)
        if tried <= _MOST_PAIRED:
            return kept, tried
        del kept[_MOST_PAIRED // 2 :]
        leaders = np.stack([each.holds[::step] for each in kept[:_LEADERS]]).astype(np.float32)
        means = leaders @ values / np.maximum(1, leaders.sum(axis=1))
        within = (leaders * (values - means[:, None])).astype(np.float32)

        def excess_within(condition: Condition) -> float:
            holds = condition.holds[::step].astype(np.float32)
            return float(np.max(within @ holds / np.sqrt(np.maximum(1, leaders @ holds))))

        taken = {each.text for each in kept}
        others = (each for each in usable() if each.text not in taken)
        return kept + heapq.nlargest(_MOST_PAIRED // 2, others, key=excess_within), tried

    def _is_one_group(self, condition: Condition) -> bool:
        """Some group is always the worst, which says nothing about the columns."""
        return self.groups is not None and len(pd.unique(self.groups[condition.holds])) < 2


def _moments(masks: Array, values: Array, chosen: Array) -> Array:
    """The count, sum and sum of squares of the chosen rows that meet each pair of conditions."""
    total, rows = np.zeros((3, len(masks), len(masks))), np.flatnonzero(chosen)
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        holds = masks.take(part, axis=1).astype(np.float32)
        weighted = holds * values[part].astype(np.float32)
        total += [holds @ holds.T, weighted @ holds.T, weighted @ weighted.T]
    return total


def _candidates(
    moments: Array, bar: float, errors: tuple[float, float]
) -> Iterator[tuple[int, int]]:
    """Pairs of conditions by their lower bound. One condition alone is paired with itself."""
    rows, sums, squares = moments
    alone = np.eye(len(rows), dtype=bool)
    with np.errstate(divide="ignore", invalid="ignore"):
        means = sums / rows
        variances = np.maximum(squares / rows - means**2, 1)
        bounds = means - np.where(alone, *stats.norm.isf(np.divide(errors, 2))) * np.sqrt(
            variances / rows
        )
        others = np.diag(rows)[:, None] - rows
        gaps = means - (np.diag(sums)[:, None] - sums) / others
        narrows = gaps > _NARROWING * np.sqrt(variances * (1 / rows + 1 / others))
    is_usable = (alone | (narrows & narrows.T)) & (rows >= _FEWEST_ROWS) & (bounds > bar)
    first, second = np.nonzero(np.triu(is_usable))
    order = np.argsort(-bounds[first, second], kind="stable")[:_MOST_CHECKED]
    return zip(first[order], second[order], strict=True)
