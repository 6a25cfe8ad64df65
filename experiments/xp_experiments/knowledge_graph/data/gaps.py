"""How far in time a fact lies from a query, in the graph's own steps."""

import numpy as np
import pandas as pd

import xp

_EDGES = np.array([0.5, 1.5, 2.5, 4.5, 7.5, 14.5, 30.5, 60.5, 120.5, 240.5])
GAP_BINS = 2 * len(_EDGES) + 1  # before, at the same time, and after


def usual_step(facts: pd.DataFrame) -> float:
    """The usual distance between times. Spans mix days with centuries, so theirs is wider."""
    if "time" not in facts or len(times := np.unique(facts["time"])) < 2:
        return 1.0
    usual = float(np.median(np.diff(times)))
    spread = np.ptp(np.quantile(facts["time"], [0.05, 0.95])) if "end" in facts else 0.0
    return max(usual, float(spread / _EDGES[-1]))


def gaps_between(starts: xp.Array, ends: xp.Array, first: xp.Array, last: xp.Array) -> xp.Array:
    """From queries' spans (`first` to `last`) to facts' spans. Spans that overlap have no gap."""
    return np.asarray((starts - last).clip(min=0) + (ends - first).clip(max=0))


def gap_bins(steps: xp.Array) -> xp.Array:
    return np.concatenate([-_EDGES[::-1], _EDGES]).searchsorted(steps)
