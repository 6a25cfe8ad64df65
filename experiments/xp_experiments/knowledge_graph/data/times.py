"""When a fact holds: at a date or a number, or from a start to an end."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import pandas as pd

import xp

_UNKNOWN = r"[^-]*#.*"  # a year with an unknown digit, as in ####-##-## and 19##-##-##
_PARTS = r"^(-?\d{1,4})-(\d\d?|##)-(\d\d?|##)$"
_PARTIAL = r"(-\d+|\d{1,4}).*#.*|(-\d{1,4}|0?\d{3})-\d\d-\d\d|00\d\d-\d\d-\d\d"
_MONTH = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_DATE = (
    r"-?[\d#]{1,4}([-/.][\d#]{1,2}[-/.][\d#]{1,4}([ T,].*)?|-[\d#]{2})"
    rf"|(?i:(\w+,? )?(\d\d?[ -])?({_MONTH})[a-z]*\.?[ ,-]+\d.*)"
)


@dataclass(frozen=True, kw_only=True)
class DateStyle:
    """What a date such as `01/02/03` leaves open."""

    day_first: bool | None = None
    year_first: bool = False
    last_year: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(DateStyle)}


def is_unknown(cells: pd.Series) -> pd.Series:
    return cells.str.fullmatch(_UNKNOWN) | xp.is_missing(cells)


def look_like_dates(cells: pd.Series) -> bool:
    present = cells[~xp.is_missing(cells)]
    return bool(present.str.fullmatch(_DATE).mean() > 0.5)


def read_times(
    texts: pd.DataFrame, source: object, style: DateStyle
) -> tuple[set[str], dict[str, xp.Array]]:
    """The calendars used, and `time` and `end` as numbers that keep their distances.

    A fact of which only the start or only the end is known holds at that time. With neither, both
    are NaN.
    """
    if "date" not in texts:
        return set(), {}
    calendars, starts = _moments(texts["date"], source, style)
    if "end" not in texts:
        xp.refuse_first(np.isnan(starts), texts["date"], source, "is not a date or a number")
        return calendars, {"time": starts}
    others, ends = _moments(texts["end"], source, style)
    # Wikidata12k has facts that end before they start.
    return calendars | others, {"time": np.fmin(starts, ends), "end": np.fmax(starts, ends)}


def _moments(cells: pd.Series, source: object, style: DateStyle) -> tuple[set[str], xp.Array]:
    distinct = cells.drop_duplicates()
    moments, calendars = np.full(len(distinct), np.nan), set()
    is_known = ~is_unknown(distinct).to_numpy()
    is_partial = is_known & distinct.str.fullmatch(_PARTIAL).to_numpy()
    if is_partial.any():
        moments[is_partial], calendars = _partial_dates(distinct[is_partial], source), {"dates"}
    if (is_whole := is_known & ~is_partial).any():
        moments[is_whole] = values = xp.to_moments(distinct[is_whole], source, **style.options)
        calendars.add("dates" if values.dtype.kind == "i" else "numbers")
    return calendars, moments[pd.Index(distinct).get_indexer(cells)]


def _partial_dates(cells: pd.Series, source: object) -> xp.Array:
    """The first day that `1952-##-##` can mean. A year may be early, or before the common era."""
    parts = cells.str.extract(_PARTS).replace("##", "1").astype(float)
    is_date = parts[1].between(1, 12) & parts[2].between(1, 31)
    xp.refuse_first(~is_date, cells, source, "is not a date such as 1952-03-## or 1952-03-31")
    years, months, days = parts.to_numpy(np.int64).T
    first_days = (12 * (years - 1970) + months - 1).astype("datetime64[M]").astype("datetime64[D]")
    return np.asarray((first_days + days - 1).astype("datetime64[us]").astype(np.int64))
