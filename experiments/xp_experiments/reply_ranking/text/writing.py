"""One way of writing for training text, new text and the corpus, so that they look alike."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import pandas as pd

_WORD = re.compile(r"\$\w+\$|\w+")  # `$NUM$` and `$UNK$` are words
_TOKEN = re.compile(rf"{_WORD.pattern}|\S")
_NUMBER = re.compile(r"\b\d+\b")
_FINAL_MARKS = ".?!,;:- "
_PLAIN_MARKS = str.maketrans("«»“”„–—", '"""""--')


@dataclass(frozen=True)
class TextStyle:
    """The contest's lower case with spaced punctuation, less what the training text has lost."""

    has_final_marks: bool = True
    has_numbers: bool = True

    @classmethod
    def of(cls, replies: pd.Series) -> Self:
        ends_with_mark = replies.str.rstrip().str.endswith((".", "?", "!", "…"))
        masks_numbers = replies.str.contains("$num$", case=False, regex=False)
        return cls(bool(ends_with_mark.mean() > 0.5), not masks_numbers.any())

    def rewrite(self, texts: Iterable[str]) -> list[str]:
        return [self._rewrite(text) for text in texts]

    def _rewrite(self, text: str) -> str:
        text = unicodedata.normalize("NFKC", text).lower().translate(_PLAIN_MARKS)
        text = " ".join(_TOKEN.findall(text if self.has_numbers else _NUMBER.sub("$num$", text)))
        return text if self.has_final_marks else text.rstrip(_FINAL_MARKS)


def words_of(text: str) -> list[str]:
    """Without punctuation, and with the dots of `ё` dropped, as most writers drop them."""
    return _WORD.findall(text.replace("ё", "е"))


def tokens_of(text: str) -> list[str]:
    """Words and punctuation marks of text that a `TextStyle` has rewritten."""
    return text.replace("ё", "е").split()
