"""Blend weights that stay sensible on few rows."""

import numpy as np
from scipy import optimize

import xp

_PULL_IN_TIME = 3.0


@xp.register("steady")
class SteadyWeights(xp.WeightedBlender):
    """Weights that minimise a smooth loss, pulled towards equal ones.

    Accuracy or AUC on a few hundred rows is a step function, and weights that optimise it fit
    noise. So classes are blended by the Brier score or their log loss, and values by their
    metric, or by the squared error under one of grades or ranks.

    Parameters
    ----------
    prior_rows : float
        The pull towards equal weights counts as so many rows.
    """

    prior_rows: float = 20.0

    def choose(self, members: xp.Array, objective: xp.Objective) -> xp.Array:
        count, truth, metric = len(members), objective.truth, objective.metric
        equal = np.full(count, 1 / count)
        parts = getattr(objective.target, "parts", [objective.target])
        has_classes = all(isinstance(part, xp.Classes) for part in parts)
        is_of_order = metric.is_ordinal or metric.name.endswith(("spearman", "gini"))
        if not metric.name.endswith("log_loss") if has_classes else is_of_order:
            labels = truth.labels.reshape(len(truth), -1)
            errors = members - (_indicators(parts, labels) if has_classes else labels)
            if truth.weights is not None:
                errors *= np.sqrt(truth.weights)[:, None]
            errors = errors.reshape(count, -1)
            products = errors @ errors.T

            def loss(weights: xp.Array) -> float:
                return float(weights @ products @ weights)
        else:

            def loss(weights: xp.Array) -> float:
                return -metric.sign * metric(truth, np.tensordot(weights, members, 1))

        if not (unit := min(abs(loss(corner)) for corner in np.eye(count))) > 0:
            return np.asarray(min(np.eye(count), key=loss))
        pull = self.prior_rows / len(truth) / count
        if xp.current().scheme.clock:  # the best member of one period is seldom that of the next
            pull = max(pull, _PULL_IN_TIME / count)
        found = optimize.minimize(
            lambda weights: loss(weights) / unit + pull * np.square(weights - equal).sum(),
            equal,
            method="SLSQP",
            bounds=[(0, 1)] * count,
            constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
            tol=1e-8,
        )
        return np.where(found.x < 0.01, 0, found.x)


def _indicators(parts: list[xp.Classes], labels: xp.Array) -> xp.Array:
    """The predictions that would be perfect."""
    pairs = zip(parts, labels.T, strict=True)
    return np.hstack([np.eye(len(part.names))[y][:, -len(part.columns) :] for part, y in pairs])
