"""Finds the columns that tell the time of a table's rows."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from xp.core import Array
from xp.core.scheme import Clock
from xp.features.traits import NEARLY_ALL, is_named_like_time, is_number, is_whole, words_of

_PARTS = ("year|yr", "month|mnth|mon", "day", "hour|hr", "minute|min")
_FEWEST_MOMENTS = 2
_MOST_MISSING = 0.05


def later_clock(training: pd.DataFrame, test: pd.DataFrame) -> Clock | None:
    """The clock by which the test rows come later, if any: a calendar first, then the finest."""
    found = {}
    for clock in _clocks(training, test):
        times = clock.of(training)
        if np.isnan(times).mean() <= _MOST_MISSING and come_later(times, clock.of(test)):
            found[clock] = clock.is_calendar, len(pd.unique(times))
    usable = [clock for clock, (_, moments) in found.items() if moments >= _FEWEST_MOMENTS]
    return max(usable, key=found.__getitem__, default=None)


def given_clock(training: pd.DataFrame, times: Array, name: str | None) -> Clock | None:
    """The clock behind the times that a task gave, if they come from one of its columns."""
    for each in [name] if name in training else training:
        column = training[each]
        is_timelike = is_datetime64_any_dtype(column) or is_number(column)
        if is_timelike and column.notna().all():
            values = column.to_numpy() if is_number(column) else column.astype("int64")
            if each == name or np.array_equal(values, times):
                return _clock_of(column)
    return None


def come_later(ours: Array, theirs: Array) -> bool:
    ours, theirs = ours[~np.isnan(ours)], theirs[~np.isnan(theirs)]
    if not len(ours) or not len(theirs):
        return False
    last = ours.max()
    if len(theirs) < 3:  # so few may be late by chance
        return bool((theirs > last).all())
    is_later = theirs > np.quantile(ours, 0.95)
    if (ours == last).mean() < 0.3:  # the files may have been cut inside one period
        is_later |= theirs == last
    return bool(is_later.mean() >= NEARLY_ALL)


def _clocks(training: pd.DataFrame, test: pd.DataFrame) -> Iterator[Clock]:
    names = [name for name in training if name in test and _are_alike(training[name], test[name])]
    for name in names:
        column = training[name]
        if is_datetime64_any_dtype(column) or is_named_like_time(name):
            yield _clock_of(column)
        elif column.is_monotonic_increasing and not is_whole(column):  # a whole number is a key
            yield Clock((name,))
    parts: list[str] = []
    for pattern in _PARTS:
        named = [n for n in names if re.fullmatch(pattern, " ".join(words_of(n)))]
        if not (named and is_whole(training[named[0]])):
            break
        parts.append(named[0])
    if len(parts) > 1:
        yield Clock(tuple(parts), "parts")


def _are_alike(ours: pd.Series, theirs: pd.Series) -> bool:
    return any(test(ours) and test(theirs) for test in (is_number, is_datetime64_any_dtype))


def _clock_of(column: pd.Series) -> Clock:
    names = (column.name,)
    if is_datetime64_any_dtype(column):
        return Clock(names, "date")
    for clock, scale in (Clock(names, "yyyymmdd"), 10_000), (Clock(names, "yyyymm"), 100):
        if is_whole(column) and 1900 * scale < column.min() <= column.max() < 2200 * scale:
            distinct = column.dropna().drop_duplicates().to_frame()
            if not np.isnan(clock.of(distinct)).any():
                return clock
    return Clock(names)
