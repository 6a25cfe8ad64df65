"""The kinds of metric. Predictions have one row per label: see `xp.Target` for their columns."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from xp.core import Array, InputError, Truth

Needs: TypeAlias = Literal["probabilities", "labels", "values"]
Formula: TypeAlias = Callable[..., float]
Resampled: TypeAlias = Callable[[Array], float]


@dataclass(frozen=True)
class Metric:
    """Scores predictions. A subclass defines `__call__(truth, predictions)`.

    Where scores are weighted, `truth.weights` has a weight for each row.

    Parameters
    ----------
    name : str
        What `metric=` and the leaderboard call it.
    greater_is_better : bool
        False for an error or a loss.
    needs : str
        What it is computed from: `probabilities`, `labels` or `values`.
    is_ordinal : bool
        The values are grades from a short scale, so predictions are cut into them.
    top : int
        If not 0, the probabilities are submitted as a list of so many likeliest classes.
    """

    name: str
    greater_is_better: bool
    needs: Needs
    is_ordinal: bool = field(default=False, kw_only=True)
    top: int = field(default=0, kw_only=True)

    def __call__(self, truth: Truth, predictions: Array) -> float:
        """The score, or NaN where these rows do not define it."""
        raise NotImplementedError

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        """A function from how often each row was drawn to the score of that sample."""

        def score(counts: Array) -> float:
            drawn = np.repeat(np.arange(len(truth)), counts)
            return self(truth.take(drawn), predictions[drawn])

        return score

    def suited_to(self, distinct_labels: int) -> "Metric":
        """The metric for a target with so many labels, where it can score classes or values."""
        return self

    @property
    def sign(self) -> int:
        """Multiplies a score so that more is better."""
        return 1 if self.greater_is_better else -1


class CountedMetric(Metric):
    """A subclass defines `resampled`. Its score is that of drawing each row once."""

    def __call__(self, truth: Truth, predictions: Array) -> float:
        return self.resampled(truth, predictions)(np.ones(len(truth), dtype=np.int64))


@dataclass(frozen=True)
class MeanMetric(Metric):
    """The mean of one value for each row.

    Parameters
    ----------
    name, greater_is_better, needs, is_ordinal, top : object
        As in `Metric`.
    per_row : callable
        Gives those values from the labels and the predictions.
    finish : callable
        Applied to the mean, such as a square root.
    """

    per_row: Callable[[Array, Array], Array]
    finish: Callable[[float], float] = float

    def __call__(self, truth: Truth, predictions: Array) -> float:
        values = self.per_row(truth.labels, predictions)
        mean = values.mean() if truth.weights is None else weighted_mean(values, truth.weights)
        return float(self.finish(mean))

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        values = self.per_row(truth.labels, predictions).astype(np.float64)
        return lambda counts: float(self.finish(weighted_mean(values, weighed(truth, counts))))


@dataclass(frozen=True)
class GroupMetric(CountedMetric):
    """The mean of one value for each group. A group weighs as much as its mean row.

    Parameters
    ----------
    name, greater_is_better, needs, is_ordinal, top : object
        As in `Metric`.
    per_group : callable
        Gives those values from the labels, the predictions and group numbers from 0.
    """

    per_group: Callable[[Array, Array, Array], Array]

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        if truth.groups is None:
            raise InputError(f"The metric {self.name} needs groups: --set group=COLUMN.")
        _, first_rows, groups = np.unique(truth.groups, return_index=True, return_inverse=True)
        values = self.per_group(truth.labels, predictions, groups)
        weights = np.bincount(groups, weighed(truth)) / np.bincount(groups)

        def score(counts: Array) -> float:
            drawn = counts[first_rows] * weights
            return float(np.average(values, weights=drawn)) if drawn.any() else np.nan

        return score


@dataclass(frozen=True)
class FormulaMetric(Metric):
    """A function in scikit-learn's style, of true labels and what `needs` names."""

    formula: Formula

    def __call__(self, truth: Truth, predictions: Array) -> float:
        given = on_grades(truth, predictions) if self.is_ordinal else predictions
        if self.needs == "labels":
            given = predicted_class(predictions)
        elif predictions.shape[1] == 1:
            given = given[:, 0]
        weights = weights_for(self.formula, self.name, truth)
        return float(self.formula(truth.labels, given, **weights))


@dataclass(frozen=True)
class ColumnMean(CountedMetric):
    """The mean of a metric over the columns of the labels, with one prediction for each."""

    single: Metric

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        if truth.labels.ndim == 1:
            return self.single.resampled(truth, predictions)
        parts = [
            self.single.resampled(replace(truth, labels=labels), predictions[:, [at]])
            for at, labels in enumerate(truth.labels.T)
        ]
        return lambda counts: mean_of_defined([score(counts) for score in parts])


def weighed(truth: Truth, counts: Array | None = None) -> Array:
    """How much each row counts, where it was drawn so often."""
    counts = np.ones(len(truth)) if counts is None else counts
    return counts if truth.weights is None else counts * truth.weights


def weighted_mean(values: Array, weights: Array) -> float:
    return float(weights @ values / total) if (total := weights.sum()) else np.nan


def mean_of_defined(scores: list[float]) -> float:
    defined = [score for score in scores if not np.isnan(score)]
    return float(np.mean(defined)) if defined else np.nan


def weights_for(formula: Formula, name: str, truth: Truth) -> dict[str, Array]:
    """The argument that weighs a function in scikit-learn's style."""
    if truth.weights is None:
        return {}
    if "sample_weight" not in inspect.signature(formula).parameters:
        raise InputError(f"The metric {name} has no parameter `sample_weight` for the weights.")
    return {"sample_weight": truth.weights}


def on_grades(truth: Truth, predictions: Array) -> Array:
    """A fold is scored before there are cut points, so values are rounded to whole grades."""
    if (predictions != np.rint(predictions)).any() and not (truth.labels % 1).any():
        return np.asarray(np.rint(predictions).clip(truth.labels.min(), truth.labels.max()))
    return predictions


def predicted_class(probabilities: Array) -> Array:
    if probabilities.shape[1] == 1:
        return (probabilities[:, 0] > 0.5).astype(np.int64)
    return np.asarray(probabilities.argmax(axis=1))
