"""The base of feature sets that give a few named numbers for each reply."""

from dataclasses import KW_ONLY

import numpy as np
import pandas as pd

import xp
from xp_experiments.reply_ranking.texts import Texts


class Comparisons(xp.LabelFree):
    """With `relative`, each number comes again less its mean over the context's replies.

    Only the order inside a context is scored, and this says where a reply stands in it.
    """

    _: KW_ONLY
    relative: bool = False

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
