"""The target of grades: learnt as values, and then cut."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from xp.core import Array, InputError, Truth
from xp.evaluation.losses import matching_loss
from xp.evaluation.metrics import Metric
from xp.models.rankers import as_ranker
from xp.tasks.target import Rule, Values

_MOST_GRADES = 100
_STRETCHES = (1.0, 1.15, 1.3, 1.6, 2.0)
_STEPS = (0.2, 0.1, 0.05)  # in deviations of the predictions


class Ordinal(Values):
    """Labels are numbers from a short scale. Cut points turn predicted values into those grades.

    A classifier predicts the grade that it expects.

    Parameters
    ----------
    name : str
        What is graded.
    grades : list of float
        The scale, in rising order.
    """

    def __init__(self, name: str, grades: Sequence[float]) -> None:
        super().__init__([name])
        self.grades = [float(grade) for grade in grades]

    def adapt(self, model: Any) -> Any:
        return as_ranker(model)

    def decision(self, truth: Truth, predictions: Array, metric: Metric) -> Rule:
        grades, values = np.array(self.grades), predictions[:, 0]

        def gain(cuts: Array) -> float:
            decided = CutPoints(cuts, grades)(predictions)
            return float(np.nan_to_num(metric.sign * metric(truth, decided), nan=-np.inf))

        # A regression shrinks towards the mean, so the cuts usually belong nearer to it.
        halfway, centre = _halfway(grades), values.mean()
        starts = [centre + (halfway - centre) / stretch for stretch in _STRETCHES]
        starts.append(np.quantile(values, [np.mean(truth.labels < cut) for cut in halfway]))
        best = gain(cuts := max(starts, key=gain))
        for step in np.multiply(_STEPS, values.std()):
            for move in (sign * step * unit for unit in np.eye(len(cuts)) for sign in (1, -1)):
                if (found := gain(moved := np.sort(cuts + move))) > best:
                    best, cuts = found, moved
        return CutPoints(cuts, grades)

    def answers(self, predictions: Array, metric: Metric) -> Array:
        grades = np.array(self.grades)
        spelt = grades if (grades % 1).any() else grades.astype(np.int64)
        return CutPoints(_halfway(grades), spelt)(predictions)[:, 0]


@dataclass(frozen=True)
class CutPoints:
    cuts: Array
    grades: Array

    def __call__(self, values: Array) -> Array:
        return np.asarray(self.grades[np.searchsorted(self.cuts, values)])


def values_target(name: str, labels: Array, metric: Metric) -> Values:
    """The target of a column of numbers under a metric that needs values."""
    if not metric.is_ordinal:
        return Values([name], logarithmic=matching_loss(metric.name).kind == "logarithmic")
    if not 1 < len(grades := np.unique(labels)) <= _MOST_GRADES:
        found = f"{name!r} has {len(grades):,} different values"
        raise InputError(
            f"The metric {metric.name} scores 2 to {_MOST_GRADES} grades, but {found}."
        )
    return Ordinal(name, grades.tolist())


def _halfway(grades: Array) -> Array:
    return np.asarray((grades[1:] + grades[:-1]) / 2)
