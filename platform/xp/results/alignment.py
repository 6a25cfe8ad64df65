"""Brings runs' predictions into one order by id, or says why they do not belong together.

Runs belong together if they scored the same ids with the same labels, whichever columns and
further training rows each had. Two tables may share even those, so some column that both runs
have must also agree.
"""

from dataclasses import replace

import numpy as np

from xp.core import InputError, positions
from xp.results.outcome import Outcome


def aligned(outcomes: list[Outcome]) -> list[Outcome]:
    """Each outcome with its rows in the order of the first."""
    return [outcomes[0], *(like(outcomes[0], other) for other in outcomes[1:])]


def like(first: Outcome, other: Outcome) -> Outcome:
    both = f"{first.name} and {other.name}"
    if (ours := first.task.target_.columns) != (theirs := other.task.target_.columns):
        raise InputError(f"{both} predict different classes or targets: {ours} and {theirs}.")
    is_same_data = first.fingerprint == other.fingerprint
    differ = f"{both} {'' if is_same_data else 'ran on different data, and '}scored different rows"
    if len(first.truth) != len(other.truth):
        raise InputError(f"{differ}: {len(first.truth)} and {len(other.truth)}.")
    if not first.truth.ids.equals(other.truth.ids):
        rows = positions(first.truth.ids, other.truth.ids, f"{differ}, such as")
        truth, folds = other.truth.take(rows), other.folds[rows]
        other = replace(other, truth=truth, folds=folds, out_of_fold=other.out_of_fold[rows])
    if not is_same_data:
        if not np.array_equal(first.truth.labels, other.truth.labels):
            raise InputError(f"{both} ran on different data: the labels of their rows differ.")
        if (agreement := _agreement(first, other, "scored")) and not any(agreement.values()):
            raise InputError(f"{both} ran on different data: no column of their rows agrees.")
    return other


def have_same_test_rows(first: Outcome, other: Outcome) -> bool:
    """Runs that read the training rows otherwise read the test rows otherwise too."""
    if first.test is None or other.test is None:
        return first.test is other.test
    if first.test.fingerprint == other.test.fingerprint:
        return True
    if first.fingerprint == other.fingerprint or len(first.test.layout) != len(other.test.layout):
        return False
    in_test = _agreement(first, other, "test")
    read_alike = (name for name, agrees in _agreement(first, other, "scored").items() if agrees)
    return all(in_test.get(name, True) for name in read_alike)


def _agreement(first: Outcome, other: Outcome, part: str) -> dict[str, bool]:
    ours, theirs = first.digests.get(part, {}), other.digests.get(part, {})
    return {name: ours[name] == theirs[name] for name in ours if name in theirs}
