"""Fitted things that turn rows into scores. A run's submission and `xp predict` share them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xp.arrays import Array
from xp.errors import XpError, listed
from xp.features import blocks
from xp.features.blocks import Blocks
from xp.tasks.target import Rule, Scorer, Target
from xp.tasks.task import Task

RAW_ROWS = "rows"  # the one block of an experiment without feature sets


@dataclass(frozen=True)
class FittedFeatures:
    transformer: Any
    stamp: str  # equal stamps give equal blocks


@dataclass(frozen=True)
class FoldModel:
    features: dict[str, FittedFeatures]
    model: Any


Describe = Callable[[str, FittedFeatures, pd.DataFrame], Any]


def _transform(name: str, fitted: FittedFeatures, rows: pd.DataFrame) -> Any:
    return blocks.transform(name, fitted.transformer, rows)


@dataclass(frozen=True)
class Ensemble:
    """The mean of fold models. A feature set that they share describes the rows once."""

    target: Target
    folds: list[FoldModel]

    def __call__(self, rows: pd.DataFrame, describe: Describe = _transform) -> Array:
        known: dict[str, Any] = {}
        total: Any = None
        for fold in self.folds:
            known = {
                fitted.stamp: known[fitted.stamp]
                if fitted.stamp in known
                else describe(name, fitted, rows)
                for name, fitted in fold.features.items()
            }
            named = {name: known[fitted.stamp] for name, fitted in fold.features.items()}
            X = Blocks(named or {RAW_ROWS: rows})
            scores = checked_scores(self.target, fold.model, X, rows.index)
            total = scores if total is None else total + scores
        return np.asarray(total / len(self.folds) if self.folds[1:] else total)


@dataclass(frozen=True)
class Blended:
    members: list[Scorer | None]  # None for a member that the blender gives no weight
    rule: Rule

    def __call__(self, rows: pd.DataFrame) -> Array:
        scores = [member(rows) if member else None for member in self.members]
        nothing = np.zeros_like(next(each for each in scores if each is not None))
        return self.rule(np.stack([nothing if each is None else each for each in scores]))


@dataclass(frozen=True)
class Predictor:
    """All that a run learnt.

    `fold_scorer` is the fold models as they were scored. `scorer` is for new rows, and may have
    learnt from every label. `example` holds a few raw rows, to check a stored model by.
    """

    task: Task
    fold_scorer: Scorer
    scorer: Scorer
    decision: Rule | None = None
    example: pd.DataFrame = field(default_factory=pd.DataFrame)
    imports: frozenset[str] = frozenset()  # what the user's code imports

    def predict(self, rows: pd.DataFrame) -> Array:
        kept = self.task.target_.keep(self.scorer, rows)
        return self.decision(kept) if self.decision else kept

    def predict_raw(self, raw: pd.DataFrame) -> Array:
        return self.predict(self.task.parse(raw.reset_index(drop=True)))


def checked_scores(target: Target, model: Any, X: Blocks, ids: pd.Index) -> Array:
    scores = target.scores(model, X)
    if len(scores) != len(ids):
        raise XpError(f"The model gave {len(scores)} predictions for {len(ids)} rows.")
    if not np.isfinite(scores.sum()):
        wrong = ids[~np.isfinite(scores).all(axis=1)]
        raise XpError(f"The model predicted NaN or infinity for the rows with id {listed(wrong)}.")
    return scores
