"""Resampling of scored rows, for standard errors and paired comparisons."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from xp.core import Array, Truth
from xp.evaluation.metrics import Metric

# In cross-validation each row also trains the models that predict the others, so errors come in
# pairs. That can double the variance of a difference, and resampling the rows does not see it.
SHARED_TRAINING = 2


def draws(truth: Truth, count: int) -> Iterator[Array]:
    """How often each row occurs in each of `count` resamples. A group is drawn whole."""
    rng = np.random.default_rng(0)
    keys = np.arange(len(truth)) if truth.groups is None else truth.groups
    kinds, unit_of_row = np.unique(keys, return_inverse=True)
    for _ in range(count):
        drawn = rng.integers(len(kinds), size=len(kinds))
        yield np.bincount(drawn, minlength=len(kinds))[unit_of_row]


def units(truth: Truth) -> int:
    """How many rows or groups a resample draws."""
    return len(truth if truth.groups is None else np.unique(truth.groups))


def count_for_comparing(truth: Truth) -> int:
    return 1000 if len(truth) < 50_000 else 300


def resampled_scores(metric: Metric, truth: Truth, candidates: list[Array], count: int) -> Array:
    """Scores of every candidate (columns) on the same resamples (rows)."""
    scorers = [metric.resampled(truth, predictions) for predictions in candidates]
    return np.array([[score(counts) for score in scorers] for counts in draws(truth, count)])


def standard_error(metric: Metric, truth: Truth, predictions: Array) -> float:
    count = 200 if len(truth) < 100_000 else 50
    return float(np.nanstd(resampled_scores(metric, truth, [predictions], count), ddof=1))


def error_of_mean(scores: Array) -> float:
    """Widened by Student's t, so that 1.96 of it holds 95% of means even of a few scores."""
    widening = special.stdtrit(len(scores) - 1, 0.975) / special.ndtri(0.975)
    return float(widening * scores.std(ddof=1) / np.sqrt(len(scores)))
