"""Tf-idf of n-grams, as scikit-learn defines it.

`TfidfVectorizer` makes a Python string for each n-gram, and takes 6.7 times as long on character
4-grams of the contest's text. Here an n-gram is a 64-bit hash, made and counted by NumPy.
"""

from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from scipy import sparse

import xp
from xp_experiments.reply_ranking.text.texts import indexed
from xp_experiments.reply_ranking.text.writing import tokens_of, words_of

_TEXTS_PER_STEP = 50_000
_KEPT_LETTERS = {"stem": slice(4), "ending": slice(-2, None)}


class Ngrams(xp.Component):
    """Unit vectors over the `terms` commonest n-grams that occur at least `min_count` times."""

    unit: Literal["character", "word", "token", "stem", "ending"] = "character"
    longest: int = 3
    terms: int | None = 2000
    min_count: int = 1
    idf: bool = True
    known_: pd.Index = xp.learnt()
    weights_: xp.Array = xp.learnt()

    def fit(self, texts: list[str]) -> Self:
        totals, documents = [], []
        for step in xp.batched(texts, _TEXTS_PER_STEP):
            owners, hashes = self._occurrences(step)
            codes, distinct = pd.factorize(hashes)
            counts = _matrix(owners, codes, (len(step), len(distinct)))
            totals.append(pd.Series(np.bincount(codes), index=distinct))
            documents.append(pd.Series(np.bincount(counts.indices), index=distinct))
        total, in_documents = (pd.concat(x).groupby(level=0).sum() for x in (totals, documents))
        common = total[total >= self.min_count].sort_values(ascending=False, kind="stable")
        self.known_ = common.index[: self.terms]
        idf = xp.bags.idf(len(texts), in_documents[self.known_].to_numpy())
        self.weights_ = (idf if self.idf else np.ones(len(idf))).astype(np.float32)
        return self

    def transform(self, texts: list[str]) -> Any:
        parts = []
        for step in xp.batched(texts, _TEXTS_PER_STEP):
            owners, hashes = self._occurrences(step)
            codes = self.known_.get_indexer(hashes)
            shape = len(step), len(self.known_)
            parts.append(_matrix(owners[codes >= 0], codes[codes >= 0], shape))
        vectors = sparse.vstack(parts, format="csr")
        vectors.data *= self.weights_[vectors.indices]
        return xp.bags.unit(vectors)

    def _occurrences(self, texts: list[str]) -> tuple[xp.Array, xp.Array]:
        """The text and the hash of every n-gram."""
        symbols = self._symbols(texts)
        owner = np.repeat(np.arange(len(texts), dtype=np.int32), symbols.lengths)
        ngrams = list(xp.bags.ngram_hashes(symbols.steps, symbols.lengths, self.longest))
        owners = np.concatenate([owner[is_whole] for _, is_whole in ngrams])
        return owners, np.concatenate([hashes[is_whole] for hashes, is_whole in ngrams])

    def _symbols(self, texts: list[str]) -> xp.Sequences:
        if self.unit == "character":
            points = np.frombuffer("".join(texts).encode("utf-32-le", "replace"), dtype="<u4")
            return xp.Sequences.packed(points.astype(np.uint64) + 1, [len(text) for text in texts])
        if self.unit == "word":
            sentences, tokens = indexed([words_of(text) for text in texts])
        else:  # the edges count, because how a line opens and ends says much about its kind
            sentences, tokens = indexed([["<s>", *tokens_of(text), "</s>"] for text in texts])
        tokens = [token[_KEPT_LETTERS.get(self.unit, slice(None))] for token in tokens]
        hashes = pd.util.hash_array(np.array(tokens, dtype=object), categorize=False)
        return xp.Sequences.packed(hashes[sentences.steps], sentences.lengths)


def _matrix(rows: xp.Array, columns: xp.Array, shape: tuple[int, int]) -> Any:
    ones = np.ones(len(rows), dtype=np.float32)
    return sparse.csr_array((ones, (rows, columns.astype(np.int32))), shape=shape)
