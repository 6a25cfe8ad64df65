"""Ways to assign rows to folds. Each gives one fold number for each row."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from xp.core.arrays import Array

NEVER_SCORED = -1

_STRETCHES = 5


@dataclass(frozen=True)
class Folds:
    assignment: Array
    times: Array | None = None  # with these, a fold trains on earlier rows only
    gap: float = 0.0  # how much earlier
    subjects: Array | None = None  # see `Data.subjects`
    trained_on: dict[int, Array] | None = None  # by fold, where that is not all the other rows

    @property
    def forward(self) -> bool:
        return self.times is not None

    @property
    def withholds_rows(self) -> bool:
        """Whether a fold also does without rows that it does not score."""
        if self.forward or self.subjects is not None:
            return True
        own = (self.trained_on or {}).items()
        return any(len(rows) + len(self.held_out(n)) < len(self.assignment) for n, rows in own)

    @property
    def numbers(self) -> list[int]:
        return [int(number) for number in np.unique(self.assignment) if number != NEVER_SCORED]

    def held_out(self, number: int) -> Array:
        return np.flatnonzero(self.assignment == number)

    def training(self, number: int) -> Array:
        others = self.assignment != number
        if self.trained_on is not None:
            others &= np.bincount(self.trained_on[number], minlength=len(others)) > 0
        if self.times is not None:
            others &= self.times < self.times[self.held_out(number)].min() - (self.gap or 0)
        if self.subjects is not None:
            others &= ~np.isin(self.subjects, self.subjects[self.held_out(number)]).any(axis=1)
        return np.flatnonzero(others)


def plain(rows: int, count: int, seed: int) -> Array:
    return np.random.default_rng(seed).permutation(rows) % count


def stratified(strata: Array, count: int, seed: int) -> Array:
    """Assign each class's rows to the folds in turn, so that even a class of two rows is spread."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    by_class = shuffled[np.argsort(strata[shuffled], kind="stable")]
    assignment = np.empty(len(strata), dtype=np.int64)
    assignment[by_class] = np.arange(len(strata)) % count
    return assignment


def by_group(groups: Array, count: int, seed: int, strata: Array | None = None) -> Array:
    """Give each group, largest first, to the fold that has least of the classes it holds."""
    group_of_row = np.unique(groups, return_inverse=True)[1]
    sizes = np.bincount(group_of_row)
    shares = sparse.csr_array(sizes[:, None] / len(groups))
    if strata is not None:
        _, class_of_row, totals = np.unique(strata, return_inverse=True, return_counts=True)
        of_class = sparse.csr_array((1 / totals[class_of_row], (group_of_row, class_of_row)))
        # Scaled so that the classes together weigh as much as the size of the fold.
        shares = sparse.hstack([shares, of_class / np.sqrt(len(totals))], format="csr")
    filled = np.zeros((count, shares.shape[1]))
    fold_of_group = np.empty(len(sizes), dtype=np.int64)
    shuffled = np.random.default_rng(seed).permutation(len(sizes))
    starts, all_columns, all_shares = shares.indptr.tolist(), shares.indices, shares.data
    for group in shuffled[np.argsort(-sizes[shuffled], kind="stable")].tolist():
        span = slice(starts[group], starts[group + 1])
        columns, share = all_columns[span], all_shares[span]
        fold_of_group[group] = fold = (filled[:, columns] @ share).argmin()
        filled[fold, columns] += share
    return fold_of_group[group_of_row]


def by_time(times: Array, count: int) -> Array:
    """Cut time into `count` + 1 spans of like size. The first is only ever trained on."""
    _, moment_of_row, sizes = np.unique(times, return_inverse=True, return_counts=True)
    midpoints = (np.cumsum(sizes) - sizes / 2) / len(times)
    spans = np.unique((midpoints * (count + 1)).astype(np.int64), return_inverse=True)[1]
    return spans[moment_of_row] + NEVER_SCORED


def assign_folds(
    rows: int, count: int, seed: int, strata: Array | None = None, groups: Array | None = None
) -> Array:
    """By group where there are groups, and stratified where there are classes."""
    if groups is not None:
        return by_group(groups, count, seed, strata)
    return plain(rows, count, seed) if strata is None else stratified(strata, count, seed)


def hold_out(
    rows: int, share: float, seed: int, strata: Any = None, groups: Any = None, times: Any = None
) -> Array:
    """A mask of about `share` of the rows, which leaves every class to train on.

    In time, they are several stretches. A single late one is often unlike the rest, and a model
    that stopped by it would stop before it had learnt what lasts.
    """
    count = max(2, round(1 / share))
    if times is not None and groups is None:
        stretches = by_time(times, count * _STRETCHES - 1)
        assignment = count - 1 - (stretches.max() - stretches) % count
    else:
        assignment = assign_folds(rows, count, seed, strata, groups)
    held = assignment == assignment.max()
    if strata is not None:
        held &= np.isin(strata, strata[~held])
    return np.asarray(held & ~held.all())
