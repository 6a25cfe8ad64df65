"""Fitted models as functions of rows. A run's submission and `xp predict` share them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, PredictFunction, XpError, listed
from xp.core.seeding import forked_rng, seed_globals
from xp.features import blocks
from xp.features.blocks import Blocks
from xp.tasks import summaries
from xp.tasks.protocols import ParsesRequests
from xp.tasks.target import Rule, Target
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


Transform = Callable[[str, FittedFeatures, pd.DataFrame], Any]


def _transform(name: str, fitted: FittedFeatures, rows: pd.DataFrame) -> Any:
    return blocks.transform(name, fitted.transformer, rows)


@dataclass(frozen=True)
class FoldEnsemble:
    """The mean of fold models. A feature set that they share transforms the rows once."""

    target: Target
    folds: list[FoldModel]

    def __call__(self, rows: pd.DataFrame, transform: Transform = _transform) -> Array:
        known: dict[str, Any] = {}
        total: Any = None
        for fold in self.folds:
            stamps = {fitted.stamp for fitted in fold.features.values()}
            known = {stamp: block for stamp, block in known.items() if stamp in stamps}
            for name, fitted in fold.features.items():
                if fitted.stamp not in known:
                    known[fitted.stamp] = transform(name, fitted, rows)
            named = {name: known[fitted.stamp] for name, fitted in fold.features.items()}
            X = Blocks(named or {RAW_ROWS: rows})
            scores = checked_scores(self.target, fold.model, X, rows.index)
            total = scores if total is None else total + scores
        return np.asarray(total / len(self.folds) if self.folds[1:] else total)


@dataclass(frozen=True)
class Blended:
    members: list[PredictFunction | None]  # None for a member that the blender gives no weight
    rule: Rule

    def __call__(self, rows: pd.DataFrame) -> Array:
        scores = [member(rows) if member else None for member in self.members]
        nothing = np.zeros_like(next(each for each in scores if each is not None))
        return self.rule(np.stack([nothing if each is None else each for each in scores]))


@dataclass(frozen=True)
class Predictor:
    """All that a run learnt.

    `predict_held_out` is the fold models as they were scored. `predict_new` may have learnt from
    every label. `example` holds a few raw rows, to check a stored model by.
    """

    task: Task
    predict_held_out: PredictFunction
    predict_new: PredictFunction
    decision: Rule | None = None
    example: pd.DataFrame = field(default_factory=pd.DataFrame)
    imports: frozenset[str] = frozenset()  # what the user's code imports

    def predict(self, rows: pd.DataFrame) -> Array:
        kept = summaries.keep(self.task.target_, self.predict_new, rows)
        return self.decision(kept) if self.decision else kept

    def predict_raw(self, raw: pd.DataFrame) -> Array:
        return self.predict(self.parse(raw))

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        raw = raw.reset_index(drop=True)
        return self.task.parse(raw) if isinstance(self.task, ParsesRequests) else raw

    def predict_example(self) -> Array:
        """The example rows with their ids, as `xp predict` would see them."""
        with forked_rng():
            seed_globals(0)
            return self.predict(self.parse(self.example).set_axis(self.example.index))

    def is_close(self, now: Array, before: Array) -> bool:
        """Whether two predictions of the same rows differ only by another machine's rounding."""
        if isinstance(target := self.task.target_, summaries.ComparesSummaries):
            now, before = target.stable_part(now), target.stable_part(before)
        return now.shape == before.shape and np.allclose(now, before, 1e-3, 1e-4, equal_nan=True)


def checked_scores(target: Target, model: Any, X: Blocks, ids: pd.Index) -> Array:
    scores = target.scores(model, X)
    if len(scores) != len(ids):
        raise XpError(f"The model gave {len(scores)} predictions for {len(ids)} rows.")
    if not np.isfinite(scores.sum()):
        wrong = ids[~np.isfinite(scores).all(axis=1)]
        raise XpError(f"The model predicted NaN or infinity for the rows with id {listed(wrong)}.")
    return scores
