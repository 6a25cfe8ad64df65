"""Metrics of classes. The label -1 is a class that training never saw."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from xp.core import Array, Truth, take
from xp.evaluation.base import (
    CountedMetric,
    MeanMetric,
    Metric,
    Resampled,
    predicted_class,
    weighed,
)

_SMALLEST_PROBABILITY = 1e-15


class RocAuc(Metric):
    """With more than two classes, the mean of each present class against the rest."""

    def __call__(self, truth: Truth, predictions: Array) -> float:
        if truth.weights is not None:
            return self.resampled(truth, predictions)(np.ones(len(truth)))
        areas = []
        for positive, scores in self._one_vs_rest(truth.labels, predictions):
            above, below = np.sort(scores[positive]), np.sort(scores[~positive])
            wins = sum(np.searchsorted(below, above, side).sum() for side in _SIDES) / 2
            areas.append(wins / len(above) / len(below))
        return float(np.mean(areas)) if areas else np.nan

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        contests = []
        for positive, scores in self._one_vs_rest(truth.labels, predictions):
            above, below = np.flatnonzero(positive), np.flatnonzero(~positive)
            above, below = above[np.argsort(scores[above])], below[np.argsort(scores[below])]
            edges = [np.searchsorted(scores[below], scores[above], side) for side in _SIDES]
            contests.append((above, below, edges))

        def score(counts: Array) -> float:
            areas, counts = [], weighed(truth, counts)
            for above, below, (first, last) in contests:
                beaten, drawn = np.append(0, np.cumsum(counts[below])), counts[above]
                if pairs := float(drawn.sum()) * beaten[-1]:
                    areas.append(drawn @ (beaten[first] + beaten[last]) / 2 / pairs)
            return float(np.mean(areas)) if areas else np.nan

        return score

    @staticmethod
    def _one_vs_rest(labels: Array, predictions: Array) -> list[tuple[Array, Array]]:
        classes = [1] if predictions.shape[1] == 1 else range(predictions.shape[1])
        pairs = [(labels == code, predictions[:, column]) for column, code in enumerate(classes)]
        return [(positive, scores) for positive, scores in pairs if 0 < positive.mean() < 1]


_SIDES: tuple[Literal["left", "right"], ...] = ("left", "right")


def _is_correct(labels: Array, probabilities: Array) -> Array:
    return np.asarray(predicted_class(probabilities) == labels)


def _log_loss(labels: Array, probabilities: Array) -> Array:
    if probabilities.shape[1] == 1:
        of_truth = np.abs(probabilities[:, 0] - (labels == 0))
    else:
        of_truth = probabilities[np.arange(len(labels)), labels]
    of_truth[labels < 0] = 0  # a class that training never saw
    return np.asarray(-np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)))


def best_classes(probabilities: Array, count: int) -> Array:
    """Each row's likeliest classes in order. Of equals, the earlier comes first."""
    if probabilities.shape[1] == 1:
        probabilities = np.c_[1 - probabilities, probabilities]
    return np.argsort(-probabilities, axis=1, kind="stable")[:, :count]


def _reciprocal_place(labels: Array, probabilities: Array, top: int) -> Array:
    is_hit = best_classes(probabilities, top) == labels[:, None]
    return np.asarray(is_hit @ (1 / np.arange(1, is_hit.shape[1] + 1)))


def mean_average_precision(top: int) -> Metric:
    """With one true class for each row, a row scores 1 / its place among the first `top`."""
    per_row = partial(_reciprocal_place, top=top)
    return MeanMetric(f"map_at_{top}", True, "probabilities", per_row, top=top)


@dataclass(frozen=True)
class ClassCountMetric(CountedMetric):
    """A function of how many rows of each class were found, were there, and were predicted."""

    of_counts: Callable[[Array, Array, Array], float]

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        counted = _class_counts(truth, predictions)
        return lambda counts: float(self.of_counts(*counted(counts)))


class F1(CountedMetric):
    """Of the positive class, or with more than two classes the mean over those that occur."""

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        counted = _class_counts(truth, predictions)
        scored = slice(-1 if predictions.shape[1] == 1 else 0, None)
        return lambda counts: _macro_f1(*(each[scored] for each in counted(counts)))


def _class_counts(truth: Truth, predictions: Array) -> Callable[[Array], list[Array]]:
    labels, chosen = truth.labels + 1, predicted_class(predictions) + 1
    right, slots = labels == chosen, max(2, predictions.shape[1]) + 1

    def counted(counts: Array) -> list[Array]:
        weights = weighed(truth, counts)
        pairs = [(labels, weights * right), (labels, weights), (chosen, weights)]
        return [np.bincount(classes, each, slots) for classes, each in pairs]

    return counted


def _mean_ratio(above: Array, below: Array, weights: Array | None = None) -> float:
    if not (known := below > 0).any():
        return np.nan
    return float(np.average(above[known] / below[known], weights=take(weights, known)))


def _mean_recall(hits: Array, actual: Array, chosen: Array) -> float:
    return _mean_ratio(hits, actual)


def _macro_f1(hits: Array, actual: Array, chosen: Array) -> float:
    return _mean_ratio(2 * hits, actual + chosen)


def _weighted_f1(hits: Array, actual: Array, chosen: Array) -> float:
    return _mean_ratio(2 * hits, actual + chosen, actual)


def _matthews(hits: Array, actual: Array, chosen: Array) -> float:
    if min(np.count_nonzero(actual), np.count_nonzero(chosen)) < 2:
        return 0.0
    total = actual.sum()
    spreads = (total**2 - actual @ actual) * (total**2 - chosen @ chosen)
    return float((hits.sum() * total - actual @ chosen) / np.sqrt(spreads))


ROC_AUC = RocAuc("roc_auc", True, "probabilities")
LOG_LOSS = MeanMetric("log_loss", False, "probabilities", _log_loss)
ACCURACY = MeanMetric("accuracy", True, "labels", _is_correct)

# scikit-learn has these too, at a hundred times the cost, and a decision rule scores very often.
QUICK_SCORERS = [
    ClassCountMetric("balanced_accuracy", True, "labels", _mean_recall),
    ClassCountMetric("f1_macro", True, "labels", _macro_f1),
    ClassCountMetric("f1_weighted", True, "labels", _weighted_f1),
    ClassCountMetric("matthews_corrcoef", True, "labels", _matthews),
]
