"""From the cells of a file to rows, in which a question is its `words`, its `chars` and a key `q`.

The key is a hash of the tokens. Ids would not do: another folder may give the same id to another
question, and raw text has none.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import xp
from xp_experiments.question_pairs import wording
from xp_experiments.question_pairs.tokens import LEVELS

EMPTY = "∅"  # the one token of an empty question, so that no length is zero

_FEWEST_TO_JUDGE = 20
_LONGEST = 100_000  # characters in a cell; edit distance takes quadratic time


def read_questions(path: Path, encoding: str) -> pd.DataFrame:
    """The contest's `question.csv` by qid."""
    table = xp.read_table(path, encoding=encoding)
    qids = xp.to_ids(table[xp.find_column("qid", list(table), path)], path)
    levels = [table[xp.find_column(level, list(table), path)] for level in LEVELS]
    for cells in levels:
        refuse_long(cells, path)
    return tokenised(*levels).set_axis(qids)


def tokenised(words: pd.Series, chars: pd.Series) -> pd.DataFrame:
    spaced = {"words": wording.single_spaced(words), "chars": wording.single_spaced(chars)}
    tokens = pd.DataFrame({level: each.mask(each == "", EMPTY) for level, each in spaced.items()})
    return tokens.assign(q=pd.util.hash_pandas_object(tokens, index=False, categorize=False))


def by_id(qids: pd.Series, questions: pd.DataFrame, source: object) -> pd.DataFrame:
    names = qids.str.strip()
    found = questions.index.get_indexer(names)
    xp.refuse_first((found < 0) & (names != ""), qids, source, "is not a qid of question.csv")
    chosen = questions.iloc[found][[*LEVELS, "q"]]
    if (found >= 0).all():
        return chosen
    return tokenised(*(chosen[level].where(found >= 0, "") for level in LEVELS))


def by_text(texts: pd.Series) -> pd.DataFrame:
    """The text stays beside its tokens, as an encoder reads letter case too."""
    codes, distinct = pd.factorize(texts)
    each = wording.folded(pd.Series(distinct))
    questions = tokenised(wording.to_words(each), wording.to_chars(each)).iloc[codes]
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
        words = [
            self.words_by_chars.get(spelt) or wording.joined_into(self.words, pieces.split())
            for spelt, pieces in zip(chars, wording.to_words(texts), strict=True)
        ]
        return tokenised(pd.Series(words, index=texts.index, dtype=str), chars)


def side_by_side(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """An empty question's key follows its partner's, or it would connect unrelated pairs."""
    sides = {"1": first, "2": second}
    parts = [each.add_suffix(side).reset_index(drop=True) for side, each in sides.items()]
    rows = pd.concat(parts, axis=1)
    for side, partner in [("1", second), ("2", first)]:
        is_empty = rows[f"words{side}"] == EMPTY
        rows[f"q{side}"] = np.where(is_empty, ~partner["q"].to_numpy(), rows[f"q{side}"])
    return rows


def note_empty(rows: pd.DataFrame, path: Path) -> None:
    if count := int((rows[["words1", "words2"]] == EMPTY).any(axis=1).sum()):
        xp.current().report.note(f"{path.name}: a question is empty in {count:,} of its pairs.")


def refuse_mostly_empty(cells: pd.Series, source: object) -> None:
    if len(cells) >= _FEWEST_TO_JUDGE and (count := (cells == "").sum()) > len(cells) / 2:
        raise xp.InputError(f"{source}: {count:,} cells of the column {cells.name!r} are empty.")


def refuse_long(cells: pd.Series, source: object) -> None:
    problem = f"is longer than a question may be: {_LONGEST:,} characters"
    xp.refuse_first(cells.str.len() > _LONGEST, cells, source, problem)
