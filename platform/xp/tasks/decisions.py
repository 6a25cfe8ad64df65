"""The rules that turn probabilities into the classes that a metric of labels likes best."""

from dataclasses import dataclass

import numpy as np

from xp.core import Array, Truth
from xp.evaluation.base import FormulaMetric, Metric, weighed

_THRESHOLDS_TRIED = 99
_POWERS_TRIED = np.linspace(0, 1.5, 13)

# The likeliest class is already best for accuracy, under any of its names. Precision or recall
# alone would be bought by predicting next to no positives, or nothing else.
_KEEP_THE_LIKELIEST = frozenset(
    [
        "accuracy",
        "f1_micro",
        "jaccard_micro",
        "precision_micro",
        "recall_micro",
        "recall_weighted",
        "precision",
        "recall",
        "precision_macro",
        "precision_weighted",
        "precision_samples",
        "recall_samples",
        "positive_likelihood_ratio",
        "neg_negative_likelihood_ratio",
    ]
)


@dataclass(frozen=True)
class Threshold:
    """Scales the odds so that `value` lands on one half, where labels are cut."""

    value: float

    def __call__(self, probabilities: Array) -> Array:
        yes, no = probabilities * (1 - self.value), (1 - probabilities) * self.value
        return np.asarray(yes / (yes + no))


@dataclass(frozen=True)
class ClassWeights:
    """Scales each class's probability before the likeliest is chosen."""

    weights: Array

    def __call__(self, probabilities: Array) -> Array:
        scaled = probabilities * self.weights
        return np.asarray(scaled / np.maximum(scaled.sum(axis=1, keepdims=True), 1e-300))


def gains_by_a_rule(metric: Metric) -> bool:
    is_known = metric.name in _KEEP_THE_LIKELIEST and not isinstance(metric, FormulaMetric)
    return metric.needs == "labels" and not is_known  # a user's metric may have any name


def best_threshold(truth: Truth, predictions: Array, metric: Metric) -> Threshold:
    positives = predictions[truth.labels == 1]
    if not len(positives):
        return Threshold(0.5)
    quantiles = np.quantile(positives, np.linspace(0, 1, _THRESHOLDS_TRIED))
    candidates = np.append(0.5, np.clip(quantiles * (1 - 1e-9), 1e-9, 1 - 1e-9))
    scores = [metric(truth, predictions > each) for each in candidates]
    return Threshold(float(candidates[_best(scores, metric)]))


def best_class_weights(truth: Truth, predictions: Array, metric: Metric) -> ClassWeights:
    """A power of each class's rarity. A free weight for each would fit a rare class's noise."""
    weights = weighed(truth)
    sizes = np.bincount(truth.labels, weights, predictions.shape[1]) + weights.mean()
    candidates = [(sizes.max() / sizes) ** power for power in _POWERS_TRIED]
    scores = [metric(truth, ClassWeights(each)(predictions)) for each in candidates]
    return ClassWeights(candidates[_best(scores, metric)])


def _best(scores: list[float], metric: Metric) -> int:
    return int(np.nan_to_num(metric.sign * np.array(scores), nan=-np.inf).argmax())
