"""The paired difference between two outcomes on the same rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from xp import bootstrap
from xp.arrays import Array
from xp.blending.alignment import aligned
from xp.errors import InputError
from xp.running.outcome import Outcome


@dataclass(frozen=True)
class Difference:
    """The challenger's score minus the baseline's, and the verdict on the challenger."""

    difference: float
    interval: tuple[float, float]
    verdict: Literal["better", "worse", "cannot tell"]
    correlation: float
    scope: str


def difference(baseline: Outcome, challenger: Outcome, confidence: float = 0.95) -> Difference:
    metric, other = baseline.task.metric_, challenger.task.metric_
    baseline, challenger = pair = aligned([baseline, challenger])
    if metric.name != other.name:
        both = f"{baseline.name} and {challenger.name}"
        raise InputError(f"{both} have different metrics: {metric.name} and {other.name}.")
    truth = challenger.truth if baseline.truth.groups is None else baseline.truth
    count = 1000 if len(truth) < 50_000 else 300
    scores = bootstrap.resampled_scores(metric, truth, [each.decided for each in pair], count)
    units = len(truth) if truth.groups is None else len(np.unique(truth.groups))
    freedom = max(1, units - 1)
    of_rows = float(np.nanvar(scores[:, 1] - scores[:, 0])) * units / freedom
    partitions = {each.folds.tobytes(): each.folds for each in pair if np.ptp(each.folds)}
    of_rows *= bootstrap.SHARED_TRAINING if partitions else 1
    # Each source of chance as (variance, degrees of freedom).
    chances = [(of_rows, freedom)]
    chances += [_of_fits(baseline, challenger, folds, of_rows) for folds in partitions.values()]
    seeded = [each.seed_scores for each in pair if len(each.seed_scores) > 1]
    chances += [(np.var(seeds, ddof=1) / len(seeds), len(seeds) - 1) for seeds in seeded]
    gap, margin = challenger.score - baseline.score, _margin(chances, confidence)
    is_clear = abs(gap) > margin
    return Difference(
        gap,
        (gap - margin, gap + margin),
        ("better" if metric.sign * gap > 0 else "worse") if is_clear else "cannot tell",
        _correlation(baseline, challenger),
        _SCOPES[len(seeded)],
    )


_SCOPES = [
    "This is about these two fits: each has one seed. To judge the recipes, use --seeds 3.",
    "The interval includes the spread of one run's seeds. The other run is a single fit.",
    "The interval includes the spread of both runs' seeds.",
]


def _of_fits(
    baseline: Outcome, challenger: Outcome, folds: Array, of_rows: float
) -> tuple[float, int]:
    """How much more the folds disagree than their rows explain: a lucky fit lifts a whole fold."""
    metric, gaps = baseline.task.metric_, []
    for number in np.unique(folds):
        rows = np.flatnonzero(folds == number)
        truth = baseline.truth.take(rows)
        gaps.append(metric(truth, challenger.decided[rows]) - metric(truth, baseline.decided[rows]))
    if len(known := np.extract(np.isfinite(gaps), gaps)) < 2:
        return 0.0, 1
    return max(0.0, float(known.var(ddof=1)) / len(known) - of_rows), len(known) - 1


def _margin(chances: list[tuple[float, int]], confidence: float) -> float:
    """Half the width of Welch's interval."""
    variance = sum(part for part, _ in chances)
    if not variance > 0:
        return 0.0 if variance == 0 else np.inf
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in chances)
    return float(stats.t.ppf((1 + confidence) / 2, freedom) * np.sqrt(variance))


def _correlation(*pair: Outcome) -> float:
    numbers = (each.task.target_.likeness(each.out_of_fold) for each in pair)
    first, second = (each - each.mean(axis=0) for each in numbers)
    spread = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second) / spread) if spread else np.nan
