"""One fit of one model on one fold: the unit of caching, of resuming and of parallel work."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xp.caching.cache import Cache, Checkpoints, Step, compute_step
from xp.caching.digests import digest
from xp.core import Array, Data, InputError, take
from xp.core.component import clone
from xp.core.context import Context, FitControl, current, using
from xp.core.memory import release_freed
from xp.core.scheme import Scheme
from xp.core.seeding import seed_globals
from xp.ensemble.pseudo_labels import PseudoLabels
from xp.features import blocks
from xp.features.blocks import Blocks
from xp.features.kinds import Augmentation, nested
from xp.features.seeding import seeded
from xp.models.model import as_model, fit_on_weighty_rows
from xp.results.predictor import RAW_ROWS, FittedFeatures, FoldEnsemble, FoldModel, checked_scores
from xp.runner.fold_features import FoldRows, fit_transform_fold
from xp.runner.questions import question_block
from xp.splitting.extra_rows import give_away
from xp.tasks import summaries
from xp.tasks.target import Target

_DROPPED = "Each fold dropped the extra rows that are copies of its own, or of its groups or time."


@dataclass(frozen=True)
class Unfitted:
    """A feature set that each fold fits for itself, with the digest of its code and settings."""

    transformer: Any
    key: str


@dataclass(frozen=True)
class FittedOnce:
    """A label-free feature set. `fetch` gives it and its block of all the training rows."""

    fetch: Callable[[], tuple[Any, Any]]
    key: str


@dataclass(frozen=True)
class FoldFit:
    features: dict[str, FittedFeatures]  # those fitted for this fold
    model: Any
    predictions: Array | None
    seconds: float


@dataclass(frozen=True)
class FoldJob:
    key: str
    name: str
    fetch_data: Callable[[], Data]
    rows_key: str  # of the fold's rows, its training labels and the run's seed
    training: Array
    held_out: Array
    features: dict[str, Unfitted | FittedOnce]
    model: Any
    target: Target
    metric: str
    seed: int
    model_seed: int
    scheme: Scheme = field(default_factory=Scheme)
    label_columns: tuple[str, ...] = ()
    fetch_test: Callable[[], pd.DataFrame] | None = None  # for pseudo-labels
    on_epoch: Callable[[int, float], None] | None = None  # set for a tuning trial
    is_early: bool = False  # under folds by time, a later fold trains on more
    predicts: bool = True
    seconds: float = math.inf  # its share of a time budget
    member: str | None = None  # its experiment, where others run beside it

    @property
    def title(self) -> str:
        return f"{self.member}, {self.name}" if self.member else self.name

    @property
    def parts(self) -> list[Any]:
        """Every object whose code it runs."""
        fitted = (e.transformer for e in self.features.values() if isinstance(e, Unfitted))
        return [self.target, *(part for each in (self.model, *fitted) for part in nested(each))]

    def run(self, cache: Cache) -> Step[FoldFit]:
        data = self.fetch_data()
        with self._context(data):
            return compute_step(self.key, f"model, {self.name}", lambda: self._fit(data, cache))

    def describe(self, cache: Cache) -> tuple[dict[str, FittedFeatures], Blocks]:
        """Fit the feature sets and no model. Gives them, and the training rows' blocks."""
        data = self.fetch_data()
        with self._context(data):
            fitted, X, _ = self._features(self._rows(data), self.rows_key, cache)
        return self._with_label_free(fitted), X

    def for_rank(self, rank: int) -> "FoldJob":
        """Under torchrun, no process prunes alone, and only the first one predicts."""
        return replace(self, on_epoch=None, predicts=not rank)

    def _context(self, data: Data) -> AbstractContextManager[Context]:
        return using(
            seed=self.seed,
            resources=data.resources,
            scheme=self.scheme,
            groups=take(data.groups, self.training),
            times=take(data.times, self.training),
            control=FitControl(self.metric, time.monotonic() + self.seconds),
        )

    def _rows(self, data: Data) -> FoldRows:
        y, none = data.labels[self.training], data.rows.iloc[:0]
        return FoldRows(data.rows, self.training, y, self.held_out, none, self.label_columns)

    def _fit(self, data: Data, cache: Cache) -> FoldFit:
        started = time.perf_counter()
        release_freed()
        y = data.labels[self.training]
        rows, extra_y, extra_weights, rows_key = self._augmented(self._rows(data), data, cache)
        fitted, X, held_out = self._features(rows, rows_key, cache)
        del rows  # and any copy of the table that a feature set needed
        release_freed()
        weights = take(data.weights, self.training)
        if len(extra_y):
            weights = np.append(np.ones(len(y)) if weights is None else weights, extra_weights)
        stamp = digest(rows_key, [each.stamp for each in fitted.values()], weights)
        model = self._train(X, np.concatenate([y, extra_y]), weights, len(y), stamp, cache)
        del X
        release_freed()
        scored = data.rows.iloc[self.held_out[: None if self.predicts else 0]]

        def predict(batch: pd.DataFrame) -> Array:
            picked = held_out[scored.index.get_indexer(batch.index)]
            return checked_scores(self.target, model, picked, batch.index)

        predictions = summaries.keep(self.target, predict, scored) if len(scored) else None
        return FoldFit(fitted, model, predictions, time.perf_counter() - started)

    def _augmented(
        self, rows: FoldRows, data: Data, cache: Cache
    ) -> tuple[FoldRows, Array, Array, str]:
        parts, key = [(rows.extra, rows.y[:0], np.empty(0))], self.rows_key
        for name, feature_set in self.features.items():
            if isinstance(feature_set, Unfitted) and isinstance(
                feature_set.transformer, Augmentation
            ):
                make = partial(self._extra_rows, feature_set.transformer, rows, data, cache)
                step = self._remember(cache, digest(self.rows_key, feature_set.key), name, make)
                parts.append(step.value)
                key = digest(key, step.stamp)
        frames, labels, weights = zip(*parts, strict=True)
        extra = pd.concat(frames)
        extra.index = pd.Index([f"augmented {number}" for number in range(len(extra))], dtype=str)
        return replace(rows, extra=extra), np.concatenate(labels), np.concatenate(weights), key

    def _extra_rows(
        self, augmentation: Augmentation, rows: FoldRows, data: Data, cache: Cache
    ) -> tuple[pd.DataFrame, Array, Array]:
        if isinstance(augmentation, PseudoLabels):
            if self.fetch_test is None:
                current().report.note("There are no test rows to give pseudo-labels to.")
                return rows.extra, rows.y[:0], np.empty(0)
            teacher = self._teacher(augmentation.model, data, cache)
            return augmentation.labelled(self.fetch_test(), teacher, self.target)
        extra, y, weights = clone(augmentation).extra_rows(rows.training, rows.y)
        is_leak = give_away(extra, rows.held_out, rows.training, self.scheme)
        if is_leak.any():
            current().report.note(_DROPPED)
        return extra[~is_leak], np.asarray(y)[~is_leak], np.asarray(weights)[~is_leak]

    def _teacher(self, model: Any, data: Data, cache: Cache) -> FoldEnsemble:
        """This fold's own fit without pseudo-labels, with another model if one is given."""
        features = {
            name: each
            for name, each in self.features.items()
            if not (isinstance(each, Unfitted) and isinstance(each.transformer, PseudoLabels))
        }
        job = replace(
            self, key=digest(self.key, "teacher"), features=features, on_epoch=None, predicts=False
        )
        job = replace(job, model=self.model if model is None else model, model_seed=self.seed)
        with using(report=current().report.without_results()):
            fit = job._fit(data, cache)
        return FoldEnsemble(self.target, [FoldModel(job._with_label_free(fit.features), fit.model)])

    def _with_label_free(self, fitted: dict[str, FittedFeatures]) -> dict[str, FittedFeatures]:
        return {
            name: FittedFeatures(each.fetch()[0], each.key)
            if isinstance(each, FittedOnce)
            else fitted[name]
            for name, each in self.features.items()
            if isinstance(each, FittedOnce) or name in fitted
        }

    def _features(
        self, rows: FoldRows, rows_key: str, cache: Cache
    ) -> tuple[dict[str, FittedFeatures], Blocks, Blocks]:
        fitted, training, held_out = {}, {}, {}
        for name, feature_set in self.features.items():
            key = digest(rows_key, feature_set.key)
            if isinstance(feature_set, FittedOnce):
                transformer, block = feature_set.fetch()
                training[name] = blocks.pick(block, self.training)
                held_out[name] = blocks.pick(block, self.held_out)
                if len(rows.extra):
                    make = partial(blocks.transform, name, transformer, rows.extra)
                    extra = self._remember(cache, key, name, make).value
                    training[name] = blocks.stack([take(block, self.training), extra])
            elif not isinstance(feature_set.transformer, Augmentation):
                make = partial(fit_transform_fold, name, feature_set.transformer, rows)
                step = self._fit_for_fold(cache, key, name, make)
                fitted[name] = FittedFeatures(step.value.transformer, step.stamp)
                training[name], held_out[name] = step.value.training, step.value.held_out
                question_block(name, feature_set.transformer, held_out[name], "held-out")
        if not training:
            training[RAW_ROWS], held_out[RAW_ROWS] = rows.to_learn_from, rows.held_out
        if all(block is None or 0 in getattr(block, "shape", ()) for block in training.values()):
            advice = "If the rows name pictures, run the experiment `images`."
            raise InputError(f"The feature sets give no columns to learn from. {advice}")
        return fitted, Blocks(training), Blocks(held_out)

    def _fit_for_fold(
        self, cache: Cache, key: str, name: str, make: Callable[[], Any]
    ) -> Step[Any]:
        """What an early fold says of its past, such as that the year is constant, is not said."""
        report = current().report
        with using(report=replace(report, notes=[]) if self.is_early else report):
            step = self._remember(cache, key, name, make)
            question_block(name, step.value.transformer, step.value.training, "training")
        return step

    def _remember(self, cache: Cache, key: str, name: str, make: Callable[[], Any]) -> Step[Any]:
        seed_globals(self.seed)
        return cache.remember(key, f"features.{name}, {self.name}", make)

    def _train(
        self, X: Blocks, y: Array, weights: Array | None, real: int, stamp: str, cache: Cache
    ) -> Any:
        model = self.target.adapt(as_model(seeded(self.model, self.model_seed)))
        checkpoints, context = Checkpoints(cache, digest(self.key, stamp)), current()
        padded = np.minimum(np.arange(len(y)), real - 1)  # extra rows are never stopped on
        seed_globals(self.model_seed)
        with using(
            seed=self.model_seed,
            groups=take(context.groups, padded),
            times=take(context.times, padded),
            augmented=np.arange(len(y)) >= real if len(y) > real else None,
            control=replace(context.control, checkpoints=checkpoints, on_epoch=self.on_epoch),
        ):
            fit_on_weighty_rows(model.fit, X, y, weights)
        checkpoints.discard()
        return model
