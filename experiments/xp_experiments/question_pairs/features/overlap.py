"""How much of their text two questions share."""

from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

import xp
from xp_experiments.question_pairs.features.columns import Columns, as_frame, prefixed, unordered
from xp_experiments.question_pairs.tokens import LEVELS, Level, Tokens

_SPARE_CHARACTERS = 2**20
_NGRAMS: dict[Level, tuple[int, ...]] = {"words": (2,), "chars": (2, 3)}


class TextOverlap(xp.LabelFree):
    """Lengths, shared tokens, tf-idf overlap and edit distance, of words and of characters.

    Parameters
    ----------
    extended : bool
        Add what is not shared, common runs and n-grams to the contest's columns.
    """

    extended: bool = True
    idf_: dict[Level, xp.bags.Idf] = xp.learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.idf_ = {level: Tokens.of(X, level).idf() for level in LEVELS}
        return self

    def transform(self, X: pd.DataFrame) -> pd.DataFrame:
        columns: Columns = {}
        for level in LEVELS:
            tokens = Tokens.of(X, level)
            columns |= prefixed(level, self._as_bags(tokens, self.idf_[level](tokens.vocabulary)))
            columns |= prefixed(level, self._in_order(tokens))
            for size in _NGRAMS[level] if self.extended else ():
                columns |= prefixed(level, {f"jaccard_{size}": _jaccard(tokens.ngrams(size))})
        return as_frame(columns, X)

    def _as_bags(self, tokens: Tokens, idf: xp.Array) -> Columns:
        a, b = tokens.counts[tokens.first], tokens.counts[tokens.second]
        lengths = tokens.lengths[tokens.first], tokens.lengths[tokens.second]
        longer, products = np.maximum(*lengths), a * b
        is_shared, shared = products.sign(), np.diff(products.indptr)
        columns = {
            "length_difference": abs(lengths[0] - lengths[1]) / longer,
            "shared": shared,
            "shared_share": shared / longer,
            "tfidf_shared": ((a + b) * is_shared) @ idf / (a @ idf + b @ idf),
        }
        if not self.extended:
            return columns
        norms = np.sqrt(tokens.counts.power(2) @ idf**2)
        alone = [(side - side * is_shared).sign() for side in (a, b)]
        return {
            **columns,
            "tfidf_cosine": products @ idf**2 / (norms[tokens.first] * norms[tokens.second]),
            **unordered("length", *lengths),
            **unordered("unshared", *(np.diff(side.indptr) for side in alone)),
            **unordered("unshared_idf", *(side @ idf for side in alone)),
            **unordered("unshared_rarest", *(xp.bags.row_maxima(side * idf) for side in alone)),
        }

    def _in_order(self, tokens: Tokens) -> Columns:
        rapidfuzz = xp.import_extra("rapidfuzz", "text")
        text: Any = tokens.codes
        if len(tokens.vocabulary) <= _SPARE_CHARACTERS:  # rapidfuzz is quickest on strings
            text = (text + 2**16).astype("<u4").tobytes().decode("utf-32-le")
        spans = pairwise(tokens.starts.tolist())
        questions = np.fromiter((text[start:end] for start, end in spans), dtype=object)
        sides = questions[tokens.first].tolist(), questions[tokens.second].tolist()
        measures = {"edit_distance": rapidfuzz.distance.OSA.distance}
        if self.extended:
            measures["subsequence"] = rapidfuzz.distance.LCSseq.similarity
            measures["prefix"] = rapidfuzz.distance.Prefix.similarity
            measures["suffix"] = rapidfuzz.distance.Postfix.similarity
        longer = np.maximum(tokens.lengths[tokens.first], tokens.lengths[tokens.second])
        threads = xp.current().threads
        return {
            name: rapidfuzz.process.cpdist(*sides, scorer=measure, workers=threads) / longer
            for name, measure in measures.items()
        }


def _jaccard(tokens: Tokens) -> xp.Array:
    a, b = tokens.counts[tokens.first], tokens.counts[tokens.second]
    either = np.diff((a + b).indptr)
    return np.asarray((np.diff(a.indptr) + np.diff(b.indptr) - either) / either)
