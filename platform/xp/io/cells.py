"""Text, numbers, dates and ids from columns that `read_table` gave."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype, is_integer_dtype

from xp.core import Array, InputError
from xp.io import dates, numbers
from xp.io.numbers import Mark


@dataclass(frozen=True)
class FileStyle:
    """How a file writes what a single cell leaves open. None where that is not known."""

    decimal: Mark | None = None
    day_first: bool | None = None
    year_first: bool = False
    last_year: int | None = None

    @property
    def order(self) -> dates.Order | None:
        if self.year_first or self.day_first is None:
            return "ymd" if self.year_first else None
        return "dmy" if self.day_first else "mdy"


def place_of_first(chosen: pd.Series | Array, column: pd.Series, source: object) -> str:
    first = int(np.argmax(chosen))
    cell = str(column.iloc[first])
    shown = repr(cell if len(cell) <= 60 else f"{cell[:60]}...")
    return f"{source}, line {column.index[first]}, column {column.name!r}: {shown}"


def refuse_first(wrong: pd.Series | Array, column: pd.Series, source: object, problem: str) -> None:
    """Raise `InputError` for the first wrong cell, naming its file, line and column.

    Parameters
    ----------
    wrong : Series or array
        True for each cell that is wrong.
    column : Series
        Cells as `read_table` gives them, indexed by line.
    source : object
        How a message names the file.
    problem : str
        How the message ends, such as "is negative".
    """
    if wrong.any():
        stop = "" if "--set" in problem else "."  # it would be pasted with the option
        raise InputError(f"{place_of_first(wrong, column, source)} {problem}{stop}")


def is_number_typed(column: pd.Series) -> bool:
    return bool(is_float_dtype(column) or is_integer_dtype(column))


def to_text(column: pd.Series) -> pd.Series:
    """Cells of any type as a CSV file would hold them."""
    if column.dtype == "str":
        return column.fillna("") if column.hasnans else column
    if isinstance(column.dtype, pd.CategoricalDtype):
        return to_text(pd.Series(np.asarray(column), column.index, name=column.name))
    if column.dtype == object:
        column = column.map(_cell_text, na_action="ignore")
    text = column.astype(str).fillna("")
    is_whole = is_float_dtype(column) and (column.dropna() % 1 == 0).all()
    return text.str.removesuffix(".0") if is_whole else text


def _cell_text(cell: Any) -> str:
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, list | tuple | dict | np.ndarray):
        return json.dumps(cell, ensure_ascii=False, default=_plain)
    return str(cell)


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else _cell_text(value)


def is_missing(column: pd.Series) -> Array:
    """Find the cells that are blank or say `NA`, `NaN`, `null`, `?` or the like.

    Parameters
    ----------
    column : Series
        Cells as `read_table` gives them.
    """
    return np.asarray(numbers.is_missing(to_text(column)))


def to_booleans(column: pd.Series, source: object) -> Array:
    """Read `1` and `0`, `yes` and `no` or `true` and `false` as floats, with NaN where missing.

    Parameters
    ----------
    column : Series
        Cells as `read_table` gives them, indexed by line.
    source : object
        How a message names the file.
    """
    values = spelt_booleans(to_text(column))
    refuse_first(np.isnan(values) & ~is_missing(column), column, source, "is neither 0 nor 1")
    return values


def spelt_booleans(text: pd.Series) -> Array:
    return np.array(text.str.strip().str.lower().map(numbers.BOOLEANS), dtype=np.float64)


def tidied(text: pd.Series) -> pd.Series:
    """Without spaces around a cell, and with accents composed as on most systems."""
    text = text.str.strip()
    return text if text.str.isascii().all() else text.str.normalize("NFC")


def read_numbers(
    column: pd.Series, source: object, decimal: Mark | None = None, unit: str = ""
) -> tuple[Array, Array]:
    """Floats with NaN for all else, and a mask of the cells that are neither numbers nor blank.

    `decimal` settles `1,234` and `1.234` where no other cell of the column does.
    """
    none = np.zeros(len(column), dtype=bool)
    if is_number_typed(column):
        return column.to_numpy(np.float64, na_value=np.nan), none
    text = to_text(column)
    if decimal != "," and (values := numbers.plain_numbers(text)) is not None:
        return values, none
    text = numbers.bare(text, unit)
    if (mark := numbers.shown_mark(text) or decimal) is None:
        advice = "Name the decimal mark: --set decimal=. or --set decimal=,"
        problem = f"may have a decimal or a thousands comma. {advice}"
        refuse_first(numbers.fits(text, ",") & text.str.contains(","), column, source, problem)
    values = numbers.spelt_numbers(text, mark or ".")
    return values, np.isnan(values) & ~numbers.is_missing(text).to_numpy()


def to_numbers(
    column: pd.Series, source: object, *, required: bool = False, decimal: Mark | None = None
) -> Array:
    """Read a column as floats, and refuse a cell that is no number.

    Parameters
    ----------
    column : Series
        Cells as `read_table` gives them, indexed by line.
    source : object
        How a message names the file.
    required : bool
        Refuse a missing cell too. Otherwise it is NaN.
    decimal : {'.', ','}, optional
        The decimal mark, for a column that does not show it.
    """
    values, strays = read_numbers(column, source, decimal)
    if strays.any():
        unit = numbers.shared_unit(to_text(column))
        values, strays = read_numbers(column, source, decimal, unit)
    refuse_first(np.isnan(values) if required else strays, column, source, "is not a number")
    if required:
        refuse_first(np.isinf(values), column, source, "is not a finite number")
    return values


def read_dates(
    column: pd.Series, source: object, style: FileStyle
) -> tuple[Array, Array, dates.Order | None]:
    """Moments in UTC with NaT for all else, and a mask of cells that are neither dates nor blank.

    Last comes the order of day, month and year. The `style` gives it where the cells do not.
    """
    if is_datetime64_any_dtype(column):
        moments = pd.to_datetime(column, utc=True).dt.tz_localize(None)
        return np.array(moments, dtype="datetime64[us]"), np.zeros(len(column), dtype=bool), None
    codes, distinct = pd.factorize(to_text(column).str.strip())
    spellings = dates.Spellings(text := pd.Series(distinct))
    orders = spellings.orders()
    if style.order in orders:
        orders = [style.order]
    options = {"dmy": "day_first=true", "mdy": "day_first=false", "ymd": "year_first=true"}
    advice = " or ".join(f"--set {options[order]}" for order in orders)
    problem = "may have the day, the year or the month first. Write it as 2024-12-31, or say which"
    refuse_first(spellings.differ(orders)[codes], column, source, f"{problem}: {advice}")
    if style.last_year is None:
        advice = "Name the last year that it may be: --set last_year=2030 or --set last_year=2099"
        problem = f"does not show its century. {advice}"
        refuse_first(spellings.lack_century(orders[0])[codes], column, source, problem)
    moments = spellings.moments(orders[0], style.last_year or dates.USUAL_LAST_YEAR)
    strays = np.isnat(moments) & ~numbers.is_missing(text).to_numpy()
    return moments[codes], strays[codes], orders[0] if len(orders) == 1 else None


def to_moments(
    column: pd.Series,
    source: object,
    *,
    day_first: bool | None = None,
    year_first: bool = False,
    last_year: int | None = None,
) -> Array:
    """Read a column of dates or numbers as numbers that sort in time order.

    Parameters
    ----------
    column : Series
        Cells as `read_table` gives them, indexed by line.
    source : object
        How a message names the file.
    day_first : bool, optional
        How to read `01/02/2024` where no other cell shows it.
    year_first : bool
        Whether `24-01-31` is in 2024.
    last_year : int, optional
        The last year that two digits may stand for.
    """
    if not dates.look_like_dates(to_text(column.head(100)).str.strip()).any():
        return to_numbers(column, source, required=True)
    moments = read_dates(column, source, FileStyle(None, day_first, year_first, last_year))[0]
    refuse_first(np.isnat(moments), column, source, "is not a date such as 2024-12-31")
    return moments.astype(np.int64)


def to_ids(column: pd.Series, source: object) -> pd.Index:
    """Read a column as text ids, and refuse one that is empty or repeated.

    Parameters
    ----------
    column : Series
        Cells as `read_table` gives them, indexed by line.
    source : object
        How a message names the file.
    """
    text = to_text(column)
    refuse_first(text.str.strip() == "", text, source, "is empty, but every row needs an id")
    refuse_first(text.duplicated(), text, source, "repeats the id of an earlier row")
    return pd.Index(text)


def to_groups(column: pd.Series) -> Array:
    """Number a column's values, in a way that does not depend on the order of the rows.

    Parameters
    ----------
    column : Series
        The group of each row.
    """
    return np.asarray(pd.factorize(to_text(column).str.strip(), sort=True)[0])
