"""Decides a column's kind from its training cells. With two readings, it stays text."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from xp.core import Array, current
from xp.io import cells, dates, durations, numbers
from xp.io.cautions import caution, option
from xp.io.cells import FileStyle
from xp.io.kinds import (
    VECTOR,
    DateColumn,
    DurationColumn,
    Kind,
    NumberColumn,
    TextColumn,
    VectorColumn,
)

_NEARLY_ALL = 0.95
_FEWEST_VALUES_OF_A_MEASURE = 10
_CELLS_SAMPLED = 2_000
_LARGEST_EXACT_INTEGER = 2**53


def clean_numbers(column: pd.Series, style: FileStyle) -> Array | None:
    """The values, if every cell is blank or a number that needs no closer look."""
    if cells.is_number_typed(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        is_long = column.dtype.kind != "f" and (np.abs(values) >= _LARGEST_EXACT_INTEGER).any()
        return None if is_long else values
    if column.dtype.kind in "mM":
        return None
    text = cells.to_text(column)
    if style.decimal == ",":
        if numbers.fits(text.head(20), ",").any() and numbers.fits(text[text != ""], ",").all():
            values = numbers.spelt_numbers(text, ",")
            return None if _are_padded(values, text) else values
        return None
    plain = numbers.plain_numbers(text)
    return None if plain is None or _are_padded(plain, text) or twins(plain, text) else plain


def infer_kind(
    column: pd.Series, source: object, style: FileStyle, is_number: bool = False
) -> Kind:
    """From a whole column. Where nearly all cells are of one kind, the others count as missing."""
    if is_datetime64_any_dtype(column) or column.dtype.kind == "m":
        return DurationColumn() if column.dtype.kind == "m" else DateColumn()
    text = cells.to_text(column).str.strip()
    present = text[~numbers.is_missing(text)]
    sample = present.iloc[:: max(1, len(present) // _CELLS_SAMPLED)]
    if is_number:
        unit = numbers.shared_unit(sample)
        return NumberColumn(
            unit, bool(cells.read_numbers(text, source, style.decimal, unit)[1].any())
        )
    if not sample.str.contains(r"\p{Nd}|inf").any():
        return TextColumn.learn(column, source)
    if dates.look_like_dates(sample).mean() >= _NEARLY_ALL:
        spellings = dates.Spellings(sample.drop_duplicates().reset_index(drop=True))
        # Codes such as `40-47-84` are no dates in any order.
        if np.isnat(spellings.moments(spellings.orders()[0], dates.USUAL_LAST_YEAR)).mean() < 0.5:
            moments, strays, order = cells.read_dates(present, source, style)
            if strays.mean() <= 1 - _NEARLY_ALL:
                if (never := dates.mean_never(moments)).any():
                    place = cells.place_of_first(never, present, source)
                    current().report.note(f"{place} stands for no date, and counts as missing.")
                day_first = None if order in (None, "ymd") else order == "dmy"
                return DateColumn(day_first, bool(strays.any()), order == "ymd")
    if kind := _number_column(present, sample, source, style):
        return kind
    if durations.look_like_durations(sample).mean() >= _NEARLY_ALL:
        kind_of_time = DurationColumn(durations.shows_minutes_first(present.drop_duplicates()))
        if (strays := kind_of_time.read(present, source, style)[1]).mean() <= 1 - _NEARLY_ALL:
            return replace(kind_of_time, has_strays=bool(strays.any()))
    if sample.str.fullmatch(VECTOR).all():
        vector = VectorColumn(sample.iloc[0].count(",") + 1)
        if (present.str.count(",") == vector.size - 1).all() and present.str.fullmatch(
            VECTOR
        ).all():
            return vector
    return TextColumn.learn(column, source)


def _number_column(
    present: pd.Series, sample: pd.Series, source: object, style: FileStyle
) -> NumberColumn | None:
    """None for text. Where that is a doubtful reading, it says how to get the other."""

    def as_text(cause: str) -> None:
        advice = option("numbers", [str(present.name)])
        caution(f"{cause}, so the column is read as text. To read it as numbers: {advice}")

    unit = numbers.shared_unit(sample)
    bare = numbers.bare(sample, unit)
    where = f"{source}, column {present.name!r}"
    if (numbers.fits(bare, ".") | numbers.fits(bare, ",")).mean() <= 0.5:
        if (
            sample.str.contains(rf"^{numbers.CURRENCY} ?\d|\d ?(?:{numbers.CURRENCY}|%)$").mean()
            > 0.5
        ):
            caution(f"{where} mixes units or currencies, so it is read as text.")
        return None
    is_proven = style.decimal == "," or bool(unit) or not numbers.may_be_lists(bare)
    if numbers.shown_mark(bare) == "," and not is_proven:
        as_text(f"{where} may hold lists such as 1,2")
        return None
    values, strays = cells.read_numbers(present, source, style.decimal, unit)
    if _are_padded(values, present):
        return None
    if pair := twins(values, present):
        as_text(f"{where} has both {pair[0]} and {pair[1]}, which may be two codes")
        return None
    is_measure = len(np.unique(values)) > _FEWEST_VALUES_OF_A_MEASURE
    # `€5` among `$5`, or the grade `2-` among `2`, is another value and no slip of the pen.
    is_meant = strays & present.str.fullmatch(r"\W*\d[\d.,]*\W*").to_numpy()
    if strays.any() and (not is_measure or strays.mean() > 1 - _NEARLY_ALL or is_meant.sum() > 2):
        as_text(f"{cells.place_of_first(strays, present, source)} is not a number")
        return None
    return NumberColumn(unit, bool(strays.any()), is_flag=are_flags(values))


def are_flags(values: Array) -> bool:
    return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in (values[:64], values))


def _are_padded(values: Array, text: pd.Series) -> bool:
    """Whole numbers that are padded with zeros, such as `007`, or too long for a float."""
    if (values > np.floor(values)).any():
        return False
    is_long = (np.abs(values) >= _LARGEST_EXACT_INTEGER) & np.isfinite(values)
    suspects = text[is_long | text.str.startswith("0").to_numpy()]
    return bool(suspects.str.fullmatch(r"0\d+|-?\d{16,}").any())


def twins(values: Array, text: pd.Series) -> list[str]:
    """Two spellings of one number, as `1.1` and `1.10` or `1E5` and `10E4`, among few values."""
    head = values[:_CELLS_SAMPLED]
    if len(pd.unique(head)) > max(len(head) / 2, 2 * _FEWEST_VALUES_OF_A_MEASURE):
        return []
    is_first = ~text.duplicated().to_numpy() & ~np.isnan(values)
    if len(pd.unique(values[is_first])) == is_first.sum():
        return []
    spelt = pd.Series(values[is_first], text.array[is_first])
    is_fraction = spelt.index.str.fullmatch(r"\d+\.\d*[1-9]\d*")
    spelt = spelt[is_fraction | spelt.index.str.fullmatch(r"\d+[eE]\d+")]
    alike = spelt[spelt.duplicated(keep=False)].sort_values(kind="stable")
    return list(alike.index[:2])
