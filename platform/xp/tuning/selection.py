"""How much of a tuned score is real, given that it is the best of many."""

from dataclasses import dataclass

import numpy as np

from xp.core import Array, Truth
from xp.evaluation import bootstrap
from xp.evaluation.metrics import Metric
from xp.tuning.trial import Trial

_RESAMPLES = 200


@dataclass(frozen=True)
class Selection:
    """A gain is signed so that more is better. It is None if the first trial failed."""

    corrected_score: float
    default_score: float | None = None
    gain: float | None = None
    gain_interval: tuple[float, float] | None = None
    corrected_gain: float | None = None


def assess(trials: list[Trial], winner: Trial, truth: Truth, metric: Metric) -> Selection:
    """Repeat the choice on resampled rows, and score each pick on the rows that were not drawn.

    This is bootstrap bias correction. Pruned trials were candidates too, and without them only the
    lucky would compete. Each takes the folds that it never ran from the trial before it.
    """
    first = next(trial for trial in trials if trial.state == "complete")
    assert first.predictions is not None and first.score is not None and winner.score is not None
    candidates = [t for t in trials if t.predictions is not None and t.state != "running"]
    scorers, filled = [], first.predictions
    for trial in candidates:
        assert trial.predictions is not None
        filled = np.where(np.isnan(trial.predictions), filled, trial.predictions)
        scorers.append(metric.resampled(truth, filled))
    numbers = [each.number for each in candidates]
    first_at, winner_at = numbers.index(first.number), numbers.index(winner.number)
    gains, unseen_gains = [], []
    for counts in bootstrap.draws(truth, _RESAMPLES):
        scores = metric.sign * np.array([score(counts) for score in scorers])
        gains.append(scores[winner_at] - scores[first_at])
        if (left_out := (counts == 0).astype(np.int64)).any():
            picked = scorers[int(np.argmax(scores))]
            unseen_gains.append(metric.sign * (picked(left_out) - scorers[first_at](left_out)))
    gain = metric.sign * (winner.score - first.score)
    corrected_gain = min(gain, float(np.nanmean(unseen_gains)))
    corrected_score = first.score + metric.sign * corrected_gain
    if first.point is not None:
        return Selection(corrected_score)
    return Selection(corrected_score, first.score, gain, _interval(gain, gains), corrected_gain)


def assess_blend(first: Trial, predictions: Array, truth: Truth, metric: Metric) -> Selection:
    """Its weights never saw the rows that they are scored on, so there is nothing to correct."""
    assert first.predictions is not None and first.score is not None
    score = metric(truth, predictions)
    if first.point is not None:
        return Selection(score)
    pairs = bootstrap.resampled_scores(metric, truth, [predictions, first.predictions], _RESAMPLES)
    gain = metric.sign * (score - first.score)
    return Selection(score, first.score, gain, _interval(gain, pairs[:, 0] - pairs[:, 1]), gain)


def _interval(gain: float, resampled: Array | list[float]) -> tuple[float, float]:
    margin = 1.96 * float(np.sqrt(bootstrap.SHARED_TRAINING * np.nanvar(resampled)))
    return gain - margin, gain + margin
