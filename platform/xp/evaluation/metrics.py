"""Metrics by name. Predictions have one row per label: see `xp.Target` for their columns."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal, TypeAlias

import numpy as np

from xp.core import Array, InputError, Truth, as_columns, unknown

Needs: TypeAlias = Literal["probabilities", "labels", "values"]
Formula: TypeAlias = Callable[[Array, Array], float]
Resampled: TypeAlias = Callable[[Array], float]

_SMALLEST_PROBABILITY = 1e-15


@dataclass(frozen=True)
class Metric:
    """Scores predictions. A subclass defines `__call__(truth, predictions)`.

    Parameters
    ----------
    name : str
        What `metric=` and the leaderboard call it.
    greater_is_better : bool
        False for an error or a loss.
    needs : str
        What it is computed from: `probabilities`, `labels` or `values`.
    """

    name: str
    greater_is_better: bool
    needs: Needs

    def __call__(self, truth: Truth, predictions: Array) -> float:
        """The score, or NaN where these rows do not define it."""
        raise NotImplementedError

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        """A function from how often each row was drawn to the score of that sample."""

        def score(counts: Array) -> float:
            drawn = np.repeat(np.arange(len(truth)), counts)
            return self(truth.take(drawn), predictions[drawn])

        return score

    @property
    def sign(self) -> int:
        """Multiplies a score so that more is better."""
        return 1 if self.greater_is_better else -1


@dataclass(frozen=True)
class MeanMetric(Metric):
    """The mean of one value for each row.

    Parameters
    ----------
    name, greater_is_better, needs : object
        As in `Metric`.
    per_row : callable
        Gives those values from the labels and the predictions.
    finish : callable
        Applied to the mean, such as a square root.
    """

    per_row: Callable[[Array, Array], Array]
    finish: Callable[[float], float] = float

    def __call__(self, truth: Truth, predictions: Array) -> float:
        return float(self.finish(self.per_row(truth.labels, predictions).mean()))

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        values = self.per_row(truth.labels, predictions).astype(np.float64)
        return lambda counts: float(self.finish(counts @ values / counts.sum()))


@dataclass(frozen=True)
class GroupMetric(Metric):
    """The mean of one value for each group.

    Parameters
    ----------
    name, greater_is_better, needs : object
        As in `Metric`.
    per_group : callable
        Gives those values from the labels, the predictions and group numbers from 0.
    """

    per_group: Callable[[Array, Array, Array], Array]

    def __call__(self, truth: Truth, predictions: Array) -> float:
        return self.resampled(truth, predictions)(np.ones(len(truth)))

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        if truth.groups is None:
            raise InputError(f"The metric {self.name} needs groups: --set group=COLUMN.")
        _, first_rows, groups = np.unique(truth.groups, return_index=True, return_inverse=True)
        values = self.per_group(truth.labels, predictions, groups)
        return lambda counts: float(np.average(values, weights=counts[first_rows]))


@dataclass(frozen=True)
class FormulaMetric(Metric):
    """A function in scikit-learn's style, of true labels and what `needs` names."""

    formula: Formula

    def __call__(self, truth: Truth, predictions: Array) -> float:
        if self.needs == "labels":
            return float(self.formula(truth.labels, predicted_class(predictions)))
        single = predictions.shape[1] == 1
        return float(self.formula(truth.labels, predictions[:, 0] if single else predictions))


class RocAuc(Metric):
    """With more than two classes, the mean of each present class against the rest."""

    def __call__(self, truth: Truth, predictions: Array) -> float:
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
            areas = []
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


def predicted_class(probabilities: Array) -> Array:
    if probabilities.shape[1] == 1:
        return (probabilities[:, 0] > 0.5).astype(np.int64)
    return np.asarray(probabilities.argmax(axis=1))


def _is_correct(labels: Array, probabilities: Array) -> Array:
    return np.asarray(predicted_class(probabilities) == labels)


def _log_loss(labels: Array, probabilities: Array) -> Array:
    if probabilities.shape[1] == 1:
        of_truth = np.abs(probabilities[:, 0] - (labels == 0))
    else:
        of_truth = probabilities[np.arange(len(labels)), labels]
    of_truth[labels < 0] = 0  # a class that training never saw
    return np.asarray(-np.log(np.maximum(of_truth, _SMALLEST_PROBABILITY)))


def _squared_error(labels: Array, values: Array) -> Array:
    return np.asarray(np.square(values - as_columns(labels)).mean(axis=1))


