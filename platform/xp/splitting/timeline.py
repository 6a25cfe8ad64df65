"""Cuts the time of the training rows as the test rows cut the whole."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from xp.core import Array, InputError, folds
from xp.core.folds import NEVER_SCORED, Folds
from xp.core.scheme import Clock
from xp.features.clocks import come_later

_LEAST_HISTORY = 0.2  # of the rows, for the earliest fold to train on
_FEWEST_SCORED = 100  # rows, in all the folds together


@dataclass(frozen=True)
class Reach:
    """How far rows to predict lie from training: after a `gap`, for as long as the `horizon`."""

    horizon: float
    gap: float = 0.0


def reach_of(ours: Array, theirs: Array) -> Reach | None:
    """That of the test rows, if they come later."""
    if not come_later(ours, theirs) or len(spacings := np.diff(np.unique(ours))) == 0:
        return None
    later, step = theirs[theirs >= np.quantile(ours, 0.95)], float(np.median(spacings))
    distance = later.min() - ours.max()
    is_usual = distance <= max(1.5 * step, np.quantile(spacings, 0.99))  # a night or a weekend
    return Reach(float(np.ptp(later)) + step, 0.0 if is_usual else float(distance - step))


def affordable(reach: Reach, times: Array, count: int) -> Reach:
    """The nearest reach that leaves two folds something to train on, and enough rows to score."""
    span = float(np.ptp(times))
    step = float(np.median(np.diff(np.unique(times))))
    gap = min(reach.gap, span / 4 // step * step)
    enough = min(_FEWEST_SCORED, len(times) // 3) / len(times)
    shortest = float(times.max() - np.quantile(times, 1 - enough)) / count
    longest = max(1, (0.75 * span - gap) / 2 // step) * step
    return Reach(min(max(reach.horizon, np.ceil(shortest / step - 1e-6) * step), longest), gap)


def windows(times: Array, count: int, horizon: float | None, gap: float) -> Folds:
    """The last `count` spans of one horizon each, or fewer if they would use up the past.

    Without a horizon, time is cut into spans of like size.
    """
    moments = np.unique(times)
    # Months differ in length, so each edge lies half a step away from the moments that it parts.
    slack = float(np.median(np.diff(moments))) / 2 if len(moments) > 1 else 0.0
    cut = gap + slack if gap else 0.0
    if horizon is None:
        return past_only(Folds(folds.by_time(times, count)), times, cut)
    starts: list[float] = []
    while len(starts) < count and len(moments):
        start = moments[moments >= min(moments[-1], moments[-1] - horizon + slack)][0]
        if starts and (times < start - cut).mean() < _LEAST_HISTORY:
            break
        starts.insert(0, start)
        moments = moments[moments < start]
    return past_only(Folds(np.searchsorted(starts, times, side="right") - 1), times, cut)


def past_only(split: Folds, times: Array, gap: float = 0.0) -> Folds:
    """The same folds, each trained on earlier rows alone. One that has none is not scored."""
    timed = replace(split, times=times, gap=gap)
    pastless = [number for number in timed.numbers if not len(timed.training(number))]
    is_pastless = np.isin(timed.assignment, pastless)
    return replace(timed, assignment=np.where(is_pastless, NEVER_SCORED, timed.assignment))


def lead_of(split: Folds, times: Array) -> float:
    """How much later than its training rows a scored row comes at most."""
    ends = (times[split.held_out(n)].max() - times[split.training(n)].max() for n in split.numbers)
    return float(max(ends, default=0.0))


def duration(value: float | str, clock: Clock | None, key: str) -> float:
    """A number is in days for dates, and otherwise in the column's own unit."""
    try:
        span = float(value)
    except ValueError:
        if not (clock and clock.is_calendar):
            raise InputError(f"The time is no date, so {key} is a number, not {value!r}.") from None
        try:
            days = re.sub(r"(?i)(?<=[\d\s])(d|w|weeks?)$", lambda m: m[0][0].upper(), str(value))
            span = pd.Timedelta(days) / pd.Timedelta(days=1)
        except ValueError:
            advice = "Give days, or a length such as 12h, 28d or 6w."
            raise InputError(f"{key} cannot be {value!r}. {advice}") from None
    if not 0 <= span < np.inf or (key == "horizon" and not span):
        raise InputError(f"{key} cannot be {value!r}: it is a length of time.")
    return span
