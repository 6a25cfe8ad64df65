"""From the cells of a file to rows, in which a question is its `words`, its `chars` and a key `q`.

The key is a hash of the tokens. Ids would not do: another folder may give the same id to another
question, and raw text has none.
"""

from pathlib import Path

import pandas as pd

import xp
from xp_experiments.question_pairs import wording
from xp_experiments.question_pairs.tokens import LEVELS

_LONGEST = 100_000  # characters in a cell; edit distance takes quadratic time


def read_questions(path: Path, encoding: str) -> pd.DataFrame:
    """The contest's `question.csv` by qid, with the line that each came from."""
    table = xp.read_table(path, encoding=encoding)
    qids = xp.to_ids(table[xp.find_column("qid", list(table), path)], path)
    levels = [table[xp.find_column(level, list(table), path)] for level in LEVELS]
    for cells in levels:
        refuse_long(cells, path)
    return tokenised(*levels).assign(line=table.index).set_axis(qids)


def tokenised(words: pd.Series, chars: pd.Series) -> pd.DataFrame:
    tokens = pd.DataFrame(
        {"words": wording.single_spaced(words), "chars": wording.single_spaced(chars)}
    )
    return tokens.assign(q=pd.util.hash_pandas_object(tokens, index=False, categorize=False))


def by_id(qids: pd.Series, questions: pd.DataFrame, source: object) -> pd.DataFrame:
    found = questions.index.get_indexer(qids.str.strip())
    xp.refuse_first(pd.Series(found < 0), qids, source, "is not a qid of question.csv")
    chosen = questions.iloc[found]
    for level in LEVELS:
        if (is_empty := chosen[level] == "").any():
            line = chosen["line"][is_empty].iloc[0]
            problem = f"is an empty question: line {line} of question.csv has no {level}"
            xp.refuse_first(is_empty, qids, source, problem)
    return chosen.drop(columns="line")


def by_tokens(words: pd.Series, chars: pd.Series, source: object) -> pd.DataFrame:
    questions = tokenised(words, chars)
    _refuse_empty(questions["words"], words, source)
    _refuse_empty(questions["chars"], chars, source)
    return questions


def by_text(texts: pd.Series, source: object) -> pd.DataFrame:
    """The text stays beside its tokens, as an encoder reads letter case too."""
    codes, distinct = pd.factorize(texts)
    each = wording.folded(pd.Series(distinct))
    questions = tokenised(wording.to_words(each), wording.to_chars(each)).iloc[codes]
    _refuse_empty(questions["words"], texts, source)
    return questions.assign(question=wording.single_spaced(texts).array)


class Tokenizer:
    """Cuts raw text into the tokens of a `question.csv`, for a model that was trained on one."""

    def __init__(self, questions: pd.DataFrame) -> None:
        self.words_by_chars = dict(zip(questions["chars"], questions["words"], strict=True))
        self.words = {word for words in questions["words"] for word in words.split()}
        self.is_anonymous = wording.is_anonymous(questions["chars"])

    def __call__(self, texts: pd.Series, source: object) -> pd.DataFrame:
        if self.is_anonymous:
            raise xp.InputError(
                f"{source} has raw text, but the model was trained on anonymous tokens. "
                "Give it q1 and q2, or words1, chars1, words2 and chars2."
            )
        chars = wording.to_chars(texts)
        _refuse_empty(chars, texts, source)
        words = [
            self.words_by_chars.get(spelt) or wording.joined_into(self.words, pieces.split())
            for spelt, pieces in zip(chars, wording.to_words(texts), strict=True)
        ]
        return tokenised(pd.Series(words, index=texts.index, dtype=str), chars)


def side_by_side(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    sides = {"1": first, "2": second}
    parts = [each.add_suffix(side).reset_index(drop=True) for side, each in sides.items()]
    return pd.concat(parts, axis=1)


def refuse_long(cells: pd.Series, source: object) -> None:
    problem = f"is longer than a question may be: {_LONGEST:,} characters"
    xp.refuse_first(cells.str.len() > _LONGEST, cells, source, problem)


def _refuse_empty(tokens: pd.Series, cells: pd.Series, source: object) -> None:
    xp.refuse_first(tokens == "", cells, source, "is empty, but every question needs some text")
