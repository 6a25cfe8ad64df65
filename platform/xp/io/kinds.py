"""What a column holds, learnt from the training file and applied to any other."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from xp.core import Array, listed
from xp.io import cells, dates, numbers
from xp.io.cautions import caution
from xp.io.numbers import Mark

_NEARLY_ALL = 0.95
_FEWEST_VALUES_OF_A_MEASURE = 10
_MOST_SPELLINGS = 2_000
_CELLS_SAMPLED = 2_000
_LARGEST_EXACT_INTEGER = 2**53


@dataclass(frozen=True)
class FileStyle:
    """How a file writes what a single cell leaves open. None where that is not known."""

    decimal: Mark | None = None
    day_first: bool | None = None


@dataclass(frozen=True)
class NumberColumn:
    unit: str = ""
    has_strays: bool = False  # training had a few cells that are no numbers
    dtype: type = np.float64
    noun = "number"

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        """The values, and a mask of the cells that do not belong."""
        values, strays = cells.read_numbers(column, source, style.decimal, self.unit)
        return values.astype(self.dtype, copy=False), strays


@dataclass(frozen=True)
class DateColumn:
    day_first: bool | None = None
    has_strays: bool = False
    noun = "date"

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        order = self.day_first if style.day_first is None else style.day_first
        return cells.read_dates(column, source, order)


@dataclass(frozen=True)
class TextColumn:
    """`Oslo`, `oslo ` and `OSLO.` all take the spelling that was commonest in training."""

    spellings: dict[str, str] = field(default_factory=dict)
    ignores_case: bool = False
    has_strays = False
    noun = "text"

    @classmethod
    def learn(cls, column: pd.Series, source: object) -> Self:
        counts = cells.to_text(column).value_counts(sort=False)
        if len(counts) > _MOST_SPELLINGS:
            return cls()
        # In short codes such as `aB`, letter case is part of the meaning.
        learnt = cls({}, ignores_case=bool(counts.index.str.strip().str.len().max() > 2))
        merged = []
        for value in counts.sort_index().sort_values(ascending=False, kind="stable").index:
            usual = learnt.spellings.setdefault(learnt._key(value), value)
            if _composed(usual) != _composed(value):
                merged.append(f"{value!r} as {usual!r}")
        if merged:
            caution(
                f"{source}, column {column.name!r}: read {listed(merged, 3)}. "
                f"To keep them apart: --set text={column.name}."
            )
        return learnt

    def respelt(self, column: pd.Series) -> pd.Series:
        text = cells.to_text(column)
        if not self.spellings:
            return text
        codes, values = pd.factorize(text)
        usual = [self.spellings.get(self._key(value), value) for value in values.tolist()]
        return pd.Series(pd.array(usual, dtype="str").take(codes), text.index, name=text.name)

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        text = cells.tidied(self.respelt(column))
        return text.where(text != "").array, np.zeros(len(text), dtype=bool)

    def _key(self, value: str) -> str:
        key = re.sub(r"(?<=\w)\.0*$", "", unicodedata.normalize("NFKC", value).strip())
        is_usual_case = key in (key.upper(), key.title(), key.capitalize())
        return key.lower() if self.ignores_case and is_usual_case else key


Kind: TypeAlias = NumberColumn | DateColumn | TextColumn


def clean_numbers(column: pd.Series, style: FileStyle) -> Array | None:
    """The values, if every cell is blank or a number that needs no closer look."""
    if cells.is_number_typed(column):
        values = column.to_numpy(np.float64, na_value=np.nan)
        return None if column.dtype.kind != "f" and _are_codes(values, column) else values
    if is_datetime64_any_dtype(column):
        return None
    text = cells.to_text(column)
    if style.decimal == ",":
        if numbers.fits(text.head(20), ",").any() and numbers.fits(text[text != ""], ",").all():
            values = numbers.spelt_numbers(text, ",")
            return None if _are_codes(values, text) else values
        return None
    plain = numbers.plain_numbers(text)
    return None if plain is None or _are_codes(plain, text) else plain


def infer_kind(column: pd.Series, source: object, style: FileStyle) -> Kind:
    """From a whole column. Nearly all numbers or dates makes the other cells missing values."""
    if is_datetime64_any_dtype(column):
        return DateColumn()
    text = cells.to_text(column).str.strip()
    present = text[~numbers.is_missing(text)]
    sample = present.iloc[:: max(1, len(present) // _CELLS_SAMPLED)]
    if not sample.str.contains(r"\p{Nd}|inf").any():
        return TextColumn.learn(column, source)
    if dates.look_like_dates(sample).mean() >= _NEARLY_ALL:
        strays = cells.read_dates(present, source, style.day_first)[1]
        if strays.mean() <= 1 - _NEARLY_ALL:
            return DateColumn(dates.shown_order(present.drop_duplicates()), bool(strays.any()))
    unit = numbers.shared_unit(sample)
    bare = numbers.bare(sample, unit)
    if (numbers.fits(bare, ".") | numbers.fits(bare, ",")).mean() > 0.5:
        values, strays = cells.read_numbers(present, source, style.decimal, unit)
        is_measure = len(np.unique(values)) > _FEWEST_VALUES_OF_A_MEASURE
        if not _are_codes(values, present):
            if not strays.any() or (is_measure and strays.mean() <= 1 - _NEARLY_ALL):
                return NumberColumn(unit, bool(strays.any()))
            place = cells.place_of_first(strays, present, source)
            caution(f"{place} is not a number, so the column is read as text.")
    return TextColumn.learn(column, source)


def _are_codes(values: Array, column: pd.Series) -> bool:
    """Whole numbers that are padded with zeros, such as `007`, or too long for a float."""
    if (values > np.floor(values)).any():
        return False
    text = cells.to_text(column)
    is_long = (np.abs(values) >= _LARGEST_EXACT_INTEGER) & np.isfinite(values)
    suspects = text[is_long | text.str.startswith("0").to_numpy()]
    return bool(suspects.str.fullmatch(r"0\d+|-?\d{16,}").any())


def _composed(value: str) -> str:
    return unicodedata.normalize("NFC", value).strip()
