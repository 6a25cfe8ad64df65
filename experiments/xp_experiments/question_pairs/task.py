"""The task: labelled pairs of questions in, the probability that they mean the same out."""

from collections.abc import Callable, Iterator
from dataclasses import field, replace
from functools import cache
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
from pydantic import Field

import xp
from xp_experiments.question_pairs import files, label_checks, questions, submission
from xp_experiments.question_pairs.resources import PairResources
from xp_experiments.question_pairs.sample import write
from xp_experiments.question_pairs.tokens import Tokens
from xp_experiments.question_pairs.wording import to_text

_EMBEDDING_FILES = {"words": "word_embed.txt", "chars": "char_embed.txt"}


class QuestionPairs(xp.Task):
    """Pairs of questions as raw text, as tokens, or as the ids of a `question.csv`.

    Parameters
    ----------
    positive : int
        The label that means "the same".
    new_questions : bool, optional
        Whether the pairs to predict share no questions with the training pairs. By default the test
        file shows it.
    encoding : str
        The files' encoding.
    texts : tuple of str, optional
        The two columns that hold the questions, where they have none of the usual names.
    target : str, optional
        The column of labels, where it has none of the usual names.
    """

    metric = "log_loss"
    positive: Annotated[int, Field(ge=0, le=1)] = 1
    new_questions: bool | None = None
    encoding: str = "utf-8-sig"
    texts: tuple[str, str] | None = None
    target: str | None = None
    target_: xp.Classes = xp.learnt()
    questions_: pd.DataFrame | None = xp.learnt()  # None where training had raw text
    lacks_header_: bool = field(default=False, init=False)

    input_forms = (files.TEXTS, files.TOKENS, files.IDS)
    input_groups = {
        f"question {side}": tuple(f"{stem}{side}" for stem in ("q", "words", "chars", "question"))
        for side in (1, 2)
    }

    def read(self, folder: Path) -> xp.Data:
        path, listing = files.require_pairs(folder, "train"), files.find_questions(folder)
        self.lacks_header_ = (
            replace(self._files, lacks_header=False).names_without_header(path) is not None
        )
        table = self._files.read(path)
        self._files.check_names(path)
        self.target_ = xp.Classes([str(1 - self.positive), str(self.positive)])
        self.questions_ = None
        if files.require_questions(table, path, is_training=True)[0] == files.IDS:
            if listing is None:
                cause = f"{path} has q1 and q2, and there is no question.csv to look them up in."
                raise xp.InputError(cause + files.texts_advice(table))
            self.questions_ = questions.read_questions(listing, self.encoding)
        rows, labels, lines = self._labelled(table, self.questions_, path)
        if len(np.unique(labels)) < 2:
            raise xp.InputError(f"Every pair of {path} has the same label: nothing can be learnt.")
        questions.note_empty(rows, path)
        label_checks.report_reversal(rows, labels, self.positive)
        label_checks.report_contradictions(rows, labels, lines, path)
        test = None
        if test_path := files.find_pairs(folder, "test"):
            layout, pieces = self._stream(test_path, self.questions_, folder)
            asked = pd.concat(pieces)
            test = xp.Unlabelled(asked, layout, asked[list(files.IDS)].to_numpy())
            questions.note_empty(test.rows, test_path)
        keys = [each[list(files.IDS)] for each in ([rows, test.rows] if test else [rows])]
        embeddings = {key: xp.find_file(folder, name) for key, name in _EMBEDDING_FILES.items()}
        given = PairResources(pd.concat(keys), embedding_files=embeddings, encoding=self.encoding)
        about = {"subjects": keys[0].to_numpy(), "new_subjects": self.new_questions}
        return xp.Data(rows, labels, test, resources=given, **about)

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        """A qid is looked up in the folder's own `question.csv`, or else in the training one."""
        path = folder if folder.is_file() else files.require_pairs(folder, "test")
        return self._stream(path, self._questions_beside(path), folder)

    def read_labelled(self, path: Path) -> xp.Data:
        path = path if path.is_file() else files.require_pairs(path, "train")
        rows, labels, _ = self._labelled(self._files.read(path), self._questions_beside(path), path)
        return xp.Data(rows, labels)

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        table = self._files.read(path)
        if files.column(table, *files.LABELS) is None:
            table = table.rename(columns={table.columns[-1]: "label"})
        is_labelled, labels = self._labels(table, path)
        return xp.Truth(submission.matched(table, layout, path)[is_labelled], labels)

    def write_submission(self, layout: pd.DataFrame, predictions: xp.Array, path: Path) -> None:
        """A sample of nothing but 1 says little: Quora's is one, and asks for probabilities."""
        spellings = submission.label_spellings(layout)
        metric = getattr(self, "metric_", None) or self.choose_metric()  # a run has set it
        if len(spellings) == 2 or (spellings and metric.needs == "labels"):
            labels = self.target_.decode(predictions)
            submission.write(layout, [spellings.get(int(each), each) for each in labels], path)
        else:
            submission.write(layout, np.ravel(predictions), path)

    def write_sample(self, folder: Path) -> None:
        write(folder, training=600, test=150, positive=self.positive)

    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[list(files.TEXTS if self.questions_ is None else files.TOKENS)]

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        cells = raw.astype(str).fillna("").set_axis(range(1, len(raw) + 1))
        return self._reader(self.questions_)(self._files.renamed(cells), "The table to predict")

    def present(self, predictions: xp.Array) -> pd.DataFrame:
        return pd.DataFrame(predictions, columns=["y_pre"])

    def show_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        texts = {
            f"question {side}": rows[name] if name in rows else to_text(rows[f"words{side}"])
            for side, name in enumerate(files.TEXTS, start=1)
        }
        return pd.DataFrame(texts)

    def segment_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        tokens = Tokens.of(rows, "words")
        first, second = tokens.lengths[tokens.first], tokens.lengths[tokens.second]
        shared, alone = (each.sum(axis=1) for each in tokens.sides())
        columns = {
            "words in the shorter question": np.minimum(first, second),
            "difference in words": abs(first - second),
            "share of words in common": shared / (shared + alone),
        }
        return pd.DataFrame(columns, index=rows.index)

    @property
    def _files(self) -> files.PairFiles:
        return files.PairFiles(self.encoding, self.texts, self.target, self.lacks_header_)

    def _questions_beside(self, path: Path) -> pd.DataFrame | None:
        listing = files.find_questions(path.parent)
        return questions.read_questions(listing, self.encoding) if listing else self.questions_

    def _labelled(
        self, table: pd.DataFrame, known: pd.DataFrame | None, path: Path
    ) -> tuple[pd.DataFrame, xp.Array, pd.Index]:
        """The rows that have a label, those labels, and their lines."""
        is_labelled, labels = self._labels(table, path)
        table = table[is_labelled]
        ids = submission.ids_of(submission.keys_of(table), path)
        return self._reader(known)(table, path).set_axis(ids), labels, table.index

    def _stream(
        self, path: Path, known: pd.DataFrame | None, folder: Path
    ) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        def pieces() -> Iterator[pd.DataFrame]:
            for piece in self._files.stream(path):
                files.require_questions(piece, path)
                yield piece

        example = xp.find_sample(folder) if folder.is_dir() else None
        table = xp.read_table(example, encoding=self.encoding) if example else None
        (ids, layout), read = submission.lay_out(pieces(), path, table), self._reader(known)
        if example and len(submission.label_spellings(layout)) == 2:
            xp.current().report.note(f"{example.name} holds labels, and so will the submission.")
        kept = (piece[piece.index.isin(ids.index)] for piece in pieces())
        return layout, (read(each, path).set_axis(pd.Index(ids[each.index])) for each in kept)

    def _reader(self, known: pd.DataFrame | None) -> Callable[[pd.DataFrame, object], pd.DataFrame]:
        """Gives rows that are tokenised as the training rows were, whatever form a table has."""
        trained_on = self.questions_
        tokenizer = cache(lambda: questions.Tokenizer(trained_on))

        def question(form: tuple[str, ...], cells: list[pd.Series], source: object) -> pd.DataFrame:
            if form == files.TEXTS:
                if trained_on is None:
                    return questions.by_text(cells[0])
                return tokenizer()(cells[0], source)
            if form == files.TOKENS:
                found = questions.tokenised(cells[0], cells[1])
            elif known is None:
                raise xp.InputError(f"{source} has qids, and there is no question.csv.")
            else:
                found = questions.by_id(cells[0], known, source)
            if trained_on is None:
                return questions.by_text(to_text(found["words"]))
            return found

        def read(table: pd.DataFrame, source: object) -> pd.DataFrame:
            form, cells = files.require_questions(table, source)
            for each in cells:
                questions.refuse_long(each, source)
                questions.refuse_mostly_empty(each, source)
            halves = cells[: len(cells) // 2], cells[len(cells) // 2 :]
            return questions.side_by_side(*(question(form, half, source) for half in halves))

        return read

    def _labels(self, table: pd.DataFrame, source: Path) -> tuple[xp.Array, xp.Array]:
        """Which rows have a label, and whether each of those means "the same"."""
        labels = files.to_labels(files.require_labels(table, source), source)
        if not (is_labelled := ~np.isnan(labels)).any():
            raise xp.InputError(f"No pair of {source} has a label.")
        if count := int((~is_labelled).sum()):
            xp.current().report.note(f"{source.name}: left out {count:,} pairs without a label.")
        return is_labelled, np.asarray(labels[is_labelled] == self.positive, dtype=np.int64)