def _squared_log_error(labels: Array, values: Array) -> Array:
    return _squared_error(np.log1p(labels), np.log1p(np.maximum(values, 0)))


def _absolute_error(labels: Array, values: Array) -> Array:
    return np.asarray(np.abs(values - as_columns(labels)).mean(axis=1))


class F1(Metric):
    """Of the positive class, or with more than two classes the mean over those that occur."""

    def __call__(self, truth: Truth, predictions: Array) -> float:
        return self.resampled(truth, predictions)(np.ones(len(truth)))

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        binary, slots = predictions.shape[1] == 1, predictions.shape[1] + 2
        labels, chosen = truth.labels + 1, predicted_class(predictions) + 1  # unseen classes are -1
        right = labels == chosen

        def score(counts: Array) -> float:
            hits = np.bincount(labels, counts * right, slots)
            named = np.bincount(labels, counts, slots) + np.bincount(chosen, counts, slots)
            scored = (named > 0) & (np.arange(slots) == 2 if binary else True)
            return float(np.mean(2 * hits[scored] / named[scored])) if scored.any() else np.nan

        return score


def _ndcg_by_group(
    gains: Array, predictions: Array, groups: Array, cutoff: int | None, scale: float
) -> Array:
    order = np.lexsort((-predictions[:, 0], groups))
    group, scores = groups[order], predictions[order, 0]
    ranks = np.arange(len(order)) - np.searchsorted(group, group)
    discounts = (ranks < (cutoff or len(order))) / np.log2(ranks + 2)
    tie = np.cumsum((ranks == 0) | (scores != np.roll(scores, 1))) - 1
    shared = (np.bincount(tie, gains[order]) / np.bincount(tie))[tie]
    earned = np.bincount(group, shared * discounts)
    best = np.bincount(group, gains[np.lexsort((-gains, groups))] * discounts)
    return np.asarray(scale * np.divide(earned, best, out=np.ones_like(best), where=best > 0))


def ndcg(cutoff: int | None = None, scale: float = 1.0) -> Metric:
    """Mean NDCG over groups, with the labels as gains and a discount of 1 / log2(rank + 1).

    Tied rows share their mean gain. A group with no gain cannot be ordered badly: it scores 1.

    Parameters
    ----------
    cutoff : int, optional
        Score only so many first places.
    scale : float
        What the mean is multiplied by.
    """
    name = "ndcg" if cutoff is None else f"ndcg_at_{cutoff}"
    return GroupMetric(name, True, "values", partial(_ndcg_by_group, cutoff=cutoff, scale=scale))


METRICS: dict[str, Metric] = {
    known.name: known
    for known in [
        RocAuc("roc_auc", True, "probabilities"),
        MeanMetric("log_loss", False, "probabilities", _log_loss),
        MeanMetric("accuracy", True, "labels", _is_correct),
        F1("f1", True, "labels"),
        MeanMetric("rmse", False, "values", _squared_error, np.sqrt),
        MeanMetric("rmsle", False, "values", _squared_log_error, np.sqrt),
        MeanMetric("mae", False, "values", _absolute_error),
        ndcg(),
    ]
}
_BUILT_IN = frozenset(METRICS)


def metric(name: str, *, greater_is_better: bool, needs: Needs) -> Callable[[Formula], Formula]:
    """Register a function of `(true, predicted)` under a name that `metric=` accepts.

    Parameters
    ----------
    name : str
        The metric's name.
    greater_is_better : bool
        False for an error or a loss.
    needs : str
        What the function is given: `probabilities`, `labels` or `values`.

    Examples
    --------
    >>> @xp.metric("worst_error", greater_is_better=False, needs="values")
    ... def worst_error(true, predicted):
    ...     return np.abs(true - predicted).max()
    >>> xp.find_metric("worst_error").greater_is_better
    False
    """
    if name in _BUILT_IN:
        raise InputError(f"There is already a metric named {name!r}.")

    def add(formula: Formula) -> Formula:
        METRICS[name] = FormulaMetric(name, greater_is_better, needs, formula)
        return formula

    return add


def find_metric(name: str | Metric) -> Metric:
    """Get a metric by name.

    Parameters
    ----------
    name : str or Metric
        A built-in or registered name. A `Metric` is returned as it is.
    """
    if isinstance(name, Metric):
        return name
    if name not in METRICS:
        raise unknown("metric", name, METRICS)
    return METRICS[name]
