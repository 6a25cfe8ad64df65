"""What each column of a table is good for, which tells feature sets the ones to take."""

import re
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_numeric_dtype

from xp.core import current, unknown
from xp.features.side_tables import SideTable
from xp.io.names import find_column, match_name

Role: TypeAlias = Literal[
    "number", "category", "date", "text", "image", "identifier", "constant", "group"
]

# Scripts without spaces, in which each character counts as a word: Thai, Lao, Tibetan, Burmese,
# Khmer, Japanese and Chinese.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff"

_ROWS_SAMPLED = 2_000
_FEWEST_ROWS_TO_JUDGE = 30
_NEARLY_ALL = 0.98
_WORDS_OF_A_TEXT = 3
_IDENTIFIER_NAME = re.compile(
    r"(?i:(.*[\s_.-])?(id|uid|key|idx|index|row|no|nr|number|order|ref|serial)|unnamed.*)"
    r"|.*[a-z]I[Dd]|[A-Z]ID"
)


@dataclass(frozen=True)
class DeclaredColumns:
    """The resources of a table: the columns that were given a role, and its other tables."""

    group: str | None = None
    time: str | None = None
    tables: dict[str, SideTable] = field(default_factory=dict)
    images: tuple[str, ...] = ()


def declared_columns() -> DeclaredColumns:
    return current().resources_of(DeclaredColumns) or DeclaredColumns()


def side_table(name: str, X: pd.DataFrame) -> pd.DataFrame:
    """Get the rows of another table that belong to each row, indexed by that row's id.

    Where the rows have a time, only those that are dated before it are given.

    Parameters
    ----------
    name : str
        The table's file name without its ending.
    X : DataFrame
        The rows that a feature set was handed.
    """
    tables = declared_columns().tables
    if (found := match_name(name, tables)) is None:
        raise unknown("table", name, tables)
    return tables[found].matching(X)


def column_roles(X: pd.DataFrame) -> dict[str, Role]:
    declared, scheme, roles = declared_columns(), current().scheme, dict[str, Role]()
    for name, column in X.items():
        if name in declared.images:
            roles[name] = "image"
            continue
        role = "group" if name == declared.group else _role(column)
        if name in scheme.unlearnt:  # the test rows hold other values
            role = "group" if role == "group" or name in scheme.groups else "identifier"
        times = scheme.clock.columns if scheme.clock else (declared.time,)
        is_time = role == "identifier" and name in times
        roles[name] = "number" if is_time else role
    return roles


def columns_for(X: pd.DataFrame, named: str | list[str] | None, *roles: Role) -> list[str]:
    """The columns that were named, or else all that have one of these roles."""
    if named is None:
        return [name for name, role in column_roles(X).items() if role in roles]
    names = [named] if isinstance(named, str) else named
    return [find_column(name, X.columns, "the table") for name in names]


def _role(column: pd.Series) -> Role:
    sample = column.iloc[:: max(1, len(column) // _ROWS_SAMPLED)]
    distinct = sample.nunique(dropna=False)
    if distinct < 2 and column.nunique(dropna=False) < 2:
        return "constant"
    if is_datetime64_any_dtype(column):
        return "date"
    may_identify = len(column) >= _FEWEST_ROWS_TO_JUDGE and distinct >= _NEARLY_ALL * len(sample)
    if is_numeric_dtype(column):
        return "identifier" if may_identify and _numbers_rows(column) else "number"
    values = sample.dropna().astype(str).drop_duplicates()
    if len(values) > max(_FEWEST_ROWS_TO_JUDGE, sample.count() / 5) and _are_sentences(values):
        return "text"
    is_identifier = may_identify and column.nunique() >= _NEARLY_ALL * len(column)
    return "identifier" if is_identifier else "category"


def _are_sentences(values: pd.Series) -> bool:
    """Or lists such as `["red", "sale"]`, whose items count as words."""
    if values.str.fullmatch(r"(?s)\[.*\]").all():
        return True
    spaced = values.str.replace(f"[{UNSPACED}]", "x ", regex=True)
    words = spaced.str.count(r"[\pL\pM]+(\s|$|\pP)")
    is_spaced = spaced.str.contains(r"\s").mean() > 0.5
    return bool(words.mean() >= _WORDS_OF_A_TEXT and is_spaced)


def _numbers_rows(column: pd.Series) -> bool:
    """Whole numbers that never repeat, and are named like a key or count the rows in order."""
    values = column.to_numpy(np.float64, na_value=np.nan)
    if not (values == np.floor(values)).all() or not column.is_unique:
        return False
    is_sorted_counter = (np.diff(values) == 1).mean() > _NEARLY_ALL
    return bool(_IDENTIFIER_NAME.fullmatch(str(column.name)) or is_sorted_counter)
