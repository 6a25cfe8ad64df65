"""Feature sets made of word vectors."""

from dataclasses import dataclass
from typing import Any, Literal, Self

import numpy as np
import pandas as pd

import xp
from xp_experiments.reply_ranking.features.comparisons import Comparisons
from xp_experiments.reply_ranking.text.language import language
from xp_experiments.reply_ranking.text.texts import COLUMNS, LINES, Part, Texts

Files = Literal["all", "first", "others"]


class _Lexicon:
    """The vectors of some of the task's files side by side. A lone file is also the others."""

    def __init__(self, texts: Texts, files: Files = "all") -> None:
        found = language().word_vectors(texts)
        self.sets = {"all": found, "first": found[:1], "others": found[1:] or found}[files]

    def __call__(self, words: list[str], *, as_units: bool) -> xp.Array:
        parts = [vectors.words(words) for vectors in self.sets]
        return np.hstack([xp.bags.unit(part) for part in parts] if as_units else parts)


class TextVectors(xp.LabelFree):
    """A vector for each of some texts, from its words' vectors.

    Parameters
    ----------
    of : tuple of str
        The texts or overlaps.
    pooling : {'sum', 'sentence'}
        `sum` adds the words' vectors, and `sentence` is fastText's mean of unit ones.
    files : {'all', 'first', 'others'}
        Which of the task's files of vectors are used.
    """

    of: tuple[Part, ...] = ("reply",)
    pooling: Literal["sum", "sentence"] = "sentence"
    files: Files = "all"
    lexicon_: _Lexicon = xp.learnt()
    uses_seed = False
    lane = "word vectors"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.lexicon_ = _Lexicon(Texts(X), self.files)
        return self

    def transform(self, X: pd.DataFrame) -> xp.Array:
        texts, is_mean = Texts(X), self.pooling == "sentence"
        words = self.lexicon_(texts.words, as_units=is_mean)
        bags = [texts.bag(part) for part in self.of]
        return np.hstack([_mean(bag, words) if is_mean else bag @ words for bag in bags])


class VectorSimilarities(Comparisons):
    """Dot products and cosines of the reply's sentence vector with each line's and their sum."""

    lexicon_: _Lexicon = xp.learnt()
    lane = "word vectors"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        self.lexicon_ = _Lexicon(Texts(X))
        return self

    def measure(self, texts: Texts) -> dict[str, xp.Array]:
        vectors = _mean(texts.bags, self.lexicon_(texts.words, as_units=True))
        lines: dict[str, Any] = {line: vectors[texts.codes[line]] for line in LINES}
        reply, lines["context"] = vectors[texts.codes["reply"]], sum(lines.values())
        return {
            **{f"dot product with {n}": np.vecdot(reply, line) for n, line in lines.items()},
            **{f"cosine with {n}": xp.bags.cosines(reply, line) for n, line in lines.items()},
        }


@dataclass(frozen=True)
class Lookup:
    """A block of positions in a table of vectors, which are fetched one batch at a time."""

    table: xp.Array
    positions: xp.Array

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.positions.shape, self.table.shape[1])

    def __getitem__(self, rows: xp.Array) -> "Lookup":
        return Lookup(self.table, self.positions[rows])

    def vectors(self) -> xp.Array:
        return np.asarray(self.table[self.positions])


class RarestWords(xp.LabelFree):
    """The vectors of each text's highest-idf words in sentence order, as (rows, 4, count, size).

    Parameters
    ----------
    count : int
        How many words of a text.
    """

    count: int = 5
    lexicon_: _Lexicon = xp.learnt()
    idf_: xp.bags.Idf = xp.learnt()
    uses_seed = False
    lane = "word vectors"

    def fit(self, X: pd.DataFrame, y: Any = None) -> Self:
        texts = Texts(X)
        self.lexicon_, self.idf_ = _Lexicon(texts), xp.bags.Idf(texts.bags, texts.words)
        return self

    def transform(self, X: pd.DataFrame) -> Lookup:
        texts = Texts(X)
        words, lengths = texts.sentences.steps, texts.sentences.lengths
        owners = np.repeat(np.arange(len(lengths)), lengths)
        rarest_first = np.lexsort((-self.idf_(texts.words)[words], owners))
        ranks = np.arange(len(words)) - texts.sentences.starts[owners]
        kept = words[np.sort(rarest_first[ranks < self.count])] + 1  # 0 is the padding
        padded = xp.Sequences.packed(kept, np.minimum(lengths, self.count)).padded()
        padded = np.pad(padded, [(0, 0), (0, self.count - padded.shape[1])])
        table = np.pad(self.lexicon_(texts.words, as_units=True), [(1, 0), (0, 0)])
        return Lookup(table, np.stack([padded[texts.codes[name]] for name in COLUMNS], axis=1))


def _mean(bags: Any, words: xp.Array) -> xp.Array:
    return xp.bags.ratio(bags @ words, xp.bags.row_sums(bags)[:, None])
