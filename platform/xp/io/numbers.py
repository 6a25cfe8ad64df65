"""Numbers as people write them: `1,234.5`, `1 234,5`, `(12)`, `$12`, `12 kg`."""

import re
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

from xp.core import Array

Mark: TypeAlias = Literal[".", ","]

MISSING = [
    *("", "?", "-", "--", ".", "na", "n/a", "n.a.", "nan", "<na>", "nat", "null", "none", "\\n"),
    *("#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
]
BOOLEANS = {
    **dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), 1.0),
    **dict.fromkeys(("false", "f", "no", "n", "0", "0.0"), 0.0),
}
CURRENCY = "[$€£¥₽₹]"

_USUAL_MISSING = ["", "NA", "?", "N/A", "n/a", "null", "NULL", "None"]
_LAKHS = r"[1-9]\d?(,\d\d)+,\d{3}"
_SPELLINGS: dict[Mark, str] = {
    ".": rf"(\d+|[1-9]\d?\d?([, ']\d{{3}})+|{_LAKHS})(\.\d*)?|\.\d+",
    ",": r"(\d+|[1-9]\d?\d?([. ']\d{3})+)(,\d*)?|,\d+",
}
_UNIT = re.compile(r"\d(?: ?(%|°[CF]?|k?g|[ckm]?m|ms|[kMG]B)| ([^\W\d]{1,8}[23]?(?:/\w+)?))$")
_NO_LIST = r",0\d|^-|\d[. ']\d{3},"  # what `1,2` could not hold if it were a list


def is_missing(text: pd.Series) -> pd.Series:
    return text.str.strip().str.lower().isin(MISSING)


def plain_numbers(text: pd.Series) -> Array | None:
    """The quick way, for a column of nothing but numbers such as `-1.5e3` and usual blanks."""
    cells = pa.array(text)
    # A cast is slow to fail, so it is tried on a few cells first.
    for part in (cells[:64], cells):
        is_blank = compute.is_in(part, pa.array(_USUAL_MISSING))
        if compute.any(is_blank).as_py():
            part = compute.if_else(is_blank, pa.scalar(None, part.type), part)
        try:
            numbers = part.cast(pa.float64())
        except pa.ArrowInvalid:
            return None
    return np.array(numbers)


def bare(text: pd.Series, unit: str = "") -> pd.Series:
    """Cells without this unit or currency, and with any minus sign in front."""
    text = text.str.strip()
    if not text.str.isascii().all():
        text = text.str.normalize("NFKC").str.replace("[−–]", "-", regex=True).str.replace("’", "'")
    if re.fullmatch(CURRENCY, unit):
        text = text.str.replace(rf" ?[{unit}] ?", "", regex=True)
    elif unit:
        text = text.str.removesuffix(unit).str.rstrip()
    if text.str.contains(r"^\(|-$").any():  # without a fraction, `2-` may be a grade
        text = text.str.replace(r"^\((.+)\)$|^([\d.,]+[.,]\d+)-$", r"-\1\2", regex=True)
    return text


def fits(bare_text: pd.Series, mark: Mark) -> Array:
    """Which cells are numbers, if this is the decimal mark."""
    pattern = rf"[+-]?(({_SPELLINGS[mark]})([eE][+-]?\d+)?|(?i:inf|infinity))"
    return np.asarray(bare_text.str.fullmatch(pattern) & bare_text.str.isascii(), dtype=bool)


def spelt_numbers(bare_text: pd.Series, mark: Mark) -> Array:
    """NaN for a cell that is no number."""
    digits = bare_text.where(fits(bare_text, mark))
    for grouping in " '" + ("," if mark == "." else "."):
        digits = digits.str.replace(grouping, "")
    return np.array(pa.array(digits.str.replace(",", ".")).cast(pa.float64()))


def shown_mark(bare_text: pd.Series) -> Mark | None:
    """The decimal mark that most cells prove: `1.5` and `1,5` do, `1,234` does not."""
    point, comma = fits(bare_text, "."), fits(bare_text, ",")
    lead = int((point & ~comma).sum() - (comma & ~point).sum())
    return None if lead == 0 else "." if lead > 0 else ","


def may_be_lists(bare_text: pd.Series) -> bool:
    """Whether cells such as `1,2` may be lists of numbers as well as decimals."""
    return not bare_text[bare_text.str.contains(",")].str.contains(_NO_LIST).any()


def decimal_mark(table: pd.DataFrame, *, expects_commas: bool) -> Mark | None:
    """The mark of a whole file, for its columns that prove none. None if they disagree."""
    columns = [column for _, column in table.iloc[:300, :200].items() if column.dtype == "str"]
    if not columns:
        return None
    text = bare(pd.concat(columns).fillna("").str.replace(CURRENCY, "", regex=True))
    point, comma, blank, no_list = (
        np.reshape(np.asarray(cells), (len(columns), -1))
        for cells in (
            fits(text, "."),
            fits(text, ","),
            is_missing(text),
            text.str.contains(_NO_LIST),
        )
    )
    shows_point, shows_comma = (
        (((one | blank).mean(axis=1) > 0.9) & proof.any(axis=1)).any()
        for one, proof in [
            (point, point & ~comma),
            (comma, comma & ~point & (no_list | expects_commas)),
        ]
    )
    return None if shows_point == shows_comma else "." if shows_point else ","


def shared_unit(text: pd.Series) -> str:
    """The only currency among these cells, or the unit that follows all but zeros."""
    text = text.str.strip().str.normalize("NFKC")
    if signs := [sign for sign in CURRENCY[1:-1] if text.str.contains(sign, regex=False).any()]:
        return signs[0] if len(signs) == 1 else ""
    text = text[text.str.contains("[1-9]")]
    found = _UNIT.search(text.iloc[0]) if len(text) else None
    unit = (found[1] or found[2]) if found else ""
    return unit if text.str.endswith(unit).all() else ""
