"""What a column holds, learnt from the training file and held against any other.

A kind's `read` gives a column's values and a mask of the cells that do not belong. Its `cell`
reads one typed cell of a request the same way, and raises ValueError to leave it to `read`.
"""

import re
import unicodedata
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype

from xp.core import Array, current, listed
from xp.io import cells, dates, durations, numbers
from xp.io.cautions import caution, option
from xp.io.cells import FileStyle

_NEARLY_ALL = 0.95
_FEWEST_VALUES_OF_A_MEASURE = 10
_MOST_SPELLINGS = 2_000
_CELLS_SAMPLED = 2_000
_LARGEST_EXACT_INTEGER = 2**53
_GAP_WORDS = {"na", "n/a", "nan", "<na>", "null", "none", "#n/a"}  # pandas reads these as gaps
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
_VECTOR = r"\[ *(?:(?:[-+\d.eE]+|NaN|null) *,? *)+\]"


def _is_gap(cell: Any) -> bool:
    return cell is None or cell is pd.NA or cell is pd.NaT or (type(cell) is float and cell != cell)


@dataclass(frozen=True)
class NumberColumn:
    unit: str = ""
    has_strays: bool = False  # training had a few cells that are no numbers
    dtype: type = np.float64
    is_flag: bool = False  # training had only 0 and 1
    noun = "number"

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        values, strays = cells.read_numbers(column, source, style.decimal, self.unit)
        if self.unit == "%":  # `0.05` may be 5% or 0.05%
            is_bare = ~cells.to_text(column).str.contains("[%％]").to_numpy()
            strays = strays | (is_bare & (np.abs(values) > 0))
        elif self.is_flag and strays.any():
            values = np.where(strays, cells.spelt_booleans(cells.to_text(column)), values)
            strays = strays & np.isnan(values)
        return np.where(strays, np.nan, values).astype(self.dtype, copy=False), strays

    def cell(self, cell: Any) -> float:
        if _is_gap(cell):
            return np.nan
        if type(cell) not in (float, int) or self.unit == "%":
            raise ValueError
        return float(cell)


@dataclass(frozen=True)
class DateColumn:
    day_first: bool | None = None
    has_strays: bool = False
    year_first: bool = False
    noun = "date"
    dtype = "datetime64[us]"

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        if style.order is None:
            style = replace(style, day_first=self.day_first, year_first=self.year_first)
        moments, strays, _ = cells.read_dates(column, source, style)
        return np.where(dates.mean_never(moments), np.datetime64("NaT", "us"), moments), strays

    def cell(self, cell: Any) -> datetime | None:
        if _is_gap(cell):
            return None
        if not _ISO_DATE.fullmatch(text := str(cell)) or text >= "2900":
            raise ValueError
        return datetime.fromisoformat(text)


@dataclass(frozen=True)
class DurationColumn:
    """Seconds: of a duration, or from midnight to a clock time."""

    minutes_first: bool = False
    has_strays: bool = False
    noun = "time"
    dtype = np.float64

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        if column.dtype.kind == "m":
            return column.dt.total_seconds().to_numpy(), np.zeros(len(column), dtype=bool)
        codes, distinct = pd.factorize(cells.to_text(column).str.strip())
        seconds = durations.spelt_seconds(text := pd.Series(distinct), self.minutes_first)
        return seconds[codes], (np.isnan(seconds) & ~numbers.is_missing(text).to_numpy())[codes]

    def cell(self, cell: Any) -> float:
        raise ValueError


@dataclass(frozen=True)
class VectorColumn:
    """Lists of numbers that are all equally long, such as embeddings. Each place is a column."""

    size: int
    has_strays = False
    dtype = np.float64

    @property
    def noun(self) -> str:
        return f"list of {self.size} numbers"

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        text = cells.to_text(column).str.strip()
        fits = (text.str.fullmatch(_VECTOR) & (text.str.count(",") == self.size - 1)).to_numpy()
        items = text[fits].str.strip("[]").str.split(",").explode().astype(str)
        values = np.full((len(text), self.size), np.nan)
        values[fits] = cells.read_numbers(items, source, ".")[0].reshape(-1, self.size)
        return values, ~fits & ~numbers.is_missing(text).to_numpy()

    def cell(self, cell: Any) -> float:
        raise ValueError


