"""Dates as people write them: `2024-01-31`, `31.01.2024`, `1/31/24`, `31 Jan 2024`."""

import re

import numpy as np
import pandas as pd

from xp.core import Array

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]{0,6}\\.?"
_CLOCK = r"(?:,?[T ]+\d\d?:\d\d.*)?"
_YEAR_FIRST = r"[12]\d{3}(?:[-/.]\d\d?[-/.]\d\d?|-[01]\d)"
_YEAR_LAST = r"\d\d?[-/.]\d\d?[-/.][12]\d{3}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
_NAMED = rf"(?:[A-Za-z]+,? )?(?:\d\d?[ -]{_MONTH}[ ,-]+|{_MONTH} \d\d?,? )(?:[12]\d)?\d\d"
_PARTS = re.compile(r"^(\d\d?)([-/.])(\d\d?)[-/.](\d{4}|\d\d)\b(.*)")
_LAST_SHORT_YEAR = 68  # as in C's strptime: 68 is 2068, and 69 is 1969


def look_like_dates(text: pd.Series) -> Array:
    pattern = f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}){_CLOCK}"
    return np.asarray(text.str.fullmatch(pattern), dtype=bool)


def shown_order(text: pd.Series) -> bool | None:
    """Whether the day comes first, if these cells prove it or do not need it."""
    parts = _year_last(text)
    first, second = parts[0].astype(int), parts[2].astype(int)
    if lead := int((first > 12).sum() - (second > 12).sum()):
        return lead > 0
    return True if len(parts) and (parts[1] == ".").all() else None


def need_order(text: pd.Series) -> Array:
    """Which cells are another date if day and month change places."""
    parts = _year_last(text)
    differ = parts.index[parts[0].astype(int) != parts[2].astype(int)]
    return np.asarray(text.index.isin(differ))


def spelt_dates(text: pd.Series, day_first: bool) -> Array:
    """Moments in UTC, and NaT for a cell that is no date."""
    text = text.where(look_like_dates(text))
    if len(parts := _year_last(text)):
        day, month = (parts[0], parts[2]) if day_first else (parts[2], parts[0])
        year = parts[3].astype(int)
        year += np.select([year <= _LAST_SHORT_YEAR, year < 100], [2000, 1900], 0)
        reordered = year.astype(str) + "-" + month.str.zfill(2) + "-" + day.str.zfill(2) + parts[4]
        text = text.mask(text.index.isin(parts.index), reordered.where(month.astype(int) <= 12))
    moments = _parsed(text, "ISO8601")
    others = np.isnat(moments) & text.notna() & ~text.str.match(r"\d{4}\D(1[3-9]|[2-9]\d)")
    if others.any():  # month names and clocks with AM or PM, which are slow to parse
        moments[others] = _parsed(text[others], "mixed")
    return moments


def _parsed(text: pd.Series, form: str) -> Array:
    moments = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    return np.array(moments.dt.tz_localize(None), dtype="datetime64[us]")


def _year_last(text: pd.Series) -> pd.DataFrame:
    return text[text.str.match(f"(?:{_YEAR_LAST})")].str.extract(_PARTS).dropna()
