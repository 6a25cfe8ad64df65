"""Shapley values of one row's inputs, by sampling the orders in which they are put in."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xp.core import Array, PredictFunction
from xp.reports.inputs import Inputs

_ROWS_PREDICTED = 4000
_CALLS = 150  # where each changed row is predicted with its group
_FEWEST_PAIRS, _MOST_PAIRS = 4, 128


@dataclass(frozen=True)
class Shapley:
    base: float  # the mean prediction of the rows that it is set against
    values: Array
    standard_errors: Array


def shapley_values(
    predict: PredictFunction,
    output: int,
    inputs: Inputs,
    company: pd.DataFrame,
    background: pd.DataFrame,
) -> Shapley:
    """`company` is the row, then any rows that it is predicted with.

    Each order turns a background row into the row, one input at a time, so its steps add up to
    their difference exactly. Every order is also taken in reverse, which halves the noise.
    """
    rng, count = np.random.default_rng(0), len(inputs.columns)
    budget = _CALLS if inputs.group else min(_ROWS_PREDICTED, 100 * count**2)
    pairs = int(np.clip(budget // (2 * (count + 1)), _FEWEST_PAIRS, _MOST_PAIRS))
    donors = background.iloc[np.resize(rng.permutation(len(background)), pairs)]
    pool = pd.concat([company, donors[company.columns]])
    forward = np.argsort(rng.random((pairs, count)), axis=1)
    turns = np.stack([forward, count - 1 - forward], axis=1).reshape(-1, count)
    # For each order, step and input: the position in the pool that the input comes from.
    donor = len(company) + np.arange(len(turns))[:, None, None] // 2
    sources = np.where(turns[:, None, :] < np.arange(count + 1)[:, None], 0, donor)
    distinct, copies = np.unique(sources.reshape(-1, count), axis=0, return_inverse=True)
    rows = np.zeros(len(distinct), dtype=np.int64)
    changed = inputs.mixed(pool, rows, dict(zip(inputs.columns, distinct.T, strict=True)))
    if inputs.group:
        frames = (pd.concat([changed.iloc[[n]], company.iloc[1:]]) for n in range(len(changed)))
        scores = np.array([predict(frame)[0, output] for frame in frames])
    else:
        starts = range(0, len(changed), _ROWS_PREDICTED)
        scores = np.concatenate(
            [predict(changed.iloc[n:][:_ROWS_PREDICTED])[:, output] for n in starts]
        )
    paths = scores.astype(np.float64)[copies.ravel()].reshape(len(turns), count + 1)
    steps = np.take_along_axis(np.diff(paths), turns, axis=1).reshape(pairs, 2, count).mean(axis=1)
    errors = steps.std(axis=0, ddof=1) / np.sqrt(pairs)
    return Shapley(float(paths[:, 0].mean()), steps.mean(axis=0), errors)
