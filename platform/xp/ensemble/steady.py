"""Blend weights that stay sensible on few rows."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy import optimize

from xp.core import Array, current, folds, learnt
from xp.core.component import clone
from xp.core.experiment import register
from xp.ensemble.blender import Blender, Objective, WeightedBlender
from xp.ensemble.stacking import Stacking
from xp.tasks.classes import Classes

_PULL_IN_TIME = 3.0
_INNER_FOLDS, _MOST_COLUMNS_STACKED = 3, 10


@register("steady")
class SteadyWeights(WeightedBlender):
    """Weights that minimise a smooth loss, pulled towards equal ones.

    Accuracy or AUC on a few hundred rows is a step function, and weights that optimise it fit
    noise. So classes are blended by the Brier score or their log loss, and values by their
    metric, or by the squared error under one of grades or ranks.

    Parameters
    ----------
    prior_rows : float
        The pull towards equal weights counts as so many rows.
    least_gain : float
        In an experiment, a member is dropped after the first fold unless it lowers the blend's
        loss there by this share. With 0, every member runs on every fold.
    """

    prior_rows: float = 20.0
    least_gain: float = 0.0

    def choose(self, members: Array, objective: Objective) -> Array:
        count, loss = len(members), _smooth_loss(members, objective)
        equal = np.full(count, 1 / count)
        if not (unit := min(abs(loss(corner)) for corner in np.eye(count))) > 0:
            return np.asarray(min(np.eye(count), key=loss))
        pull = self.prior_rows / len(objective.truth) / count
        if current().scheme.clock:  # the best member of one period is seldom that of the next
            pull = max(pull, _PULL_IN_TIME / count)
        found = optimize.minimize(
            lambda weights: loss(weights) / unit + pull * np.square(weights - equal).sum(),
            equal,
            method="SLSQP",
            bounds=[(0, 1)] * count,
            constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
            tol=1e-8,
        )
        return np.where(found.x < min(0.01, found.x.max()), 0, found.x)

    def best_loss(self, members: Array, objective: Objective) -> float:
        weights = self.choose(members, objective)
        return _smooth_loss(members, objective)(weights / weights.sum())


@register("steady-stacking")
class SteadyStacking(Blender):
    """Steady weights over the members and a stack of them, which so counts only where it helps.

    With over ten classes or targets there is no stack, which would take longer than the members.

    Parameters
    ----------
    stack : Stacking, optional
        The second model. By default a linear one.
    weights : SteadyWeights, optional
        What weighs the members and the stack.
    """

    stack: Stacking | None = None
    weights: SteadyWeights | None = None
    stack_: Stacking | None = learnt()
    weighted_: SteadyWeights = learnt()
    needs_same_folds = True

    @property
    def least_gain(self) -> float:
        return self._weigher().least_gain

    def best_loss(self, members: Array, objective: Objective) -> float:
        return self._weigher().best_loss(members, objective)

    def fit(self, members: Array, objective: Objective) -> Self:
        def stack_on(rows: Array) -> Any:
            return clone(self.stack or Stacking()).fit(members[:, rows], objective.on(rows))

        if members.shape[2] > _MOST_COLUMNS_STACKED:
            self.stack_, self.weighted_ = None, self._weigher().fit(members, objective)
            return self
        truth, stacked = objective.truth, np.empty(members.shape[1:])
        has_groups = truth.groups is not None and len(np.unique(truth.groups)) > 1
        groups = truth.groups if has_groups else None
        inner = folds.assign_folds(len(truth), _INNER_FOLDS, 0, groups=groups)
        for number in np.unique(inner):
            rows = inner == number
            stacked[rows] = stack_on(np.flatnonzero(~rows)).combine(members[:, rows])
        self.stack_ = stack_on(np.arange(len(truth)))
        self.weighted_ = self._weigher().fit(np.concatenate([members, [stacked]]), objective)
        return self

    def combine(self, members: Array) -> Array:
        if self.stack_:
            members = np.concatenate([members, [self.stack_.combine(members)]])
        return self.weighted_.combine(members)

    def _weigher(self) -> SteadyWeights:
        weigher: SteadyWeights = clone(self.weights or SteadyWeights())
        return weigher


def _smooth_loss(members: Array, objective: Objective) -> Callable[[Array], float]:
    """The loss of the blend, as a function of its weights."""
    truth, metric = objective.truth, objective.metric
    parts = getattr(objective.target, "parts", [objective.target])
    has_classes = all(isinstance(part, Classes) for part in parts)
    is_rooted = metric.name == "rmse" and not has_classes and len(parts) == 1
    is_of_order = metric.is_ordinal or metric.name.endswith(("spearman", "gini"))
    if metric.name.endswith("log_loss") if has_classes else not (is_of_order or is_rooted):
        return lambda weights: -metric.sign * metric(truth, np.tensordot(weights, members, 1))
    labels = truth.labels.reshape(len(truth), -1)
    errors = members - (_indicators(parts, labels) if has_classes else labels)
    if truth.weights is not None:
        errors *= np.sqrt(truth.weights)[:, None]
    errors = errors.reshape(len(members), -1)
    products = errors @ errors.T
    return lambda weights: abs(float(weights @ products @ weights)) ** (0.5 if is_rooted else 1)


def _indicators(parts: list[Classes], labels: Array) -> Array:
    """The predictions that would be perfect."""
    pairs = zip(parts, labels.T, strict=True)
    return np.hstack([np.eye(len(part.names))[y][:, -len(part.columns) :] for part, y in pairs])
