"""Ends trials that can no longer be expected to win, judged against the best ones so far."""

import math
from dataclasses import dataclass, field

import numpy as np

from xp.core import Array, Truth
from xp.evaluation import bootstrap
from xp.evaluation.metrics import Metric
from xp.tuning.trial import Trial

LEADERS = 3

_PRUNING_MARGIN = 0.7  # standard deviations
_RESAMPLES = 40
_SHARE_IN_A_BLEND = 0.2
_FIRST_EPOCH_JUDGED, _TIMES_AS_SLOW = 3, 3


class Pruned(Exception):
    pass


def expected_score(
    metric: Metric, truth: Truth, predictions: Array, leaders: list[Trial]
) -> tuple[float, bool]:
    """The full score to expect from the folds so far, and whether it is worth going on.

    A fold's own difficulty cancels out when it is paired with the leaders' same rows, so the
    first fold already tells much. `leaders` starts with the best.
    """
    seen = np.flatnonzero(~np.isnan(predictions[:, 0]))
    of_leaders = [leader.predictions[seen] for leader in leaders if leader.predictions is not None]
    candidates, part = [predictions[seen], *of_leaders], truth.take(seen)
    own, *theirs = (metric(part, each) for each in candidates)
    expected = own + float(np.mean([leader.score or 0 for leader in leaders]) - np.mean(theirs))
    scores = bootstrap.resampled_scores(metric, part, candidates, _RESAMPLES)
    unseen = 1 - len(seen) / len(truth)
    doubt = np.std(scores[:, 0] - scores[:, 1:].mean(axis=1)) * math.sqrt(unseen)
    behind = metric.sign * ((leaders[0].score or 0) - expected)
    return expected, not behind > _PRUNING_MARGIN * doubt


def may_help_a_blend(
    metric: Metric, truth: Truth, predictions: Array, leaders: list[Trial]
) -> bool:
    """Whether a little of the trial may improve the leaders' mean, by the folds so far."""
    seen = np.flatnonzero(~np.isnan(predictions[:, 0]))
    theirs = np.mean([e.predictions[seen] for e in leaders if e.predictions is not None], axis=0)
    mixed = theirs + _SHARE_IN_A_BLEND * (predictions[seen] - theirs)
    scores = bootstrap.resampled_scores(metric, truth.take(seen), [mixed, theirs], _RESAMPLES)
    gains = metric.sign * (scores[:, 0] - scores[:, 1])
    return not -gains.mean() > _PRUNING_MARGIN * gains.std()


@dataclass
class CurvePruner:
    """Prunes a network whose loss is above where every leader's was in a third of the time."""

    curves: list[list[float]]
    lowest: float = field(default=math.inf)

    def __call__(self, epoch: int, loss: float) -> None:
        self.lowest = loss if epoch == 1 else min(self.lowest, loss)
        if len(self.curves) >= LEADERS and epoch >= _FIRST_EPOCH_JUDGED:
            earlier = epoch // _TIMES_AS_SLOW
            if all(self.lowest > min(curve[:earlier]) for curve in self.curves):
                raise Pruned
