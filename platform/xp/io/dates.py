"""Dates as people write them: `2024-01-31`, `31.01.2024`, `1/31/24`, `31 Jan 2024`."""

import re
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from xp.core import Array

Order: TypeAlias = Literal["dmy", "mdy", "ymd"]

USUAL_LAST_YEAR = 2039
_YEARS_OF_EITHER_CENTURY = (40, 68)

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = f"(?i:{'|'.join(_MONTHS)})[A-Za-z]{{0,6}}\\.?"
_CLOCK = r"(?:,?[T ]+\d\d?:\d\d.*)?"
_YEAR = r"(?:[12]\d{3}|9999|0001|[34]000|4712)"  # the odd ones stand for "never"
_YEAR_FIRST = rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?|[12]\d{{3}}-[01]\d"
_YEAR_LAST = rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d"
_NAMED = rf"(?:[A-Za-z]+,? )?(?:\d\d?[ -]{_MONTH}[ ,-]+|{_MONTH} \d\d?,? )(?:{_YEAR}|\d\d)"
_PARTS = re.compile(
    rf"^(?:[A-Za-z]+,? )??(\d\d?|{_MONTH})([-/. ])(\d\d?|{_MONTH})"
    rf"[-/., ]+(\d{{4}}|\d\d)(?!\d),?(.*)"
)


def look_like_dates(text: pd.Series) -> Array:
    pattern = f"(?:{_YEAR_FIRST}|{_YEAR_LAST}|{_NAMED}){_CLOCK}"
    return np.asarray(text.str.fullmatch(pattern), dtype=bool)


def is_month(word: str) -> bool:
    return bool(re.fullmatch(_MONTH, word))


class Spellings:
    """Distinct cells, and the dates that they are under each order of day, month and year."""

    def __init__(self, text: pd.Series) -> None:
        self.text = text.where(look_like_dates(text))
        others = self.text[self.text.notna() & ~self.text.str.match(r"\d{4}")]
        self.parts = others.str.extract(_PARTS).dropna()

    def orders(self) -> list[Order]:
        """Those under which most cells are dates. `31.01.2024` never has the month first."""
        if self.parts.empty:
            return ["dmy", "mdy", "ymd"]
        first, mark, _, last, _ = (self.parts[place] for place in range(5))
        orders: list[Order] = ["dmy", "mdy"]
        if (last.str.len() == 2).all() and (first.str.len() == 2).all():
            orders.append("ymd")
        counts = [self._days(order, USUAL_LAST_YEAR)[1].sum() for order in orders]
        best = [order for order, count in zip(orders, counts, strict=True) if count == max(counts)]
        return (
            [each for each in best if each != "mdy"]
            if "dmy" in best and (mark == ".").all()
            else best
        )

    def differ(self, orders: list[Order]) -> Array:
        """Which cells are another date under one of these orders than under the first."""
        days = [self._days(order, USUAL_LAST_YEAR)[0] for order in orders if len(self.parts)]
        return self._mask(np.any([day != days[0] for day in days], axis=0))

    def lack_century(self, order: Order) -> Array:
        """Which cells have a year such as `55`, which may be a birth or a due date."""
        if self.parts.empty:
            return self._mask(False)
        years = self._numbers(order)[0]
        return self._mask(years.between(*_YEARS_OF_EITHER_CENTURY))

    def moments(self, order: Order, last_year: int) -> Array:
        """In UTC, and NaT for a cell that is no date."""
        text = self.text.copy()
        if len(self.parts):
            days, are_real = self._days(order, last_year)
            text[self.parts.index] = (days + self.parts[4]).where(are_real)
        moments = _parsed(text, "ISO8601")
        others = np.isnat(moments) & text.notna() & ~text.str.match(r"\d{4}\D(1[3-9]|[2-9]\d)")
        if others.any():  # clocks with AM or PM, which are slow to parse
            moments[others] = _parsed(text[others], "mixed")
        return moments

    def _numbers(self, order: Order) -> tuple[pd.Series, pd.Series, pd.Series]:
        """Year, month and day. A month's name settles the order, as does a year written in full."""
        cells = [self.parts[place].str.lower() for place in (0, 2, 3)]
        named = [cell.str[:3].map(dict(zip(_MONTHS, range(1, 13), strict=True))) for cell in cells]
        first, second, last = (
            pd.to_numeric(cell, errors="coerce").fillna(name).astype(int)
            for cell, name in zip(cells, named, strict=True)
        )
        is_numeric = named[0].isna() & named[1].isna()
        month_first = named[0].notna() | (is_numeric & (order == "mdy"))
        year_first = is_numeric & (cells[2].str.len() == 2) & (order == "ymd")
        day = second.where(month_first, last.where(year_first, first))
        return first.where(year_first, last), first.where(month_first, second), day

    def _days(self, order: Order, last_year: int) -> tuple[pd.Series, pd.Series]:
        """As `2024-01-31`, and whether there is such a day."""
        year, month, day = self._numbers(order)
        year = year.where(self.parts[3].str.len() == 4, last_year - (last_year - year) % 100)
        padded = [p.astype(str).str.zfill(n) for p, n in [(year, 4), (month, 2), (day, 2)]]
        days = padded[0] + "-" + padded[1] + "-" + padded[2]
        return days, pd.Series(~np.isnat(_parsed(days, "%Y-%m-%d")), days.index)

    def _mask(self, chosen: object) -> Array:
        mask = np.zeros(len(self.text), dtype=bool)
        mask[self.text.index.get_indexer(self.parts.index)] = chosen
        return mask


def mean_never(moments: Array) -> Array:
    """Which dates are placeholders such as `9999-12-31` or `0001-01-01`."""
    return np.asarray((moments >= np.datetime64("2900")) | (moments < np.datetime64("0002")))


def _parsed(text: pd.Series, form: str) -> Array:
    text = text.str.replace(r"(:\d\d\.\d{6})\d+", r"\1", regex=True)  # nanoseconds end in 2262
    moments = pd.to_datetime(text, format=form, utc=True, errors="coerce")
    return np.array(moments.dt.tz_localize(None), dtype="datetime64[us]")
