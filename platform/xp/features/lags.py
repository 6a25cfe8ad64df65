"""Past values of the target or of a column, for each series of a table."""

from typing import Any, Self

import numpy as np
import pandas as pd

from xp.core import Array, InputError, as_columns, current, is_classification, learnt, listed
from xp.core.scheme import Clock
from xp.features import traits
from xp.features.kinds import FeatureSet
from xp.features.roles import columns_for

_SEASONS = (1.0, 7.0, 364.0)  # days; a year of whole weeks keeps the weekday
_WINDOWS = (7, 28)  # in steps, or in days where steps are shorter
_SEASONS_AVERAGED = 4
_MOST_VALUES = 3  # target columns or classes
_MOST_KEYS = 4
_ROWS_SAMPLED = 50_000


class Lags(FeatureSet):
    """Past values and rolling means, under folds by time. Under other folds there are none.

    Every value is at least the gap plus the horizon old, in training rows too, so a test row has
    what a held-out row has. A row that comes later still gets the latest that is known. Lengths of
    time are in days for dates, and otherwise in the time column's unit.

    Parameters
    ----------
    of : str or list of str, optional
        Columns of numbers. By default, the target.
    by : str or list of str, optional
        The columns that name a series. By default, those that tell apart rows of the same time.
    lags : list of float, optional
        How long ago. One that is too recent becomes its first multiple that is old enough, so 7
        stays on the same weekday. By default the latest value, and for dates a day, a week and a
        year.
    windows : list of float, optional
        The lengths of the rolling means, which end at the latest value.

    Examples
    --------
    >>> features = [xp.Columns(), xp.Lags(by=["store", "item"], lags=[7, 364], windows=[28])]
    """

    of: str | list[str] | None = None
    by: str | list[str] | None = None
    lags: list[float] | None = None
    windows: list[float] | None = None
    history_: "_SeriesHistory | None" = learnt()
    keys_: list[str] = learnt()
    series_: pd.Index | None = learnt()
    clock_: Clock = learnt()
    lead_: float = learnt()
    periods_: list[float] = learnt()
    windows_: list[float] = learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        scheme, self.history_ = current().scheme, None
        if scheme.clock is None:
            if any(value is not None for value in self.get_params().values()):
                raise InputError("xp.Lags needs folds by a column of time: --set time=COLUMN.")
            return self
        if min([*(self.lags or ()), *(self.windows or ()), 1]) <= 0:
            raise InputError("The lags and windows of xp.Lags are lengths of time above 0.")
        self.clock_, self.lead_, times = scheme.clock, scheme.lead, scheme.clock.of(X)
        values, is_timed = self._values(X, y), ~np.isnan(times)
        self.keys_ = _series_keys(X, times) if self.by is None else columns_for(X, self.by)
        self.series_ = self._names(X).unique() if self.keys_ else None
        history = _SeriesHistory(self._series(X)[is_timed], times[is_timed], values[is_timed])
        span, step = history.moments[-1] - history.moments[0], history.step
        seasons = (365.25,) if step > 20 else _SEASONS
        usual = [each for each in seasons if self.clock_.is_calendar and each > 1.5 * step]
        unit = max(step, 1.0) if self.clock_.is_calendar else step
        self.periods_ = usual if self.lags is None else list(dict.fromkeys(self.lags))
        self.windows_ = (
            [n * unit for n in _WINDOWS]
            if self.windows is None
            else list(dict.fromkeys(self.windows))
        )
        if self.lags is None:  # most training rows must have it, or a model cannot learn its use
            self.periods_ = [each for each in usual if self._aged(each, step) <= span / 2]
        if young := [each for each in self.lags or () if self._aged(each, step) > each]:
            moved = listed(f"{each:g} is {self._aged(each, step):g}" for each in young)
            current().report.note(f"Lags reach back at least {self.lead_:g}, so {moved}.")
        self.history_ = history
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        if (history := self.history_) is None:
            return None
        series, times, slack = self._series(X), self.clock_.of(X), history.step / 2
        latest = np.minimum(times - self.lead_, history.moments[-1]) + slack * 0.99
        parts = [history.last(series, latest)] if self.lags is None else []
        for period in self.periods_:
            first = times - period * np.ceil((times - latest) / period)
            count = _SEASONS_AVERAGED if self._is_averaged(period) else 1
            back = (first - n * period + slack * 0.99 for n in range(count))
            found = [history.last(series, at, period) for at in back]
            parts.append(found[0])
            if found[1:]:
                known = np.isfinite(found).sum(axis=0)
                parts.append(np.nansum(found, axis=0) / np.where(known, known, np.nan))
        parts += [history.mean(series, latest - window, latest) for window in self.windows_]
        names = self.get_feature_names_out()
        return pd.DataFrame(np.hstack(parts), X.index, names, np.float32) if len(names) else None

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        if self.history_ is None:
            return np.array([], dtype=object)
        parts = ["latest"] if self.lags is None else []
        for period in self.periods_:
            parts += [f"lag {period:g}", *[f"mean of lags {period:g}"] * self._is_averaged(period)]
        parts += [f"mean over {window:g}" for window in self.windows_]
        return np.array([f"{n} {part}" for part in parts for n in self.history_.names], object)

    def _is_averaged(self, period: float) -> bool:
        """By default a daily or weekly lag also comes as the mean of several."""
        return self.lags is None and period < 300

    def _aged(self, period: float, step: float) -> float:
        return float(period * np.ceil((self.lead_ - step / 2) / period))

    def _values(self, X: pd.DataFrame, y: Any) -> pd.DataFrame:
        if self.of is not None:
            chosen = X[columns_for(X, self.of)]
            if wrong := [
                name for name in chosen if not pd.api.types.is_numeric_dtype(chosen[name])
            ]:
                raise InputError(f"xp.Lags takes columns of numbers, unlike {listed(wrong)}.")
            return chosen.astype(np.float64)
        labels = np.asarray(y)
        if is_classification(labels) and labels.ndim == 1 and labels.max() > 1:
            commonest = np.sort(np.argsort(-np.bincount(labels), kind="stable")[:_MOST_VALUES])
            return pd.DataFrame(
                {f"class {code}": labels == code for code in commonest}, dtype=float
            )
        table = pd.DataFrame(as_columns(labels)[:, :_MOST_VALUES], dtype=float)
        return (
            table.set_axis(["target"], axis=1) if labels.ndim == 1 else table.add_prefix("target ")
        )

    def _names(self, X: pd.DataFrame) -> pd.Index:
        return pd.MultiIndex.from_frame(X[self.keys_])

    def _series(self, X: pd.DataFrame) -> Array:
        """-1 for one that training never saw."""
        if self.series_ is None:
            return np.zeros(len(X), dtype=np.int64)
        return np.asarray(self.series_.get_indexer(self._names(X)), dtype=np.int64)


