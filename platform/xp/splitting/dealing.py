"""Deals rows, or the subjects that they are about, into folds."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from xp.core import Array, folds, take
from xp.core.folds import NEVER_SCORED, Folds


def at_random(
    ids: pd.Index, count: int, seeds: Iterable[int], strata: Array | None, groups: Array | None
) -> list[Folds]:
    by_id, splits = ids.argsort(), []  # so that reordering the file changes nothing
    strata, groups = take(strata, by_id), take(groups, by_id)
    for seed in seeds:
        assignment = np.empty(len(ids), dtype=np.int64)
        assignment[by_id] = folds.assign_folds(len(ids), count, seed, strata, groups)
        splits.append(Folds(assignment))
    return splits


def side_by_side(parts: list[Array]) -> Array:
    """Subjects in columns, numbered so that different parts have none in common."""
    numbered, start = [], 0
    for part in parts:
        numbered.append(start + np.unique(part, return_inverse=True)[1].reshape(len(part), -1))
        start = numbered[-1].max() + 1
    return np.hstack(numbered)


def parts(subjects: Array, count: int) -> Array:
    """Deal the subjects into parts. A row is in one only if all its subjects are."""
    is_numbered = subjects.dtype.kind in "iu"
    numbers = subjects if is_numbered else side_by_side([subjects])
    dealt = (numbers % count).astype(np.int64)
    return np.where((dealt == dealt[:, :1]).all(axis=1), dealt[:, 0], NEVER_SCORED)


def apart_in_time(by_time: Folds, subjects: Array) -> Folds:
    """Folds by time that train on no subject which they score."""
    apart, numbers = replace(by_time, subjects=subjects), by_time.numbers
    if all(len(apart.training(n)) >= len(by_time.training(n)) / 2 for n in numbers):
        return apart
    # The subjects last through time, so each fold scores some and trains on the others.
    count = min(max(len(numbers), 3), len(np.unique(subjects[:, 0])))
    is_scored = parts(side_by_side([subjects]), count) == by_time.assignment % count
    return replace(apart, assignment=np.where(is_scored, by_time.assignment, NEVER_SCORED))
