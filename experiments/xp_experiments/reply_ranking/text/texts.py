"""The texts of some rows as matrices, so that each distinct text and word is analysed once."""

from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np
import pandas as pd

import xp
from xp_experiments.reply_ranking.text.writing import words_of

Column = Literal["reply", "context_0", "context_1", "context_2"]
Part = Literal[Column, "context", "overlap", "overlap_0", "overlap_1", "overlap_2"]

LINES: tuple[Column, ...] = ("context_0", "context_1", "context_2")
COLUMNS: tuple[Column, ...] = ("reply", *LINES)
OVERLAPS: tuple[Part, ...] = ("overlap_0", "overlap_1", "overlap_2")
_OVERLAPPED: dict[Part, Part] = {"overlap": "context", **dict(zip(OVERLAPS, LINES, strict=True))}


class Texts:
    """`distinct[codes[column]]` are a column's texts.

    `context` is the three lines together, and an overlap is the words that the reply shares
    with the context or with one line.
    """

    def __init__(self, rows: pd.DataFrame) -> None:
        self.rows = rows
        codes, distinct = pd.factorize(pd.concat([rows[name] for name in COLUMNS]))
        self.distinct: list[str] = distinct.tolist()
        self.codes = dict(zip(COLUMNS, codes.reshape(len(COLUMNS), -1), strict=True))

    @cached_property
    def contexts(self) -> xp.Array:
        """The number of each row's context."""
        return np.asarray(pd.factorize(self.rows["context_id"])[0])

    @cached_property
    def _indexed(self) -> tuple[xp.Sequences, list[str]]:
        return indexed([words_of(text) for text in self.distinct])

    @property
    def words(self) -> list[str]:
        return self._indexed[1]

    @property
    def sentences(self) -> xp.Sequences:
        """Each distinct text as positions in `words`."""
        return self._indexed[0]

    @cached_property
    def bags(self) -> Any:
        """(distinct texts, words) counts."""
        return xp.bags.counted(self.sentences.steps, self.sentences.lengths, len(self.words))

    def bag(self, part: Part, bags: Any = None) -> Any:
        """(rows, words) counts, or the same from other `bags` of the texts, such as of lemmas."""
        bags = self.bags if bags is None else bags
        if part == "context":
            return sum(bags[self.codes[line]] for line in LINES)
        if part in _OVERLAPPED:
            return self.bag("reply", bags).multiply(self.bag(_OVERLAPPED[part], bags)).sign()
        return bags[self.codes[part]]

    def against_lines(self, vectors: Any) -> list[xp.Array]:
        """The dot product of the reply with each line, given a vector for each distinct text."""
        reply = vectors[self.codes["reply"]]
        return [xp.bags.row_sums(reply * vectors[self.codes[line]]) for line in LINES]


def indexed(sentences: list[list[str]]) -> tuple[xp.Sequences, list[str]]:
    """Sentences as positions in their list of distinct tokens, and that list.

    It is sorted, so that a text's sums run in one order whichever texts come with it.
    """
    codes, tokens = pd.factorize(np.fromiter(chain(*sentences), dtype=object), sort=True)
    return xp.Sequences.packed(codes, [len(sentence) for sentence in sentences]), tokens.tolist()
