"""A blend of classifiers that know different things."""

from typing import Self

import numpy as np
from scipy import optimize, special

from xp.core import Array, learnt
from xp.core.component import clone
from xp.core.experiment import register
from xp.ensemble.blender import Objective
from xp.ensemble.steady import SteadyWeights
from xp.tasks.classes import Classes

_SMALLEST = 1e-7


@register("pooled")
class PooledOdds(SteadyWeights):
    """Multiplies the members' probabilities, each raised to a power. Other targets get `steady`.

    Where a picture and a table each rule out other classes, their product rules out both, while
    their mean stays unsure. The powers need not sum to one, so the result is calibrated too.
    """

    sharpness_: float | None = learnt()  # the sum of the powers

    def fit(self, members: Array, objective: Objective) -> Self:
        self.sharpness_ = None
        if not isinstance(objective.target, Classes):
            return super().fit(members, objective)
        logs, truth = _logarithms(members), objective.truth
        rows = (
            np.ones(len(truth)) if truth.weights is None else truth.weights / truth.weights.mean()
        )
        of_truth = logs[:, np.arange(len(truth)), truth.labels]
        equal, pull = np.full(len(members), 1 / len(members)), self.prior_rows / 20

        def loss(powers: Array) -> tuple[float, Array]:
            pooled = special.log_softmax(np.tensordot(powers, logs, 1), axis=1)
            expected = np.einsum("mrc,rc->mr", logs, np.exp(pooled))
            total = pull * np.square(powers - equal).sum()
            total -= rows @ pooled[np.arange(len(truth)), truth.labels]
            return total, (expected - of_truth) @ rows + 2 * pull * (powers - equal)

        powers = optimize.minimize(loss, equal, jac=True, bounds=[(0, None)] * len(members)).x
        powers = powers if powers.sum() > 0 else equal * _SMALLEST
        self.weights_, self.sharpness_ = powers / powers.sum(), float(powers.sum())
        return self

    def best_loss(self, members: Array, objective: Objective) -> float:
        if not isinstance(target := objective.target, Classes):
            return super().best_loss(members, objective)
        pooled = target.for_every_class(clone(self).fit(members, objective).combine(members))
        return float(-np.log(pooled[np.arange(len(pooled)), objective.truth.labels]).mean())

    def combine(self, members: Array) -> Array:
        if self.sharpness_ is None:
            return super().combine(members)
        pooled = special.softmax(self.sharpness_ * super().combine(_logarithms(members)), axis=1)
        return np.asarray(pooled[:, -members.shape[2] :])


def _logarithms(members: Array) -> Array:
    """With a column for each class, also where two share one."""
    shares = np.concatenate([1 - members, members], axis=2) if members.shape[2] == 1 else members
    return np.asarray(np.log(np.maximum(shares, _SMALLEST)))
