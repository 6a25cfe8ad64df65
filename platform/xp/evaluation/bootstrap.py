"""Resampling of scored rows, for standard errors and paired comparisons."""

from collections.abc import Iterator

import numpy as np

from xp.core import Array, Truth
from xp.evaluation.metrics import Metric

# In cross-validation each row also trains the models that predict the others, so errors come in
# pairs. That can double the variance of a difference, and resampling the rows does not see it.
SHARED_TRAINING = 2


def draws(truth: Truth, count: int) -> Iterator[Array]:
    """How often each row occurs in each of `count` resamples. A group is drawn whole."""
    rng = np.random.default_rng(0)
    keys = np.arange(len(truth)) if truth.groups is None else truth.groups
    units, unit_of_row = np.unique(keys, return_inverse=True)
    for _ in range(count):
        drawn = rng.integers(len(units), size=len(units))
        yield np.bincount(drawn, minlength=len(units))[unit_of_row]


def resampled_scores(metric: Metric, truth: Truth, candidates: list[Array], count: int) -> Array:
    """Scores of every candidate (columns) on the same resamples (rows)."""
    scorers = [metric.resampled(truth, predictions) for predictions in candidates]
    return np.array([[score(counts) for score in scorers] for counts in draws(truth, count)])


def standard_error(metric: Metric, truth: Truth, predictions: Array) -> float:
    count = 200 if len(truth) < 100_000 else 50
    return float(np.nanstd(resampled_scores(metric, truth, [predictions], count), ddof=1))
