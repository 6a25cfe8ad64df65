"""The base of blenders, and what one is given to optimise."""

from dataclasses import dataclass
from typing import ClassVar, Protocol, Self, runtime_checkable

import numpy as np

from xp.core import Array, Component, Truth, learnt
from xp.core.experiment import BLENDERS
from xp.evaluation.metrics import Metric
from xp.tasks.target import Target


@dataclass(frozen=True)
class Objective:
    """The task's metric on the rows that a blender may learn from.

    Parameters
    ----------
    truth : Truth
        Their labels.
    metric : Metric
        What scores a blend.
    target : Target
        What is predicted.
    """

    truth: Truth
    metric: Metric
    target: Target

    def gain(self, predictions: Array) -> float:
        """The score, signed so that more is better."""
        if decision := self.target.decision(self.truth, predictions, self.metric):
            predictions = decision(predictions)
        return float(np.nan_to_num(self.metric.sign * self.metric(self.truth, predictions)))

    def on(self, rows: Array) -> "Objective":
        return Objective(self.truth.take(rows), self.metric, self.target)


class Blender(Component):
    """Learns to combine members' predictions, given as an array of (members, rows, columns).

    A subclass needs `combine`, and `fit` if it learns anything.

    Examples
    --------
    >>> class Median(xp.Blender):
    ...     def combine(self, members):
    ...         return np.median(members, axis=0)
    >>> Median().combine(np.array([[[1.0]], [[2.0]], [[9.0]]]))
    array([[2.]])
    """

    needs_same_folds: ClassVar[bool] = False
    uses_labels: ClassVar[bool] = True

    def fit(self, members: Array, objective: Objective) -> Self:
        return self

    def combine(self, members: Array) -> Array:
        """(rows, columns). A row's result must not depend on the other rows."""
        raise NotImplementedError

    @property
    def registered_name(self) -> str | None:
        return next((name for name, cls in BLENDERS.items() if cls is type(self)), None)


@runtime_checkable
class Auditions(Protocol):
    """A blender that drops members which lower its loss on the first fold by under `least_gain`."""

    @property
    def least_gain(self) -> float: ...

    def best_loss(self, members: Array, objective: Objective) -> float: ...


class WeightedBlender(Blender):
    """A subclass chooses one weight for each member. They are scaled to sum to one."""

    weights_: Array = learnt()

    def choose(self, members: Array, objective: Objective) -> Array:
        raise NotImplementedError

    def fit(self, members: Array, objective: Objective) -> Self:
        weights = np.asarray(self.choose(members, objective), dtype=np.float64)
        self.weights_ = weights / weights.sum()
        return self

    def combine(self, members: Array) -> Array:
        return np.asarray(sum(w * one for w, one in zip(self.weights_, members, strict=True) if w))
