"""Fitted models as functions of rows. A run's submission and `xp predict` share them."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xp.core import Array, InputError, PredictFunction, XpError, listed, using
from xp.core.seeding import forked_rng, seed_globals
from xp.features import blocks
from xp.features.blocks import Blocks
from xp.features.column_arrays import Column, arrays_of
from xp.io.cells import to_text
from xp.monitoring.profile import TrainingProfile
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
        before = None
        for fold in self.folds:
            stamps = {name: fitted.stamp for name, fitted in fold.features.items()}
            if stamps != before:
                known = {stamp: known[stamp] for stamp in stamps.values() if stamp in known}
                for name, fitted in fold.features.items():
                    if fitted.stamp not in known:
                        known[fitted.stamp] = transform(name, fitted, rows)
                named = {name: known[stamp] for name, stamp in stamps.items()}
                X, before = Blocks(named or {RAW_ROWS: rows}), stamps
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
    profile: TrainingProfile | None = None

    def predict(self, rows: pd.DataFrame) -> Array:
        with using(resources=getattr(self.task, "resources_", None)):
            kept = summaries.keep(self.task.target_, self.predict_new, rows)
        return self.decision(kept) if self.decision else kept

    def predict_raw(self, raw: pd.DataFrame) -> Array:
        return self.predict(self.rows_of(raw))

    def answer(self, raw: pd.DataFrame) -> pd.DataFrame:
        """One row of answers for each row of a request, with its index."""
        answers = self.task.present(self.predict_raw(raw))
        answers.index = raw.index
        return answers

    def rows_of(self, raw: pd.DataFrame) -> pd.DataFrame:
        """A request as feature sets take it, with its ids if it has any."""
        if not len(raw):
            raise InputError("The table to predict has no rows.")
        if not raw.columns.is_unique:
            repeated = raw.columns[raw.columns.duplicated()]
            raise InputError(f"The table to predict repeats the column {listed(repeated)}.")
        if (name := self.id_column) is not None and raw.index.name == name and name not in raw:
            raw = raw.reset_index()
        rows = self.parse(raw)
        if (ids := arrays_of(raw).get(name)) is not None:
            rows.index = self._ids(ids)
        return rows

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        raw = raw.copy(deep=False)
        raw.index = pd.RangeIndex(len(raw))
        if isinstance(self.task, ParsesRequests):
            return self.task.parse(raw)
        return raw.reindex(columns=self.example.columns.intersection(raw.columns, sort=False))

    @property
    def id_column(self) -> str | None:
        name: str | None = getattr(self.task, "id_column_", None) or self.example.index.name
        return name

    @property
    def request(self) -> pd.DataFrame:
        """The example as a client would send it."""
        request = self.example.reset_index(drop=True)
        if self.id_column is not None and self.id_column not in request:
            request.insert(0, self.id_column, self.example.index)
        return request

    def fold_models(self, *, new: bool = False) -> Iterator[FoldModel]:
        """Every fitted model as it was scored, or as it predicts `new` rows, of all members."""
        return _fold_models(self.predict_new if new else self.predict_held_out)

    def as_last_fold(self) -> "Predictor":
        """With only the model that scored its last fold, of each member in a blend."""
        return replace(self, predict_new=_last_fold(self.predict_held_out))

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

    def _ids(self, cells: Column) -> pd.Index:
        known = self.example.index
        if known.dtype.kind in "iu":
            return pd.Index(pd.to_numeric(cells, errors="coerce"), name=known.name)
        is_integer = isinstance(cells, np.ndarray) and cells.dtype.kind in "iu"
        texts = map(str, cells.tolist()) if is_integer else to_text(pd.Series(cells)).tolist()
        width = self._id_width if cells.dtype.kind in "iuf" else 0
        return pd.Index([each.zfill(width) for each in texts], known.dtype, name=known.name)

    @cached_property
    def _id_width(self) -> int:
        """Of ids that are padded with zeros, which a client that reads them as numbers drops."""
        known = self.example.index.astype(str)
        return int(known.str.len().min()) if known.str.fullmatch(r"0\d+").any() else 0


def _fold_models(predict: Any) -> Iterator[FoldModel]:
    if isinstance(predict, FoldEnsemble):
        yield from predict.folds
    elif predict is not None:  # a blend, or a wrapper that brings the user's files
        for inner in getattr(predict, "members", None) or [getattr(predict, "predict", None)]:
            yield from _fold_models(inner)


def _last_fold(predict: Any) -> Any:
    if isinstance(predict, FoldEnsemble):
        return replace(predict, folds=predict.folds[-1:])
    if hasattr(predict, "members"):
        return replace(predict, members=list(map(_last_fold, predict.members)))
    is_wrapper = hasattr(predict, "predict")
    return replace(predict, predict=_last_fold(predict.predict)) if is_wrapper else predict


def checked_scores(target: Target, model: Any, X: Blocks, ids: pd.Index) -> Array:
    scores = target.scores(model, X)
    if len(scores) != len(ids):
        raise XpError(f"The model gave {len(scores)} predictions for {len(ids)} rows.")
    if not np.isfinite(scores.sum()):
        wrong = ids[~np.isfinite(scores).all(axis=1)]
        raise XpError(f"The model predicted NaN or infinity for the rows with id {listed(wrong)}.")
    return scores
