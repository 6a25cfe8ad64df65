"""The paired difference between two outcomes on the same rows."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import stats

from xp import bootstrap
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
    # Each source of chance as (variance, degrees of freedom).
    chances = [(np.nanvar(scores[:, 1] - scores[:, 0]) * units / freedom, freedom)]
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


def _margin(chances: list[tuple[float, int]], confidence: float) -> float:
    """Half the width of Welch's interval."""
    variance = sum(part for part, _ in chances)
    if not variance > 0:
        return 0.0 if variance == 0 else np.inf
    freedom = 1 / sum((part / variance) ** 2 / degrees for part, degrees in chances)
    return float(stats.t.ppf((1 + confidence) / 2, freedom) * np.sqrt(variance))


def _correlation(*pair: Outcome) -> float:
    first, second = (each.out_of_fold - each.out_of_fold.mean(axis=0) for each in pair)
    spread = np.linalg.norm(first) * np.linalg.norm(second)
    return float(np.vdot(first, second) / spread) if spread else np.nan
