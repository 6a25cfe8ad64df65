"""Which added training rows would tell a fold about the rows that it scores."""

from contextlib import suppress

import numpy as np
import pandas as pd

from xp.core import Array
from xp.core.scheme import Scheme
from xp.features import traits


def give_away(
    extra: pd.DataFrame, held_out: pd.DataFrame, training: pd.DataFrame, scheme: Scheme
) -> Array:
    """A mask of the extra rows that are copies of held-out rows, or of their groups or time."""
    if not len(extra) or not len(held_out):
        return np.zeros(len(extra), dtype=bool)
    filled = [name for name in held_out if name in extra and extra[name].notna().any()]
    extra = traits.plain(_typed_like(extra[filled], held_out))
    held_out, training = (traits.plain(rows[filled]) for rows in (held_out, training))
    names = traits.describing(pd.concat([training, held_out]), scheme.unlearnt)
    ours, theirs = traits.twin_codes([held_out, extra], names)
    is_leak = np.isin(theirs, ours)
    for name in set(scheme.groups) & set(filled):
        apart = held_out[name][~held_out[name].isin(training[name])]
        is_leak |= extra[name].isin(apart.dropna()).to_numpy()
    if (clock := scheme.clock) and set(clock.columns) <= set(filled):
        is_leak |= clock.of(extra) > np.nanmax(clock.of(training))
    return is_leak


def _typed_like(extra: pd.DataFrame, rows: pd.DataFrame) -> pd.DataFrame:
    """Another file may hold the same cells in other types, such as doubles for single floats."""
    typed = extra.copy(deep=False)
    for name in extra:
        if extra[name].dtype != (kind := rows[name].dtype) and kind.kind not in "iub":
            with suppress(TypeError, ValueError):
                typed[name] = extra[name].astype(kind)
    return typed
