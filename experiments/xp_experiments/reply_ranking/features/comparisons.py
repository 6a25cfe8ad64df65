"""The base of feature sets that give a few named numbers for each reply."""

from dataclasses import KW_ONLY

import numpy as np
import pandas as pd

import xp
from xp_experiments.reply_ranking.text.texts import Texts


class Comparisons(xp.LabelFree):
    """The base of feature sets that give a few named numbers for each reply.

    Parameters
    ----------
    relative : bool
        Add each number less its mean over the context's replies, since only their order is scored.
    """

    _: KW_ONLY
    relative: bool = False
    uses_seed = False

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        raise NotImplementedError

    def transform(self, X: pd.DataFrame) -> pd.DataFrame | None:
        texts = Texts(X)
        if not (measured := self.measure(texts)):
            return None
        numbers = pd.DataFrame(measured, index=X.index, dtype=np.float64)
        if self.relative:
            means = numbers.groupby(texts.contexts).transform("mean")
            # Rounding keeps the order of the rows, which moves the last bit, out of the result.
            numbers = numbers.join((numbers - means).round(9).add_suffix(", relative"))
        return numbers.astype(np.float32)
