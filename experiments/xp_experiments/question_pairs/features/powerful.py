"""Tokens that go with a label when both questions have them, or when only one does."""

from copy import copy
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field

import xp
from xp_experiments.question_pairs.features.columns import Columns, as_frame, prefixed
from xp_experiments.question_pairs.tokens import LEVELS, Level, Tokens

SIDES = ("two_sided", "one_sided")


class PowerfulTokens(xp.CrossFitted):
    """Tokens that predict the label when both questions have them, or when only one does.

    A token is right about a pair that is the same and shares it, or differs and does not. Each
    of those two sides gives 1 - product(1 - rate) over the pair's powerful tokens.

    Parameters
    ----------
    min_pairs : int
        In how many pairs a powerful token must occur.
    min_rate : float
        How often it must be right.
    smoothing : float
        Rates start from so many pairs of the usual outcome.
    tags : int
        So many of the commonest powerful tokens also get a 0/1 column.
    """

    min_pairs: xp.Count = 5
    min_rate: xp.Share = 0.7
    smoothing: Annotated[float, Field(gt=0)] = 4.0
    tags: Annotated[int, Field(ge=0)] = 0
    rates_: dict[tuple[Level, str], pd.Series] = xp.learnt()  # of powerful tokens, commonest first
    tagged_: dict[tuple[Level, str], pd.Index] = xp.learnt()

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.rates_ = self._powerful(X, y)
        self.tagged_ = {key: rates.index[: self.tags] for key, rates in self.rates_.items()}
        return self

    def relearn(self, X: pd.DataFrame, y: xp.Array) -> Self:
        other = copy(self)
        other.rates_ = self._powerful(X, y)
        return other

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        columns: Columns = {}
        for level in LEVELS:
            tokens = Tokens.of(X, level)
            for side, present in zip(SIDES, tokens.sides(), strict=True):
                rates = tokens.lookup(self.rates_[level, side])
                found = {side: -np.expm1(present @ np.log1p(-rates))}
                for token in self.tagged_[level, side]:
                    found[f"{side}_{token}"] = present @ (rates * (tokens.vocabulary == token)) > 0
                columns |= prefixed(level, found)
        return as_frame(columns, X)

    def statistics(self, pairs: pd.DataFrame, y: Any, level: Level) -> pd.DataFrame:
        """Seven numbers for each token, which say how common it is and how often it is right."""
        tokens, same = Tokens.of(pairs, level), np.asarray(y, dtype=np.float64)
        two_sided, one_sided = tokens.sides()
        usual = (same.sum() + 1) / (len(same) + 2)  # never 0 or 1, so neither is a rate
        two, one = np.ones(len(same)) @ two_sided, np.ones(len(same)) @ one_sided
        two_right, one_right = same @ two_sided, (1 - same) @ one_sided
        columns = {
            "pairs": two + one,
            "share": (two + one) / len(same),
            "right": (two_right + one_right) / (two + one),
            "one_sided_share": one / (two + one),
            "one_sided_rate": (one_right + self.smoothing * (1 - usual)) / (one + self.smoothing),
            "two_sided_share": two / (two + one),
            "two_sided_rate": (two_right + self.smoothing * usual) / (two + self.smoothing),
        }
        return pd.DataFrame(columns, index=tokens.vocabulary)

    def _powerful(self, X: pd.DataFrame, y: Any) -> dict[tuple[Level, str], pd.Series]:
        found = {}
        for level in LEVELS:
            table = self.statistics(X, y, level)
            for side in SIDES:
                pairs = (table["pairs"] * table[f"{side}_share"]).round()
                rates = table[f"{side}_rate"]
                chosen = pairs[(pairs >= self.min_pairs) & (rates >= self.min_rate)]
                found[level, side] = rates[chosen.sort_values(ascending=False, kind="stable").index]
        return found
