"""How the rows of a run are held out, as feature sets and models are told it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from xp.core.arrays import Array

_DIGITS = {"yyyymmdd": "%Y%m%d", "yyyymm": "%Y%m"}


@dataclass(frozen=True)
class Clock:
    """Tells the time of rows.

    `columns` is one column, or with the form `parts`: the year, the month, and then any day, hour
    and minute.
    """

    columns: tuple[str, ...]
    form: Literal["number", "date", "yyyymmdd", "yyyymm", "parts"] = "number"

    @property
    def is_calendar(self) -> bool:
        return self.form != "number"

    def of(self, rows: pd.DataFrame) -> Array:
        """Days since 1970 for a calendar, or else the column's numbers. NaN where it is missing."""
        column = rows[self.columns[0]]
        if self.form == "parts":
            units = ("year", "month", "day", "hour", "minute")
            parts = {"day": 1} | {u: rows[n] for u, n in zip(units, self.columns, strict=False)}
            table = pd.DataFrame(parts).astype(np.float64)
            table["year"] = table["year"].mask(table["year"] < 100, table["year"] + 2000)
            column = pd.to_datetime(table, errors="coerce")
        elif self.form in _DIGITS:
            digits = column.astype(np.float64).round().astype("Int64").astype(str)
            column = pd.to_datetime(digits, format=_DIGITS[self.form], errors="coerce")
        if self.is_calendar:
            column = (column - pd.Timestamp("1970-01-01", tz=column.dt.tz)) / pd.Timedelta(days=1)
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))

    def spell(self, span: float) -> str:
        """A length of time in words."""
        if not self.is_calendar:
            return f"{span:.6g}"
        units = {"day": 1.0, "hour": 1 / 24, "minute": 1 / 1440}
        fitting = (each for each in units.items() if span >= 0.999 * each[1])
        unit, size = next(fitting, ("second", 1 / 86400))
        count = f"{span / size:.4g}"
        return f"{count} {unit}{'' if count == '1' else 's'}"


@dataclass(frozen=True)
class Scheme:
    """What sets held-out rows apart from a fold's training rows, whether given or inferred.

    Parameters
    ----------
    clock : Clock, optional
        Under folds by time, `clock.of(rows)` gives each row's time.
    lead : float
        How much later than the last training row a row to predict may be: gap plus horizon.
    groups : tuple of str
        The columns whose values the rows to predict do not share with training.
    unlearnt : tuple of str
        The columns that only number the rows or name an entity, and hold other values in test.
    new_subjects : bool
        Whether the rows to predict are about other `Data.subjects` than the training rows.
    """

    clock: Clock | None = None
    lead: float = 0.0
    groups: tuple[str, ...] = ()
    unlearnt: tuple[str, ...] = ()
    new_subjects: bool = False
