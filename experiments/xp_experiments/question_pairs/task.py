"""The task: labelled pairs of questions in, the probability that they mean the same out."""

from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

import xp
from xp_experiments.question_pairs import files, label_checks, questions, splitting, submission
from xp_experiments.question_pairs.resources import PairResources
from xp_experiments.question_pairs.sample import write
from xp_experiments.question_pairs.wording import to_text

_LABEL_NAMES = ("label", "is_duplicate")
_EMBEDDING_FILES = {"words": "word_embed.txt", "chars": "char_embed.txt"}


class QuestionPairs(xp.Task):
    """Pairs of questions in the contest's layout or in Quora's.

    Parameters
    ----------
    positive : int
        The label that means "the same".
    new_questions : bool, optional
        Whether the pairs to predict share no questions with the training pairs. By default the test
        file shows it.
    encoding : str
        The files' encoding.
    """

    metric = "log_loss"
    positive: Annotated[int, Field(ge=0, le=1)] = 1
    new_questions: bool | None = None
    encoding: str = "utf-8-sig"
    questions_: pd.DataFrame | None = xp.learnt()  # None where training had raw text

    input_forms = (files.TEXTS, files.TOKENS, files.IDS)

    def read(self, folder: Path) -> xp.Data:
        path = files.require_pairs(folder, "train")
        table = xp.read_table(path, encoding=self.encoding)
        self.target_ = xp.Classes([str(1 - self.positive), str(self.positive)])
        self.questions_ = None
        if _question_cells(table, path)[0] == files.IDS:
            listing = xp.find_table(folder, "question", "questions")
            listing = listing or xp.require_file(folder, "question.csv")
            self.questions_ = questions.read_questions(listing, self.encoding)
        rows = self._reader(self.questions_)(table, path)
        rows.index = submission.ids_of(submission.keys_of(table), path)
        labels = self._labels(table, path)
        if len(np.unique(labels)) < 2:
            raise xp.InputError(f"Every pair of {path} has the same label: nothing can be learnt.")
        label_checks.report_reversal(rows, labels, self.positive)
        label_checks.report_contradictions(rows, labels, table.index, path)
        test_path = files.find_pairs(folder, "test")
        test = None
        if test_path:
            layout, pieces = self._stream(test_path, self.questions_, folder)
            test = xp.Unlabelled(pd.concat(pieces), layout)
        keys = [each[list(files.IDS)] for each in ([rows, test.rows] if test else [rows])]
        embeddings = {key: xp.find_file(folder, name) for key, name in _EMBEDDING_FILES.items()}
        are_new = self.new_questions
        if are_new is None:
            are_new = test is not None and splitting.has_new_questions(test.rows, rows)
        given = PairResources(pd.concat(keys), are_new, embeddings, self.encoding)
        data = xp.Data(rows, labels, test, resources=given)
        return splitting.kept_apart(data) if are_new else data

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        """A qid is looked up in the folder's own `question.csv`, or else in the training one."""
        path = folder if folder.is_file() else files.require_pairs(folder, "test")
        listing = xp.find_table(path.parent, "question", "questions")
        known = questions.read_questions(listing, self.encoding) if listing else self.questions_
        return self._stream(path, known, folder)

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        table = xp.read_table(path, encoding=self.encoding)
        if files.column(table, *_LABEL_NAMES) is None:
            table = table.rename(columns={table.columns[-1]: "label"})
        return xp.Truth(submission.matched(table, layout, path), self._labels(table, path))

    def write_submission(self, layout: pd.DataFrame, predictions: xp.Array, path: Path) -> None:
        submission.write(layout, predictions, path)

    def write_sample(self, folder: Path) -> None:
        write(folder, training=600, test=150, positive=self.positive)

    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[list(files.TEXTS if self.questions_ is None else files.TOKENS)]

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        cells = raw.astype(str).fillna("").set_axis(range(1, len(raw) + 1))
        return self._reader(self.questions_)(cells, "The table to predict")

    def present(self, predictions: xp.Array) -> pd.DataFrame:
        return pd.DataFrame(predictions, columns=["y_pre"])

    def _stream(
        self, path: Path, known: pd.DataFrame | None, folder: Path
    ) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        def keys_of(piece: pd.DataFrame) -> pd.DataFrame:
            _question_cells(piece, path)
            return submission.keys_of(piece)

        keys = pd.concat(map(keys_of, xp.stream_table(path, encoding=self.encoding)))
        ids = pd.Series(submission.ids_of(keys, path), index=keys.index)
        example = folder.is_dir() and xp.find_table(folder, "sample_submission")
        table = xp.read_table(example, encoding=self.encoding) if example else None
        read = self._reader(known)
        pieces = (
            read(piece, path).set_axis(pd.Index(ids[piece.index]))
            for piece in xp.stream_table(path, encoding=self.encoding)
        )
        return submission.lay_out(keys, path, table), pieces

    def _reader(self, known: pd.DataFrame | None) -> Callable[[pd.DataFrame, object], pd.DataFrame]:
        """Gives rows that are tokenised as the training rows were, whatever form a table has."""
        trained_on = self.questions_
        tokenizer = cache(lambda: questions.Tokenizer(trained_on))

        def question(form: tuple[str, ...], cells: list[pd.Series], source: object) -> pd.DataFrame:
            if form == files.TEXTS:
                return (questions.by_text if trained_on is None else tokenizer())(cells[0], source)
            if form == files.TOKENS:
                found = questions.by_tokens(cells[0], cells[1], source)
            elif known is None:
                raise xp.InputError(f"{source} has qids, and there is no question.csv.")
            else:
                found = questions.by_id(cells[0], known, source)
            if trained_on is None:
                return questions.by_text(to_text(found["words"]), source)
            return found

        def read(table: pd.DataFrame, source: object) -> pd.DataFrame:
            form, cells = _question_cells(table, source)
            for each in cells:
                questions.refuse_long(each, source)
            halves = cells[: len(cells) // 2], cells[len(cells) // 2 :]
            return questions.side_by_side(*(question(form, half, source) for half in halves))

        return read

    def _labels(self, table: pd.DataFrame, source: Path) -> xp.Array:
        if (cells := files.column(table, *_LABEL_NAMES)) is None:
            held = xp.listed(table.columns, 8)
            raise xp.InputError(f"{source} has no column label or is_duplicate. It has: {held}.")
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce")
        xp.refuse_first(~numbers.isin([0, 1]), cells, source, "is not a label: 0 or 1")
        return np.asarray(numbers == self.positive, dtype=np.int64)


def _question_cells(table: pd.DataFrame, source: object) -> tuple[tuple[str, ...], list[pd.Series]]:
    if (found := files.question_cells(table)) is None:
        raise xp.InputError(
            f"{source} needs the columns q1 and q2, or question1 and question2. "
            f"It has: {xp.listed(table.columns, 8)}."
        )
    return found
