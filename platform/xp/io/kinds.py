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

from xp.core import Array, listed
from xp.io import cells, dates, durations, numbers
from xp.io.cautions import caution, option
from xp.io.cells import FileStyle

_MOST_SPELLINGS = 2_000
_GAP_WORDS = {"na", "n/a", "nan", "<na>", "null", "none", "#n/a"}  # pandas reads these as gaps
_ISO_DATE = re.compile(r"[12]\d{3}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d)?)?")
VECTOR = r"\[ *(?:(?:[-+\d.eE]+|NaN|null) *,? *)+\]"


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
        fits = (text.str.fullmatch(VECTOR) & (text.str.count(",") == self.size - 1)).to_numpy()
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


def _number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def _composed(value: str) -> str:
    return unicodedata.normalize("NFC", value).strip()
