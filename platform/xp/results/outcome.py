"""What a run yields, whether it trained a model, blended others or was imported."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, InputError, Report, Truth, folds, take
from xp.core.fingerprints import fingerprint
from xp.evaluation import bootstrap
from xp.results.predictor import Predictor
from xp.tasks.target import Rule
from xp.tasks.task import Task

_PARTS_OF_A_SINGLE_FOLD = 5


@dataclass(frozen=True)
class TestPredictions:
    layout: pd.DataFrame
    values: Array  # in the layout's order, before any decision
    fingerprint: str


@dataclass(frozen=True)
class Likeness:
    """How much each of some scored rows resembles the test rows, where a model tells them apart."""

    auc: float
    causes: list[str]  # the columns that tell them apart most
    weights: pd.Series  # by id
    unmatched: float  # the share of test rows that are unlike any scored row


@dataclass
class Outcome:
    name: str
    task: Task
    fingerprint: str
    truth: Truth  # of the rows that were scored
    folds: Array
    out_of_fold: Array
    seed_scores: list[float] = field(default_factory=list)
    repeats: list["Outcome"] = field(default_factory=list)  # where folds were repeated
    test: TestPredictions | None = None
    load_predictor: Callable[[], Predictor] | None = None
    export: Callable[[Path], None] | None = None  # see `summaries.Exports`
    report: Report = field(default_factory=Report)
    extra: dict[str, Any] = field(default_factory=dict)
    scheme: str = ""  # a line on how the folds were chosen
    forward: bool = False  # the folds follow time
    digests: dict[str, dict[str, str]] = field(default_factory=dict)  # see `alignment`
    likeness: Likeness | None = None  # where the test rows drift
    blend: Callable[[], Any] | None = None  # gives the `ensemble.nesting.Blend` that made it

    @cached_property
    def predictor(self) -> Predictor:
        if self.load_predictor is None:
            raise InputError(f"{self.name} rests on imported predictions, so it has no model.")
        return self.load_predictor()

    @cached_property
    def decision(self) -> Rule | None:
        return self.task.target_.decision(self.truth, self.out_of_fold, self.task.metric_)

    @cached_property
    def decided(self) -> Array:
        """Out-of-fold predictions as they are scored: after a decision learnt on other rows."""
        if self.decision is None:
            return self.out_of_fold
        decided = np.empty_like(self.out_of_fold)
        for others, rows in self.cross_fitting():
            known = self.truth.take(others), self.out_of_fold[others]
            decision = self.task.target_.decision(*known, self.task.metric_)
            assert decision is not None
            decided[rows] = decision(self.out_of_fold[rows])
        return decided

    @cached_property
    def score(self) -> float:
        return self.task.metric_(self.truth, self.decided)

    @cached_property
    def standard_error(self) -> float:
        of_rows = bootstrap.standard_error(self.task.metric_, self.truth, self.decided)
        scores = np.extract(np.isfinite(self.fold_scores), self.fold_scores) if self.forward else ()
        if len(scores) < 2:
            return of_rows
        # Rows of one period share its luck, which resampling them does not see.
        return max(of_rows, bootstrap.error_of_mean(np.asarray(scores)))

    @property
    def fold_scores(self) -> list[float]:
        if self.repeats:
            return [score for repeat in self.repeats for score in repeat.fold_scores]
        by_fold = (np.flatnonzero(self.folds == number) for number in np.unique(self.folds))
        return [self.task.metric_(self.truth.take(rows), self.decided[rows]) for rows in by_fold]

    @property
    def board(self) -> str:
        return board_of(self.truth, self.task.target_.columns, self.task.metric_.name)

    def cross_fitting(self, among: Array | None = None) -> Iterator[tuple[Array, Array]]:
        """Rows to learn from and rows to apply that to, for anything fitted on predictions."""
        rows = np.arange(len(self.folds)) if among is None else among
        parts = self.folds[rows]
        if len(np.unique(parts)) == 1:
            groups = take(self.truth.groups, rows)
            groups = groups if groups is not None and len(np.unique(groups)) > 1 else None
            parts = folds.assign_folds(len(parts), _PARTS_OF_A_SINGLE_FOLD, 0, groups=groups)
        return ((rows[parts != n], rows[parts == n]) for n in np.unique(parts))

    def submitted(self) -> Array:
        assert self.test is not None
        return self.decision(self.test.values) if self.decision else self.test.values


def board_of(truth: Truth, columns: list[str], metric: str) -> str:
    """Runs are ranked together if they score the same rows, labels and groups by one metric.

    Stores hold the value, so it never changes.
    """
    ids = truth.ids.astype(str).rename(None)
    order = ids.argsort()
    groups = None if truth.groups is None else pd.factorize(truth.groups[order])[0]
    labels = truth.labels[order]
    labels = labels.astype(np.float64) if labels.dtype.kind in "biuf" else labels
    weights = take(truth.weights, order)
    return f"rows{fingerprint(ids[order], labels, groups, weights, list(columns), metric)}"
