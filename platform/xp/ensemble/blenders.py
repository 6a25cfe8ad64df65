"""The built-in blenders."""

from typing import Self

import numpy as np

from xp.core import Array, InputError, folds, learnt
from xp.core.experiment import register
from xp.ensemble.blender import Blender, Objective, WeightedBlender
from xp.ensemble.pooling import PooledOdds as PooledOdds  # registers these
from xp.ensemble.stacking import Stacking as Stacking
from xp.ensemble.steady import SteadyWeights as SteadyWeights
from xp.tasks.classes import Classes


@register("mean")
class Mean(WeightedBlender):
    """Every member counts alike."""

    uses_labels = False

    def choose(self, members: Array, objective: Objective) -> Array:
        return np.ones(len(members))


@register("weights")
class FixedWeights(WeightedBlender):
    """The weights that you give.

    Parameters
    ----------
    weights : list of float, optional
        One for each member, in their order. They are scaled to sum to one.
    """

    weights: list[float] | None = None
    uses_labels = False

    def choose(self, members: Array, objective: Objective) -> Array:
        weights = np.array(self.weights or [])
        if len(weights) != len(members) or not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
            raise InputError(f"Give {len(members)} weights of at least 0, as in --weights 1,0.5.")
        return weights


@register("optimised")
class OptimisedWeights(WeightedBlender):
    """Weights found by a pattern search on the metric itself, which needs no gradient.

    Parameters
    ----------
    finest_step : float
        The search ends when its step falls below this share of the weight.
    """

    finest_step: float = 0.01

    def choose(self, members: Array, objective: Objective) -> Array:
        corners = np.eye(len(members))
        starts = [corners.mean(axis=0), *corners]
        weights = max(starts, key=lambda start: objective.gain(np.tensordot(start, members, 1)))
        blended, step = np.tensordot(weights, members, 1), 0.25
        best = objective.gain(blended)
        while step >= self.finest_step:
            before = best
            for index, member in enumerate(members):
                removal = -weights[index] / max(1 - weights[index], 1e-12)  # leaves it no weight
                for move in (step, max(-step, removal)) if weights[index] < 1 - 1e-9 else ():
                    moved = blended + move * (member - blended)
                    if move and (gain := objective.gain(moved)) > best + 1e-7 * abs(best):
                        best, blended = gain, moved
                        weights = weights + move * (corners[index] - weights)
                        break
            step = step if best > before else step / 2
        return np.where(weights < 1e-9, 0, weights)


@register("greedy")
class Greedy(WeightedBlender):
    """Adds whichever member helps most, again and again.

    On many rows, each step tries every member on a sample and only the best few on all rows.

    Parameters
    ----------
    steps : int
        How many times a member is added. The best blend on the way is kept.
    """

    steps: int = 25

    def choose(self, members: Array, objective: Objective) -> Array:
        subsamples = _subsamples(members, objective)
        totals = [np.zeros(sample.shape[1:]) for sample, _, _ in subsamples]
        picks, gains = [], []
        for size in range(1, self.steps + 1):
            candidates = np.arange(len(members))
            for (sample, on_sample, kept), total in zip(subsamples, totals, strict=True):
                scores = np.array([on_sample.gain((total + sample[m]) / size) for m in candidates])
                candidates = candidates[np.argsort(-scores, kind="stable")[:kept]]
            picks.append(candidates[0])
            gains.append(scores.max())
            for (sample, _, _), total in zip(subsamples, totals, strict=True):
                total += sample[candidates[0]]
        return np.bincount(picks[: np.argmax(gains) + 1], minlength=len(members))


_SUBSAMPLES = ((8, 12), (2, 4))  # one row in so many, and how many members go through
_FEWEST_ROWS_IN_A_SUBSAMPLE = 10_000


def _subsamples(members: Array, objective: Objective) -> list[tuple[Array, Objective, int]]:
    subsamples, rows = [], members.shape[1]
    for one_in, kept in _SUBSAMPLES:
        if rows / one_in >= _FEWEST_ROWS_IN_A_SUBSAMPLE and len(members) > 2 * kept:
            part = folds.assign_folds(rows, one_in, 0, groups=objective.truth.groups)
            sample = np.flatnonzero(part == 0)
            subsamples.append((members.take(sample, axis=1), objective.on(sample), kept))
    return [*subsamples, (members, objective, 1)]


@register("rank")
class RankAverage(Blender):
    """The mean of the members' ranks, mapped back to the scale of their predictions.

    Ranks are read off the out-of-fold predictions, so they hold for one row as for many.
    """

    quantiles_: Array = learnt()
    are_shares_: bool = learnt()
    uses_labels = False

    def fit(self, members: Array, objective: Objective) -> Self:
        if getattr(objective.target, "is_elementwise", False):  # see `summaries.Elementwise`
            members = members.reshape(len(members), -1, 1)
        levels = np.linspace(0, 1, min(members.shape[1], 2001))
        self.quantiles_ = np.quantile(members, levels, axis=1).transpose(1, 2, 0)
        self.are_shares_ = isinstance(objective.target, Classes) and members.shape[2] > 1
        return self

    def combine(self, members: Array) -> Array:
        levels = np.linspace(0, 1, self.quantiles_.shape[2])
        blended = np.empty(members.shape[1:])
        for column in range(members.shape[2]):
            tables = self.quantiles_[:, column]
            pairs = zip(members[:, :, column], tables, strict=True)
            # Read from both ends, so that tied values take their middle rank.
            ranks = [
                np.interp(v, t, levels) + 1 - np.interp(-v, -t[::-1], levels) for v, t in pairs
            ]
            blended[:, column] = np.interp(np.mean(ranks, axis=0) / 2, levels, tables.mean(axis=0))
        if self.are_shares_:
            blended = (blended + 1e-15) / (blended + 1e-15).sum(axis=1, keepdims=True)
        return blended
