"""The tokens of some pairs as arrays, with each distinct question split once."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

import xp

Level: TypeAlias = Literal["words", "chars"]
LEVELS: tuple[Level, ...] = ("words", "chars")


@dataclass(frozen=True)
class Tokens:
    """Question `i` is `vocabulary[codes[starts[i] : starts[i + 1]]]`.

    The vocabulary is that of these pairs alone, so no token is ever unknown. What a feature set
    has learnt about tokens is brought to it by `lookup`.
    """

    vocabulary: pd.Index
    codes: xp.Array
    starts: xp.Array
    first: xp.Array  # the two questions of each pair
    second: xp.Array

    @classmethod
    def of(cls, pairs: pd.DataFrame, level: Level) -> Self:
        numbers, keys = pd.factorize(both_sides(pairs, "q" if "q1" in pairs else level))
        seen_at = np.empty(len(keys), np.int64)
        seen_at[numbers] = np.arange(len(numbers))
        texts = both_sides(pairs, level).array.take(seen_at)
        flat = pa.chunked_array(pa.array(texts, pa.large_string())).combine_chunks()
        lists = pc.utf8_split_whitespace(pc.utf8_trim_whitespace(flat))
        coded = lists.values.dictionary_encode()
        vocabulary = pd.Index(coded.dictionary.to_pandas())
        starts = lists.offsets.to_numpy().astype(np.int32)
        return cls(vocabulary, coded.indices.to_numpy(), starts, *np.split(numbers, 2))

    @property
    def lengths(self) -> xp.Array:
        return np.diff(self.starts)

    def ngrams(self, size: int) -> Self:
        """The run of `size` tokens from each position, cut short at the end of its question."""
        if size == 1:
            return self
        tokens = pd.util.hash_array(self.vocabulary.to_numpy(object))[self.codes]
        *_, (hashes, _) = xp.bags.ngram_hashes(tokens, self.lengths, size)
        codes, distinct = pd.factorize(hashes)
        return replace(self, vocabulary=pd.Index(distinct), codes=codes.astype(np.int32))

    @cached_property
    def counts(self) -> Any:
        """(questions, vocabulary): how often each question has each token."""
        return xp.bags.counted(self.codes, self.lengths, len(self.vocabulary))

    def idf(self) -> xp.bags.Idf:
        """A new token counts as found in one question, as it would have if it had been seen."""
        return xp.bags.Idf(self.counts, self.vocabulary, new=1)

    def sides(self) -> tuple[Any, Any]:
        """(pairs, vocabulary) twice: 1 for a token that both questions have, and that one has."""
        present = self.counts.sign()
        how_many = present[self.first] + present[self.second]
        return (how_many == 2).astype(np.float32), (how_many == 1).astype(np.float32)

    def lookup(self, learnt: pd.Series, default: float = 0.0) -> xp.Array:
        """A value for each token of the vocabulary."""
        found = learnt.index.get_indexer(self.vocabulary)
        return np.asarray(np.append(learnt.to_numpy(), default)[found])


def both_sides(pairs: pd.DataFrame, stem: str) -> pd.Series:
    """The column `stem1`, then the column `stem2`."""
    return pd.concat([pairs[f"{stem}1"], pairs[f"{stem}2"]], ignore_index=True)
