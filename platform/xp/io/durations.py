"""Clock times and durations, as seconds: `9:35 PM`, `1:02:03`, `2 days 01:00:00`, `1h 5m`."""

import numpy as np
import pandas as pd

from xp.core import Array

_CLOCK = r"(-?)(\d{1,4}):([0-5]\d)(?::([0-5]\d))?(\.\d+)?(?: ?([AaPp])\.?[Mm]\.?)?"
_SPAN = (
    r"-?\d+ days?,? \+?\d\d?:\d\d:\d\d(?:\.\d+)?|P(?:\d+D)?T(?:\d+H)?(?:\d+M)?(?:[\d.]+S)?"
    r"|(?:\d+(?:\.\d+)? ?(?:days?|d|hours?|hr|h|minutes?|min|m|seconds?|sec|s) ?)+"
)


def look_like_durations(text: pd.Series) -> Array:
    return np.asarray(text.str.fullmatch(f"(?:{_CLOCK}|{_SPAN})"), dtype=bool)


def shows_minutes_first(text: pd.Series) -> bool:
    """Whether `5:30` counts minutes: beside `1:02:03` stands `59:30`, or it has a fraction."""
    parts = text.str.extract(f"^{_CLOCK}$").dropna(subset=[1])
    short = parts[parts[3].isna()]
    is_mixed = len(short) < len(parts)
    return bool(short[4].notna().any() or (is_mixed and (short[1].astype(int) > 24).any()))


def spelt_seconds(text: pd.Series, minutes_first: bool) -> Array:
    """NaN for a cell that is neither."""
    parts = text.str.extract(f"^{_CLOCK}$")
    first, second, third, fraction = (parts[place].astype(float) for place in (1, 2, 3, 4))
    half = parts[5].str.lower()
    first = first.where(half.isna(), (first % 12 + 12 * (half == "p")).where(first <= 12))
    scale = np.where(third.isna() & minutes_first, 1, 60)
    seconds = (first * 60 + second) * scale + third.fillna(0) + fraction.fillna(0)
    spans = text.where(text.str.fullmatch(f"(?:{_SPAN})")).str.replace(
        r"(\d ?)d\b", r"\1D", regex=True
    )
    spelt = pd.to_timedelta(spans, errors="coerce").dt.total_seconds()
    return np.array(seconds.where(parts[0] != "-", -seconds).fillna(spelt), dtype=np.float64)
