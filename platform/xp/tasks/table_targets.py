"""Several target columns: one model for each, scored by the mean of their scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from xp.arrays import Array
from xp.component import learnt
from xp.data import Truth
from xp.metrics import Metric, Resampled
from xp.models.model import Model, mean_importances
from xp.tasks.target import Rule, Target

_COLUMNS_PLOTTED = 3


class Several(Target):
    """Labels have one column for each part, and predictions the parts' columns side by side."""

    def __init__(self, parts: Mapping[str, Target]) -> None:
        super().__init__(
            [
                name if len(part.columns) == 1 else f"{name} {column}"
                for name, part in parts.items()
                for column in part.columns
            ]
        )
        self.parts = list(parts.values())
        edges = accumulate((len(part.columns) for part in self.parts), initial=0)
        self.spans = [slice(start, end) for start, end in pairwise(edges)]

    def for_fitting(self, labels: Array) -> Array:
        return np.column_stack(
            [p.for_fitting(y) for p, y in zip(self.parts, labels.T, strict=True)]
        )

    def adapt(self, model: Any) -> Any:
        return OneForEach(model)

    def scores(self, model: Any, X: Any) -> Array:
        pairs = zip(self.parts, model.models_, strict=True)
        return np.hstack([part.scores(fitted, X) for part, fitted in pairs])

    def averaged(self, metric: Metric) -> Metric:
        return _Averaged(metric.name, metric.greater_is_better, metric.needs, metric, self.spans)

    def decision(self, truth: Truth, predictions: Array, metric: Metric) -> Rule | None:
        single = metric.single if isinstance(metric, _Averaged) else metric
        pairs = zip(self.parts, _by_column(truth, predictions, self.spans), strict=True)
        rules = [part.decision(*column, single) for part, column in pairs]
        return _Rules(rules, self.spans) if any(rules) else None

    def plots(self, truth: Truth, predictions: Array) -> dict[str, bytes]:
        columns = _by_column(truth, predictions, self.spans[:_COLUMNS_PLOTTED])
        return {
            f"{name}_{number + 1}": picture
            for number, column in enumerate(columns)
            for name, picture in self.parts[number].plots(*column).items()
        }


class OneForEach(Model):
    model: Any
    models_: list[Any] = learnt()

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        self.models_ = [clone(self.model, safe=False) for _ in y.T]
        for model, column in zip(self.models_, y.T, strict=True):
            model.fit(X, np.ascontiguousarray(column), sample_weight=sample_weight)
        return self

    def importances(self) -> dict[str, float]:
        return mean_importances(self.models_)


@dataclass(frozen=True)
class _Averaged(Metric):
    single: Metric
    spans: list[slice]

    def __call__(self, truth: Truth, predictions: Array) -> float:
        return _mean([self.single(*each) for each in _by_column(truth, predictions, self.spans)])

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        parts = [self.single.resampled(*c) for c in _by_column(truth, predictions, self.spans)]
        return lambda counts: _mean([score(counts) for score in parts])


@dataclass(frozen=True)
class _Rules:
    rules: list[Rule | None]
    spans: list[slice]

    def __call__(self, predictions: Array) -> Array:
        pairs = zip(self.rules, (predictions[:, span] for span in self.spans), strict=True)
        return np.hstack([rule(part) if rule else part for rule, part in pairs])


def _by_column(truth: Truth, predictions: Array, spans: list[slice]) -> list[tuple[Truth, Array]]:
    return [
        (replace(truth, labels=truth.labels[:, number]), predictions[:, span])
        for number, span in enumerate(spans)
    ]


def _mean(scores: list[float]) -> float:
    """Of the columns for which these rows define a score."""
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan
