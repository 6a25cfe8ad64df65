"""Numbers, moments and ids from columns of text that `read_table` gave."""

import numpy as np
import pandas as pd

from xp.arrays import Array
from xp.errors import InputError

MISSING = ["", "?", "-", "na", "n/a", "#n/a", "nan", "null", "none"]
_NUMBER = r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)"
_ZERO_PADDED = r"0\d+"


def refuse_first(wrong: pd.Series, column: pd.Series, source: object, problem: str) -> None:
    """Raise for the first cell that is `wrong`, naming its place."""
    if wrong.any():
        first = int(np.argmax(wrong))
        place = f"{source}, line {column.index[first]}, column {column.name!r}"
        raise InputError(f"{place}: {column.iloc[first]!r} {problem}.")


def is_missing(column: pd.Series) -> pd.Series:
    return column.str.strip().str.lower().isin(MISSING)


def holds_numbers(column: pd.Series) -> bool:
    """Zero-padded digits such as `007` are codes, not numbers."""
    present = column[~is_missing(column)].str.strip()
    is_numeric = present.str.fullmatch(_NUMBER).all()
    return bool(is_numeric and not present.str.fullmatch(_ZERO_PADDED).any())


def to_numbers(column: pd.Series, source: object, *, required: bool = False) -> Array:
    """Floats, with NaN for a missing cell unless every one is `required`."""
    text = column.str.strip()
    is_number = text.str.fullmatch(_NUMBER)
    others = column[~is_number]
    refuse_first(~is_missing(others) | required, others, source, "is not a number")
    numbers: Array = (
        text.where(is_number).astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)
    )
    if required:
        refuse_first(pd.Series(np.isinf(numbers)), column, source, "is not a finite number")
    return numbers


def to_moments(column: pd.Series, source: object) -> Array:
    """Numbers that sort in time order, from numbers or ISO dates."""
    if column.str.strip().str.fullmatch(_NUMBER).all():
        return to_numbers(column, source, required=True)
    moments = pd.to_datetime(column.str.strip(), format="ISO8601", utc=True, errors="coerce")
    refuse_first(moments.isna(), column, source, "is not a date such as 2024-12-31")
    return np.asarray(moments.dt.as_unit("us").astype("int64"))


def to_ids(column: pd.Series, source: object) -> pd.Index:
    refuse_first(column.str.strip() == "", column, source, "is empty, but every row needs an id")
    refuse_first(column.duplicated(), column, source, "repeats the id of an earlier row")
    return pd.Index(column)


def to_groups(column: pd.Series) -> Array:
    """Group numbers that do not depend on the order of the rows."""
    return np.asarray(pd.factorize(column, sort=True)[0])