class _SeriesHistory:
    """The mean of each series at each of its moments, in that order, with running sums."""

    def __init__(self, series: Array, times: Array, values: pd.DataFrame) -> None:
        self.names = list(map(str, values))
        self.moments, places = np.unique(times, return_inverse=True)
        self.step = float(np.median(np.diff(self.moments))) if len(self.moments) > 1 else 1.0
        means = values.groupby(series * len(self.moments) + places).mean()
        self.keys, self.means = means.index.to_numpy(), means.to_numpy()

    def last(self, series: Array, times: Array, within: float = np.inf) -> Array:
        """The latest value up to these times, unless it is `within` or more older."""
        after = self._count(series, times)
        is_known = (after > self._count(series, times - within)) & (series >= 0)
        return np.where(is_known[:, None], self.means[after - 1], np.nan)

    def mean(self, series: Array, starts: Array, ends: Array) -> Array:
        first, after = self._count(series, starts), self._count(series, ends)
        sums, counts = (
            np.vstack([np.zeros(len(self.names)), each.cumsum(axis=0)])
            for each in (np.nan_to_num(self.means), np.isfinite(self.means))
        )
        known = counts[after] - counts[first]
        return np.asarray((sums[after] - sums[first]) / np.where(known, known, np.nan))

    def _count(self, series: Array, times: Array) -> Array:
        """How many entries come before a series' own after each time."""
        moments = np.searchsorted(self.moments, np.nan_to_num(times, nan=-np.inf), side="right")
        return np.asarray(np.searchsorted(self.keys, series * len(self.moments) + moments))


def _series_keys(X: pd.DataFrame, times: Array) -> list[str]:
    """The few columns that with the time tell most rows apart, and whose values last."""
    scheme = current().scheme
    assert scheme.clock is not None
    recent = np.flatnonzero(times >= np.nanquantile(times, max(0, 1 - _ROWS_SAMPLED / len(X))))
    rows, moments = traits.plain(X.iloc[recent]), pd.factorize(times[recent])[0]
    taken = {*scheme.clock.columns, *scheme.groups, *scheme.unlearnt}
    most = 2 * np.bincount(moments).max()  # series, as most have a row at most moments
    usable = (
        n
        for n in rows
        if n not in taken
        and (rows[n].dtype == "str" or rows[n].dtype == "category" or traits.is_whole(rows[n]))
    )
    codes = {name: pd.factorize(rows[name], use_na_sentinel=False)[0] for name in usable}
    keys: list[str] = []
    series, told = np.zeros(len(rows), dtype=np.int64), moments.max() + 1
    while told < len(rows) and len(keys) < _MOST_KEYS:
        finer = {
            n: pd.factorize(series * (c.max() + 1) + c)[0]
            for n, c in codes.items()
            if c.max() < most
        }
        tells = {
            n: len(pd.unique(s * len(rows) + moments)) for n, s in finer.items() if s.max() < most
        }
        best = max(tells, key=lambda n: (tells[n], -finer[n].max()), default=None)
        if best is None or tells[best] < 1.5 * told:
            break
        keys, series, told = [*keys, best], finer[best], tells[best]
    return keys
