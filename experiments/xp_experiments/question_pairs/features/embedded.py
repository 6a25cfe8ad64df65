"""Questions as sequences of token vectors, for a network."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

import xp
from xp_experiments.question_pairs.resources import resources
from xp_experiments.question_pairs.tokens import Level, Tokens, both_sides

_TOKENS_TRAINED_ON = 2_000_000  # over all epochs, unless one epoch is longer
_MOST_EPOCHS = 20


@dataclass(frozen=True)
class EmbeddedPairs:
    """The steps of `first` and `second` are rows of `vectors` and of `ranks`."""

    first: xp.Sequences
    second: xp.Sequences
    vectors: xp.Array
    ranks: xp.Array  # 1 for the commonest token of the fitted pairs, and 0 for a rare one

    @classmethod
    def concatenate(cls, parts: Sequence["EmbeddedPairs"]) -> "EmbeddedPairs":
        offsets = np.cumsum([0] + [len(part.ranks) for part in parts[:-1]]).tolist()

        def joined(sides: list[xp.Sequences]) -> xp.Sequences:
            pairs = zip(sides, offsets, strict=True)
            return xp.Sequences.concatenate([replace(s, steps=s.steps + by) for s, by in pairs])

        return cls(
            joined([part.first for part in parts]),
            joined([part.second for part in parts]),
            np.concatenate([part.vectors for part in parts]),
            np.concatenate([part.ranks for part in parts]),
        )

    def __len__(self) -> int:
        return len(self.first)

    def __getitem__(self, index: xp.Array) -> "EmbeddedPairs":
        return replace(self, first=self.first[index], second=self.second[index])


class Embedded(xp.LabelFree):
    """Each question as a sequence of token vectors.

    Parameters
    ----------
    level : {'words', 'chars'}
        Whether tokens are words or characters.
    length : int
        How many of a question's first tokens are kept.
    file : path, optional
        A file of vectors. By default the folder's embedding file, or else fastText is trained on
        the questions.
    size : int
        The length of a vector that fastText trains.
    """

    level: Level = "words"
    length: xp.Count = 30
    file: Path | None = None
    size: xp.Count = 48
    vectors_: xp.WordVectors = xp.learnt()
    ranks_: pd.Series = xp.learnt()
    scale_: float = xp.learnt()
    uses_seed = False

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        tokens, context = Tokens.of(X, self.level), xp.current()
        counts = pd.Series(np.bincount(tokens.codes), tokens.vocabulary)
        self.ranks_ = counts[counts > 1].rank(method="first", ascending=False).astype(np.int64)
        if file := self.file or resources().embedding_files.get(self.level):
            encoding = resources().encoding
            self.vectors_ = xp.WordVectors.load(file, encoding).keeping(tokens.vocabulary)
            if missing := sum(token not in self.vectors_ for token in tokens.vocabulary):
                context.report.note(f"{file.name} lacks {missing:,} of {len(counts):,} tokens.")
        else:
            self.vectors_ = xp.WordVectors.train(
                (text.split() for text in both_sides(X, self.level).unique()),
                size=self.size,
                epochs=int(np.clip(_TOKENS_TRAINED_ON // counts.sum(), 1, _MOST_EPOCHS)),
                subwords=None,  # the character level does their work, and ids have none
            )
        self.scale_ = float(self.vectors_.words(tokens.vocabulary).std()) or 1.0
        return self

    def transform(self, X: pd.DataFrame) -> EmbeddedPairs:
        tokens = Tokens.of(X, self.level)
        lengths = np.minimum(tokens.lengths, self.length).astype(np.int64)
        questions = xp.Sequences(tokens.codes, tokens.starts[:-1].astype(np.int64), lengths)
        vectors = self.vectors_.words(tokens.vocabulary) / np.float32(self.scale_)
        ranks = tokens.lookup(self.ranks_, 0).astype(np.int64)
        return EmbeddedPairs(questions[tokens.first], questions[tokens.second], vectors, ranks)
