"""What a run yields, whether it trained a model, blended others or was imported."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, InputError, Report, Truth, folds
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
        return bootstrap.standard_error(self.task.metric_, self.truth, self.decided)

    @property
    def fold_scores(self) -> list[float]:
        if self.repeats:
            return [score for repeat in self.repeats for score in repeat.fold_scores]
        by_fold = (np.flatnonzero(self.folds == number) for number in np.unique(self.folds))
        return [self.task.metric_(self.truth.take(rows), self.decided[rows]) for rows in by_fold]

    @property
    def board(self) -> str:
        """Runs are ranked together only on the same data, rows, groups and metric."""
        by_id = self.truth.take(self.truth.ids.argsort())
        rows = by_id.ids.astype(str).rename(None), by_id.groups, self.task.target_.columns
        return fingerprint(self.fingerprint, rows, self.task.metric_.name)

    def cross_fitting(self) -> Iterator[tuple[Array, Array]]:
        """Rows to learn from and rows to apply that to, for anything fitted on predictions."""
        parts = self.folds
        if len(np.unique(parts)) == 1:
            parts = folds.assign_folds(
                len(parts), _PARTS_OF_A_SINGLE_FOLD, 0, groups=self.truth.groups
            )
        return ((np.flatnonzero(parts != n), np.flatnonzero(parts == n)) for n in np.unique(parts))

    def submitted(self) -> Array:
        assert self.test is not None
        return self.decision(self.test.values) if self.decision else self.test.values
