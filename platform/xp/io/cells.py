"""Text, numbers, dates and ids from columns that `read_table` gave."""

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype, is_integer_dtype

from xp.core import Array, InputError
from xp.io import dates, numbers
from xp.io.numbers import Mark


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
        raise InputError(f"{place_of_first(wrong, column, source)} {problem}.")


def is_number_typed(column: pd.Series) -> bool:
    return bool(is_float_dtype(column) or is_integer_dtype(column))


def to_text(column: pd.Series) -> pd.Series:
    """Cells of any type as a CSV file would hold them."""
    if column.dtype == "str":
        return column.fillna("") if column.hasnans else column
    text = column.astype(str).fillna("")
    is_whole = is_float_dtype(column) and (column.dropna() % 1 == 0).all()
    return text.str.removesuffix(".0") if is_whole else text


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
        advice = "Remove thousands commas, or name the decimal mark: --set decimal=',' or '.'"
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
    refuse_first(np.isnan(values) if required else strays, column, source, "is not a number")
    if required:
        refuse_first(np.isinf(values), column, source, "is not a finite number")
    return values


def read_dates(
    column: pd.Series, source: object, day_first: bool | None = None
) -> tuple[Array, Array]:
    """Moments in UTC with NaT for all else, and a mask of cells that are neither dates nor blank.

    `day_first` settles `01/02/2024` where no other cell of the column does.
    """
    if is_datetime64_any_dtype(column):
        moments = pd.to_datetime(column, utc=True).dt.tz_localize(None)
        return np.array(moments, dtype="datetime64[us]"), np.zeros(len(column), dtype=bool)
    codes, spellings = pd.factorize(to_text(column).str.strip())
    text = pd.Series(spellings)
    order = day_first if (shown := dates.shown_order(text)) is None else shown
    if order is None:
        advice = "Write dates as 2024-12-31, or say which: --set day_first=true or false"
        problem = f"may have the day or the month first. {advice}"
        refuse_first(dates.need_order(text)[codes], column, source, problem)
    moments = dates.spelt_dates(text, bool(order))
    return moments[codes], (np.isnat(moments) & ~numbers.is_missing(text).to_numpy())[codes]


def to_moments(column: pd.Series, source: object, *, day_first: bool | None = None) -> Array:
    """Read a column of dates or numbers as numbers that sort in time order.

    Parameters
    ----------
    column : Series
        Cells as `read_table` gives them, indexed by line.
    source : object
        How a message names the file.
    day_first : bool, optional
        How to read `01/02/2024` where no other cell shows it.
    """
    if not dates.look_like_dates(to_text(column.head(100)).str.strip()).any():
        return to_numbers(column, source, required=True)
    moments, _ = read_dates(column, source, day_first)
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
