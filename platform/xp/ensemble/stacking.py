"""A second model on the members' predictions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from xp.core import Array, InputError, PredictFunction, current, learnt, using
from xp.core.component import clone
from xp.core.context import FitControl
from xp.core.experiment import register
from xp.ensemble.blender import Blender, Objective
from xp.features.blocks import Blocks
from xp.features.seeding import seeded
from xp.models.model import as_model
from xp.tasks.classes import Classes
from xp.tasks.multi_target import MultiTarget
from xp.tasks.ranking import Grades
from xp.tasks.summaries import Summarises
from xp.tasks.target import Target


@register("stacking")
class Stacking(Blender):
    """A second model on the members' predictions, and on any `features` beside the members.

    Parameters
    ----------
    estimator : object
        Any model that an experiment can have. By default logistic regression, or for values a
        linear one with positive weights.
    passthrough : bool
        Give it the table's own columns too, where the experiment names no `features`.

    Examples
    --------
    >>> class Stack(xp.Experiment):
    ...     members = ["tabular-lightgbm", "tabular-linear"]
    ...     features = [xp.Columns()]
    ...     blender = xp.Stacking(xp.LightGBM(num_leaves=4))
    """

    estimator: Any = None
    passthrough: bool = False
    model_: Any = learnt()
    target_: Target = learnt()
    needs_same_folds = True
    by_target_ = ()  # type: tuple[Stacking, ...]

    def fit(self, members: Array, objective: Objective, features: Blocks | None = None) -> Self:
        self.target_ = target = objective.target
        truth = objective.truth
        if isinstance(target, MultiTarget):
            self.by_target_ = tuple(
                clone(self).fit(
                    members[:, :, span],
                    Objective(replace(truth, labels=labels), objective.metric, part),
                    features,
                )
                for part, span, labels in zip(
                    target.parts, target.spans, truth.labels.T, strict=True
                )
            )
            return self
        y = target.for_fitting(truth.labels)
        has_values = members.shape[2] == y.size // len(y) and not isinstance(target, Summarises)
        if not (isinstance(target, Classes) or has_values):
            raise InputError("Stacking suits classes and values. Use --method optimised here.")
        y = y if isinstance(target, Classes) else y.astype(np.float64)
        model = as_model(seeded(self._estimator(features), current().seed))
        self.model_ = target.adapt(model) if isinstance(target, Classes | Grades) else model
        with using(groups=truth.groups, times=None, control=FitControl(objective.metric.name)):
            self.model_.fit(self._features(members, features), y)
        return self

    def combine(self, members: Array, features: Blocks | None = None) -> Array:
        if self.by_target_ and isinstance(self.target_, MultiTarget):
            pairs = zip(self.by_target_, self.target_.spans, strict=True)
            return np.hstack([each.combine(members[:, :, span], features) for each, span in pairs])
        X = self._features(members, features)
        if isinstance(self.target_, Classes) or getattr(self.target_, "logarithmic", False):
            return self.target_.scores(self.model_, X)
        return Target.scores(self.target_, self.model_, X)

    def _estimator(self, features: Blocks | None) -> Any:
        if self.estimator is not None:
            return self.estimator
        is_classes = isinstance(self.target_, Classes)
        if features is None:
            return (
                LogisticRegression(max_iter=1000) if is_classes else LinearRegression(positive=True)
            )
        linear = LogisticRegression(max_iter=1000) if is_classes else Ridge()
        return make_pipeline(StandardScaler(with_mean=not features.sparse_names), linear)

    def _features(self, members: Array, features: Blocks | None) -> Blocks:
        """Predictions on the scale that the target is learnt on."""
        numbers = np.hstack(list(members))
        if isinstance(self.target_, Classes):
            shares = np.clip(numbers, 1e-6, 1 - 1e-6)
            numbers = np.log(shares / (1 - shares))
        elif getattr(self.target_, "logarithmic", False):
            numbers = np.log1p(np.maximum(numbers, 0))
        if features is None:
            return Blocks.of(numbers)
        return Blocks({"members' predictions": numbers} | features.named)


@dataclass(frozen=True)
class Stacked:
    """Predicts with a stack that has features."""

    members: list[PredictFunction]
    blender: Stacking
    describe: Callable[[pd.DataFrame], Any]  # gives Blocks

    def __call__(self, rows: pd.DataFrame) -> Array:
        return self.blender.combine(
            np.stack([each(rows) for each in self.members]), self.describe(rows)
        )
