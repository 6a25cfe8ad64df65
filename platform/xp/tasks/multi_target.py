"""Several target columns: one model for each, scored by the mean of their scores."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np

from xp.core import Array, Truth, learnt
from xp.core.component import clone
from xp.evaluation.base import FormulaMetric, Metric, Resampled, mean_of_defined
from xp.evaluation.scorers import SklearnScorer, scores_label_sets
from xp.models.libraries import fit_estimator
from xp.models.model import Model, mean_importances
from xp.tasks import decisions
from xp.tasks.target import Rule, Target

_COLUMNS_PLOTTED = 3


class MultiTarget(Target):
    """Labels have one column for each part, and predictions the parts' columns side by side."""

    def __init__(self, parts: Mapping[str, Target]) -> None:
        self.columns: list[str] = []
        for name, part in parts.items():
            is_single = len(part.columns) == 1
            self.columns += [name] if is_single else [f"{name} {each}" for each in part.columns]
        self.parts = list(parts.values())
        edges = accumulate((len(part.columns) for part in self.parts), initial=0)
        self.spans = [slice(start, end) for start, end in pairwise(edges)]

    def for_fitting(self, labels: Array) -> Array:
        pairs = zip(self.parts, labels.T, strict=True)
        return np.column_stack([part.for_fitting(y) for part, y in pairs])

    def adapt(self, model: Any) -> Any:
        return MultiOutput(self.parts[0].adapt(model))  # one metric makes the parts of one kind

    def scores(self, model: Any, X: Any) -> Array:
        pairs = zip(self.parts, model.models_, strict=True)
        return np.hstack([part.scores(fitted, X) for part, fitted in pairs])

    def averaged(self, metric: Metric) -> Metric:
        is_binary = metric.needs == "labels" and len(self.columns) == len(self.parts)
        if is_binary and scores_label_sets(metric) and not isinstance(metric, FormulaMetric):
            return SklearnScorer.named(metric.name)
        same = metric.name, metric.greater_is_better, metric.needs
        return _MeanOverTargets(
            *same, metric, self.spans, is_ordinal=metric.is_ordinal, top=metric.top
        )

    def decision(self, truth: Truth, predictions: Array, metric: Metric) -> Rule | None:
        if isinstance(metric, SklearnScorer):
            is_wanted = metric.name.startswith(("f1", "jaccard"))
            return decisions.best_threshold(truth, predictions, metric) if is_wanted else None
        single = metric.single if isinstance(metric, _MeanOverTargets) else metric
        pairs = zip(self.parts, _by_column(truth, predictions, self.spans), strict=True)
        rules = [part.decision(*column, single) for part, column in pairs]
        return _RuleByTarget(rules, self.spans) if any(rules) else None

    def plots(self, truth: Truth, predictions: Array) -> dict[str, bytes]:
        columns = _by_column(truth, predictions, self.spans[:_COLUMNS_PLOTTED])
        return {
            f"{name}_{number + 1}": picture
            for number, column in enumerate(columns)
            for name, picture in self.parts[number].plots(*column).items()
        }


class MultiOutput(Model):
    model: Any
    models_: list[Any] = learnt()

    def fit(self, X: Any, y: Any, sample_weight: Array | None = None) -> Self:
        if hasattr(self.model, "fit_several"):  # one model learns them all
            self.models_ = clone(self.model).fit_several(X, y, sample_weight)
            return self
        self.models_ = [clone(self.model, safe=False) for _ in y.T]
        for model, column in zip(self.models_, y.T, strict=True):
            fit_estimator(model, X, np.ascontiguousarray(column), sample_weight)
        return self

    def importances(self) -> dict[str, float]:
        return mean_importances(self.models_)


@dataclass(frozen=True)
class _MeanOverTargets(Metric):
    single: Metric
    spans: list[slice]

    def __call__(self, truth: Truth, predictions: Array) -> float:
        columns = _by_column(truth, predictions, self.spans)
        return mean_of_defined([self.single(*each) for each in columns])

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        parts = [self.single.resampled(*c) for c in _by_column(truth, predictions, self.spans)]
        return lambda counts: mean_of_defined([score(counts) for score in parts])


@dataclass(frozen=True)
class _RuleByTarget:
    rules: list[Rule | None]
    spans: list[slice]

    def __call__(self, predictions: Array) -> Array:
        pairs = zip(self.rules, (predictions[:, span] for span in self.spans), strict=True)
        return np.hstack([rule(part) if rule else part for rule, part in pairs])


def _by_column(truth: Truth, predictions: Array, spans: list[slice]) -> list[tuple[Truth, Array]]:
    pairs = zip(truth.labels.T, spans, strict=False)
    return [(replace(truth, labels=labels), predictions[:, span]) for labels, span in pairs]
