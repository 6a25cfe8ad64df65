"""What the names and values of columns say about rows: which are twins, and what numbers them."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
from pandas.api.types import is_bool_dtype, is_numeric_dtype

from xp.core import Array

NEARLY_ALL = 0.9

_TIME_WORD = re.compile(
    r"(time|date)(stamp|time)?s?|(?!candidate|lifetime|holiday)\w+(time|date|day)|time\w+|date\w+"
    r"|(second|minute|hour|day|week|month|quarter|year|period|season|step|epoch|era|tick)s?"
    r"|ts?|dt|yr|hr|wk|mnth|instant"
)
_KEY_WORD = re.compile(
    r"u?id|key|idx|index|no|nr|num|number|code|ref|serial|customer|client|user|account|member"
    r"|subject|patient|person|participant|student|speaker|driver|player|household|firm|company"
    r"|store|shop|site|station|school|hospital|device|machine|sensor|unit|item|product|session"
    r"|ticket|order|group|entity"
)
_ROWS_SCREENED = 200


def words_of(name: object) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(name)).lower())


def is_named_like_time(name: object) -> bool:
    return any(map(_TIME_WORD.fullmatch, words_of(name)))


def is_named_like_key(name: object) -> bool:
    """By the last word, so that `customer_age` is not."""
    readings = (each for word in words_of(name)[-1:] for each in (word, word.removesuffix("id")))
    return any(map(_KEY_WORD.fullmatch, readings)) or "#" in str(name)


def plain(frame: pd.DataFrame) -> pd.DataFrame:
    """Numbered from 0, with text in place of objects such as lists."""
    objects = [name for name, kind in frame.dtypes.items() if kind == np.dtype(object)]
    numbered = frame.reset_index(drop=True)
    return numbered.astype(dict.fromkeys(objects, str)) if objects else numbered


def is_number(column: pd.Series) -> bool:
    return bool(is_numeric_dtype(column) and not is_bool_dtype(column))


def is_whole(column: pd.Series) -> bool:
    def all_whole(part: pd.Series) -> bool:
        values = part.to_numpy(np.float64, na_value=np.nan)
        return not (values > np.floor(values)).any()

    return is_number(column) and all_whole(column.iloc[:_ROWS_SCREENED]) and all_whole(column)


def share_outside(ours: pd.Series, theirs: pd.Series) -> float:
    """Of the test values, beyond the range of the training values."""
    known = theirs.dropna()
    return float(((known < ours.min()) | (known > ours.max())).mean()) if len(known) else 0.0


def never_repeats(column: pd.Series) -> bool:
    """Whether a column of whole numbers or of text has another value in nearly every row."""
    if not (column.dtype == "str" or is_whole(column)):
        return False
    parts = column.iloc[:_ROWS_SCREENED], column
    return all(part.nunique() >= 0.98 * len(part) for part in parts)


def describing(rows: pd.DataFrame, unlearnt: Collection[str] = ()) -> list[str]:
    """The columns in which twins are alike: all but those that tell every row from the others."""

    def is_key(name: str) -> bool:
        column = rows[name]
        is_text = column.dtype == "str" and column.iloc[:_ROWS_SCREENED].str.contains(" ").any()
        return name in unlearnt or (not is_text and never_repeats(column))

    return [name for name in rows if not is_key(name)] or list(rows)


def twin_codes(frames: Sequence[pd.DataFrame], names: Sequence[str]) -> list[Array]:
    """A number for each row of each frame. Rows share it if they are equal in these columns."""
    sizes = [len(frame) for frame in frames]
    codes = np.arange(sum(sizes))
    alike = codes.copy() if names else codes[:0]
    kinds = np.zeros(len(alike), dtype=np.int64)
    for name in names:  # each column leaves fewer rows that may have a twin
        if not len(alike):
            break
        column = pd.concat([frame[name] for frame in frames], ignore_index=True).iloc[alike]
        values = pd.factorize(column, use_na_sentinel=False)[0]
        kinds = pd.factorize(kinds * (values.max() + 1) + values)[0]
        is_repeated = np.bincount(kinds)[kinds] > 1
        alike, kinds = alike[is_repeated], kinds[is_repeated]
    codes[alike] = len(codes) + kinds
    return np.split(codes, np.cumsum(sizes)[:-1])