@dataclass(frozen=True)
class TextColumn:
    """`Oslo`, `oslo ` and `OSLO.` all take the spelling that was commonest in training.

    `aliases` are what other programs make of its values: `1` for `True`, a gap for `NA`.
    """

    spellings: dict[str, str] = field(default_factory=dict)
    ignores_case: bool = False
    aliases: dict[str, str] | None = None
    is_closed: bool = False  # new rows should mostly hold the values that training had
    has_strays = False
    noun = "text"
    dtype = "str"

    @classmethod
    def learn(cls, column: pd.Series, source: object) -> Self:
        counts = cells.to_text(column).value_counts(sort=False)
        if len(counts) > _MOST_SPELLINGS:
            return cls()
        counts = counts.sort_index().sort_values(ascending=False, kind="stable")
        # In short codes such as `aB`, letter case is part of the meaning.
        ignores_case = bool(counts.index.str.strip().str.len().max() > 2)
        keys = {value: _key(value, ignores_case) for value in counts.index}
        flags = _boolean_spellings({key: value for value, key in reversed(keys.items())})
        spellings, merged = dict[str, str](), []
        for value, key in keys.items():
            usual = spellings.setdefault(key, flags.get(key.lower(), value))
            if _composed(usual) != _composed(value):
                merged.append(f"{value!r} as {usual!r}")
        if merged:
            caution(
                f"{source}, column {column.name!r}: read {listed(merged, 3)}. "
                f"To keep them apart: {option('text', [str(column.name)])}"
            )
        gaps = [usual for key, usual in spellings.items() if key.lower() in _GAP_WORDS]
        aliases = flags | ({"": gaps[0]} if len(gaps) == 1 and "" not in spellings else {})
        filled = counts[counts.index.str.strip() != ""]
        is_closed = bool((filled == 1).sum() < filled.sum() / 20)
        return cls(spellings, ignores_case, aliases or None, is_closed)

    def usual(self, value: str) -> str | None:
        """How training spelt this value, if it had it."""
        key = _key(value, self.ignores_case)
        return self.spellings.get(key) or (self.aliases or {}).get(key.lower())

    def respelt(self, column: pd.Series) -> pd.Series:
        text = cells.to_text(column)
        if not self.spellings:
            return text
        codes, values = pd.factorize(text)
        find = self._of_number if cells.is_number_typed(column) else self.usual
        usual = [find(value) or value for value in values.tolist()]
        return pd.Series(pd.array(usual, dtype="str").take(codes), text.index, name=text.name)

    def read(self, column: pd.Series, source: object, style: FileStyle) -> tuple[Any, Array]:
        text = cells.tidied(self.respelt(column))
        return text.where(text != "").array, np.zeros(len(text), dtype=bool)

    def cell(self, cell: Any) -> str | None:
        if not isinstance(text := "" if _is_gap(cell) else cell, str):
            raise ValueError
        return _composed((self.spellings and self.usual(text)) or text) or None

    def _of_number(self, value: str) -> str | None:
        """A program that took the codes for numbers has made `7` of `007`."""
        if (usual := self.usual(value)) or not value:
            return usual
        alike = {each for key, each in self.spellings.items() if _number(key) == float(value)}
        return alike.pop() if len(alike) == 1 else None


Kind: TypeAlias = NumberColumn | DateColumn | DurationColumn | VectorColumn | TextColumn


def _key(value: str, ignores_case: bool) -> str:
    key = re.sub(r"(?<=\w)\.$|^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", value).strip())
    is_usual_case = key in (key.upper(), key.title(), key.capitalize())
    return key.lower() if ignores_case and is_usual_case else key


def _boolean_spellings(values: dict[str, str]) -> dict[str, str]:
    """For a column of nothing but true and false, its own word for each of their spellings."""
    words = {
        key.lower(): value for key, value in values.items() if key.lower() not in numbers.MISSING
    }
    letters = {word for word in words if len(word) == 1 and word.isalpha()}
    is_sure = letters in ({"t", "f"}, {"y", "n"}) or not letters  # `F` and `N` may mean anything
    if not is_sure or not words.keys() <= numbers.BOOLEANS.keys():
        return {}
    own = {numbers.BOOLEANS[word]: value for word, value in words.items()}
    return {word: own[truth] for word, truth in numbers.BOOLEANS.items() if truth in own}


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
    if sample.str.fullmatch(_VECTOR).all():
        vector = VectorColumn(sample.iloc[0].count(",") + 1)
        if (present.str.count(",") == vector.size - 1).all() and present.str.fullmatch(
            _VECTOR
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
        return as_text(f"{where} may hold lists such as 1,2")
    values, strays = cells.read_numbers(present, source, style.decimal, unit)
    if _are_padded(values, present):
        return None
    if pair := twins(values, present):
        return as_text(f"{where} has both {pair[0]} and {pair[1]}, which may be two codes")
    is_measure = len(np.unique(values)) > _FEWEST_VALUES_OF_A_MEASURE
    # `€5` among `$5`, or the grade `2-` among `2`, is another value and no slip of the pen.
    is_meant = strays & present.str.fullmatch(r"\W*\d[\d.,]*\W*").to_numpy()
    if strays.any() and (not is_measure or strays.mean() > 1 - _NEARLY_ALL or is_meant.sum() > 2):
        return as_text(f"{cells.place_of_first(strays, present, source)} is not a number")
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


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _composed(value: str) -> str:
    return unicodedata.normalize("NFC", value).strip()
