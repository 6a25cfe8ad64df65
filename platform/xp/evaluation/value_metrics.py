"""Metrics of values, grades and orders."""

from dataclasses import replace
from functools import partial

import numpy as np

from xp.core import Array, InputError, Truth, as_columns
from xp.evaluation.base import (
    CountedMetric,
    GroupMetric,
    MeanMetric,
    Metric,
    Resampled,
    on_grades,
    weighed,
    weighted_mean,
)


def _squared_error(labels: Array, values: Array) -> Array:
    return np.asarray(np.square(values - as_columns(labels)).mean(axis=1))


def _squared_log_error(labels: Array, values: Array) -> Array:
    return _squared_error(np.log1p(labels), np.log1p(np.maximum(values, 0)))


def _absolute_error(labels: Array, values: Array) -> Array:
    return np.asarray(np.abs(values - as_columns(labels)).mean(axis=1))


def _symmetric_percentage_error(labels: Array, values: Array) -> Array:
    errors, sizes = np.abs(values - as_columns(labels)), np.abs(values) + np.abs(as_columns(labels))
    return np.asarray((200 * errors / np.where(sizes, sizes, 1)).mean(axis=1))


def _pinball_loss(labels: Array, values: Array, level: float) -> Array:
    shortfalls = as_columns(labels) - values
    return np.asarray((shortfalls * (level - (shortfalls < 0))).mean(axis=1))


def pinball(level: float | None = None) -> Metric:
    if level is not None and not 0 < level < 1:
        raise InputError(f"A quantile lies between 0 and 1, as in pinball@0.9, unlike {level:g}.")
    name = "pinball" if level is None else f"pinball_at_{level:g}"
    return MeanMetric(name, False, "values", partial(_pinball_loss, level=level or 0.5))


class QuadraticKappa(CountedMetric):
    """Cohen's kappa, where a disagreement weighs the square of the difference in grades."""

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        true, given = truth.labels.astype(np.float64), on_grades(truth, predictions)[:, 0]
        errors = np.square(true - given)

        def score(counts: Array) -> float:
            weights = weighed(truth, counts)
            centre = weighted_mean(true, weights)
            by_chance = weighted_mean((true - centre) ** 2 + (given - centre) ** 2, weights)
            return 1 - weighted_mean(errors, weights) / by_chance if by_chance else np.nan

        return score


class _OfRanks(CountedMetric):
    """Tied rows share their mean rank."""

    def resampled(self, truth: Truth, predictions: Array) -> Resampled:
        orders = [np.unique(x, return_inverse=True)[1] for x in (truth.labels, predictions[:, 0])]

        def score(counts: Array) -> float:
            weights = weighed(truth, counts)
            true, given = (_centred_ranks(order, weights) for order in orders)
            if not (true * weights).any():
                return np.nan
            return float(self.of_ranks(truth.labels, true, given, weights))

        return score

    def of_ranks(self, labels: Array, true: Array, given: Array, weights: Array) -> float:
        raise NotImplementedError


class Spearman(_OfRanks):
    def of_ranks(self, labels: Array, true: Array, given: Array, weights: Array) -> float:
        spread = np.sqrt((weights @ true**2) * (weights @ given**2))
        return float(weights @ (true * given) / spread) if spread else 0.0


class Gini(_OfRanks):
    """The normalised Gini coefficient. For two classes it is 2 AUC - 1."""

    def of_ranks(self, labels: Array, true: Array, given: Array, weights: Array) -> float:
        deviations = weights * (labels - weighted_mean(labels, weights))
        return float(deviations @ given / (deviations @ true))

    def suited_to(self, distinct_labels: int) -> Metric:
        return replace(self, needs="values" if distinct_labels > 2 else "probabilities")


def _centred_ranks(order: Array, weights: Array) -> Array:
    sizes = np.bincount(order, weights)
    return np.asarray((np.cumsum(sizes) - sizes / 2 - sizes.sum() / 2)[order])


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


RMSE = MeanMetric("rmse", False, "values", _squared_error, np.sqrt)
RMSLE = MeanMetric("rmsle", False, "values", _squared_log_error, np.sqrt)
MAE = MeanMetric("mae", False, "values", _absolute_error)
SMAPE = MeanMetric("smape", False, "values", _symmetric_percentage_error)
