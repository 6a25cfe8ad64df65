"""The paired difference between two outcomes on the same rows."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
from scipy import stats

from xp.core import Array, InputError
from xp.evaluation import bootstrap
from xp.evaluation.base import Metric
from xp.results.alignment import aligned
from xp.results.outcome import Outcome
from xp.tasks.summaries import ComparesSummaries


@dataclass(frozen=True)
class Difference:
    """The challenger's score minus the baseline's, and the verdict on the challenger."""

    difference: float
    interval: tuple[float, float]
    verdict: Literal["better", "worse", "cannot tell"]
    correlation: float
    scope: str

    @classmethod
    def of(cls, metric: Metric, gap: float, margin: float, correlation: float, scope: str) -> Self:
        side = "better" if metric.sign * gap > 0 else "worse"
        verdict: Any = side if abs(gap) > margin else "cannot tell"
        return cls(gap, (gap - margin, gap + margin), verdict, correlation, scope)


def difference(baseline: Outcome, challenger: Outcome, confidence: float = 0.95) -> Difference:
    metric, other = baseline.task.metric_, challenger.task.metric_
    baseline, challenger = pair = aligned([baseline, challenger])
    if metric.name != other.name:
        both = f"{baseline.name} and {challenger.name}"
        raise InputError(f"{both} have different metrics: {metric.name} and {other.name}.")
    if not np.array_equal(np.asarray(baseline.truth.weights), np.asarray(challenger.truth.weights)):
        raise InputError(f"{baseline.name} and {challenger.name} weigh their scores differently.")
    truth = challenger.truth if baseline.truth.groups is None else baseline.truth
    count, units = bootstrap.count_for_comparing(truth), bootstrap.units(truth)
    scores = bootstrap.resampled_scores(metric, truth, [each.decided for each in pair], count)
    freedom = max(1, units - 1)
    row_variance = float(np.nanvar(scores[:, 1] - scores[:, 0])) * units / freedom
    partitions = {each.folds.tobytes(): each.folds for each in pair if np.ptp(each.folds)}
    row_variance *= bootstrap.SHARED_TRAINING if partitions else 1
    # Each source of error as (variance, degrees of freedom).
    variances = [(row_variance, freedom)]
    for folds in partitions.values():
        variances.append(_variance_of_fits(baseline, challenger, folds, row_variance))
    seeded = [each.seed_scores for each in pair if len(each.seed_scores) > 1]
    variances += [(np.var(seeds, ddof=1) / len(seeds), len(seeds) - 1) for seeds in seeded]
    gap, margin = challenger.score - baseline.score, _margin(variances, confidence)
    return Difference.of(metric, gap, margin, _correlation(*pair), _SCOPES[len(seeded)])


_SCOPES = [
    "This is about these two fits: each has one seed. To judge the recipes, use --seeds 3.",
    "The interval includes the spread of one run's seeds. The other run is a single fit.",
    "The interval includes the spread of both runs' seeds.",
]


def _variance_of_fits(
    baseline: Outcome, challenger: Outcome, folds: Array, row_variance: float
) -> tuple[float, int]:
    """How much more the folds disagree than their rows explain: a lucky fit lifts a whole fold."""
    metric, gaps = baseline.task.metric_, []
    for number in np.unique(folds):
        rows = np.flatnonzero(folds == number)
        truth = baseline.truth.take(rows)
        gaps.append(metric(truth, challenger.decided[rows]) - metric(truth, baseline.decided[rows]))
    if len(known := np.extract(np.isfinite(gaps), gaps)) < 2:
        return 0.0, 1
    return max(0.0, float(known.var(ddof=1)) / len(known) - row_variance), len(known) - 1


def _margin(variances: list[tuple[float, int]], confidence: float) -> float:
    """Half the width of Welch's interval."""
    variance = sum(part for part, _ in variances)
    if not variance > 0:
        return 0.0 if variance == 0 else np.inf
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in variances)
    return float(stats.t.ppf((1 + confidence) / 2, freedom) * np.sqrt(variance))


def _correlation(*pair: Outcome) -> float:
    target, numbers = pair[0].task.target_, [each.out_of_fold for each in pair]
    if isinstance(target, ComparesSummaries):
        numbers = [target.likeness(each) for each in numbers]
    first, second = (each - each.mean(axis=0) for each in numbers)
    spread = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second) / spread) if spread else np.nan
