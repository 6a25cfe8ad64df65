"""From raw text in any language to words and characters separated by spaces, and back."""

import unicodedata
from collections.abc import Container

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Scripts that are written with no space between words.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}"
_MOST_PIECES_IN_A_WORD = 8


def to_words(texts: pd.Series) -> pd.Series:
    """A punctuation mark is a word, and so is each character of a script without spaces."""
    return single_spaced(_replace(texts, rf"([{_UNSPACED}]\pM*|[\pP\pS])", r" \1 "))


def to_chars(texts: pd.Series) -> pd.Series:
    return single_spaced(_replace(texts, r"(\S)", r"\1 "))


def to_text(words: pd.Series) -> pd.Series:
    """Words as a person would have typed them."""
    return _replace(_replace(words, rf"([{_UNSPACED}]) ", r"\1"), rf" ([{_UNSPACED}\pP])", r"\1")


def single_spaced(texts: pd.Series) -> pd.Series:
    """Without runs of white space, or invisible marks that would make two tokens of one."""
    untidy = r"[\pZ\pC]{2,}|[^\PZ ]|[\p{Cc}\x{200B}\x{FEFF}]"
    return _replace(texts, untidy, " ").str.strip()


def is_anonymous(chars: pd.Series) -> bool:
    """Whether the characters are ids such as `L1128`, as they were in the contest."""
    return bool(chars.str.match(r"[A-Za-z]+\d+( |$)").mean() > 0.5)


def joined_into(known: Container[str], pieces: list[str]) -> str:
    """Join neighbouring pieces into known words, always taking the longest that fits."""
    words, start = [], 0
    while start < len(pieces):
        ends = range(start + _MOST_PIECES_IN_A_WORD, start + 1, -1)
        end = next((end for end in ends if "".join(pieces[start:end]) in known), start + 1)
        words.append("".join(pieces[start:end]))
        start = end
    return " ".join(words)


def folded(texts: pd.Series) -> pd.Series:
    """One spelling for letters that differ only in case, width or composition."""
    return texts.map(lambda text: unicodedata.normalize("NFKC", text).casefold()).astype(str)


def _replace(texts: pd.Series, pattern: str, replacement: str) -> pd.Series:
    """By Arrow's regular expressions, which unlike Python's know Unicode's scripts."""
    replaced = pc.replace_substring_regex(pa.array(texts, pa.large_string()), pattern, replacement)
    return replaced.to_pandas().set_axis(texts.index)
