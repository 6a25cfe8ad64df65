"""Brings runs' predictions into one order by id, or says why they do not belong together."""

from dataclasses import replace

from xp.core import InputError, positions
from xp.results.outcome import Outcome


def aligned(outcomes: list[Outcome]) -> list[Outcome]:
    """Each outcome with its rows in the order of the first."""
    return [outcomes[0], *(_like(outcomes[0], other) for other in outcomes[1:])]


def _like(first: Outcome, other: Outcome) -> Outcome:
    both = f"{first.name} and {other.name}"
    if (ours := first.task.target_.columns) != (theirs := other.task.target_.columns):
        raise InputError(f"{both} predict different classes or targets: {ours} and {theirs}.")
    if first.fingerprint != other.fingerprint:
        raise InputError(f"{both} ran on different data: their training rows or labels differ.")
    if len(first.truth) != len(other.truth):
        counts = f"{len(first.truth)} and {len(other.truth)}"
        raise InputError(f"{both} scored different rows: {counts}.")
    if first.truth.ids.equals(other.truth.ids):
        return other
    rows = positions(first.truth.ids, other.truth.ids, f"{both} scored different rows, such as")
    truth, folds = other.truth.take(rows), other.folds[rows]
    return replace(other, truth=truth, folds=folds, out_of_fold=other.out_of_fold[rows])
