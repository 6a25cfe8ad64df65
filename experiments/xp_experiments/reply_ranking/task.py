"""The contest's files and metric."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

import xp
from xp_experiments.reply_ranking import sample
from xp_experiments.reply_ranking.text.language import Corpus, Language
from xp_experiments.reply_ranking.text.texts import COLUMNS
from xp_experiments.reply_ranking.text.writing import TextStyle

GRADES = ("bad", "neutral", "good")
FIELDS = ("context_id", "context_2", "context_1", "context_0", "reply_id", "reply")
LABELLED_FIELDS = (*FIELDS, "label", "confidence")
_IDS = ["context_id", "reply_id"]
_ROW = tuple(name for name in FIELDS if name != "reply_id")
_WHOLE = r"^(\d+)[.,]0+$"
_TEST_FILES = ("final.tsv", "public.tsv")


class ReplyGrades(xp.Grades):
    batch_size = 20_000  # a row can have thousands of features


class ReplyRanking(xp.Task):
    """Learns from `train.tsv` and orders the replies of `final.tsv` or `public.tsv`.

    Parameters
    ----------
    test : str, optional
        The name of the file to rank.
    corpus : path, optional
        Dialogues to pretrain on: one utterance on each line, and an empty line between dialogues.
    vectors : list of path, optional
        fastText `.bin` or `.vec` files. By default fastText is trained on the corpus and the task's
        text.
    vector_size, vector_epochs : int
        The length of those trained vectors, and the passes over the text.
    encoder : str, optional
        A sentence encoder's Hugging Face name or folder.
    encoding, corpus_encoding : str
        The encodings of the TSV files and of the corpus.
    """

    test: str | None = None
    corpus: Path | None = None
    vectors: list[Path] | None = None
    vector_size: xp.Count = 50
    vector_epochs: xp.Count = 5
    encoder: str | None = None
    encoding: str = "utf-8-sig"
    corpus_encoding: str = "utf-8-sig"
    metric = "ndcg"
    style_: TextStyle = xp.learnt()

    own_metrics = {"ndcg": xp.ndcg(scale=100_000)}

    def read(self, folder: Path) -> xp.Data:
        for source in filter(None, [self.corpus, *(self.vectors or [])]):
            if not Path(source).is_file():
                raise xp.InputError(f"There is no file {source}.")
        path = xp.require_file(folder, "train.tsv")
        table = pd.concat(self._pieces(path, LABELLED_FIELDS))
        gains = xp.Grades.gains(table["label"], GRADES, path)
        confidence = xp.to_numbers(table["confidence"].str.replace(",", "."), path, required=True)
        is_outside = (confidence < 0) | (confidence > 1)
        xp.refuse_first(is_outside, table["confidence"], path, "is not between 0 and 1")
        self.target_, self.style_ = ReplyGrades("context_id"), TextStyle.of(table["reply"])
        if not self.style_.has_final_marks:
            xp.current().report.note("Training text lacks final punctuation: all text loses it.")
        has_test = self.test or xp.find_file(folder, *_TEST_FILES)
        rows, groups = self._rows(_by_id(table, path)), xp.to_groups(table["context_id"])
        test = self.read_test(folder) if has_test else None
        return xp.Data(rows, gains, test, groups, weights=confidence, resources=self._language())

    def as_written(self, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
        test_path = xp.require_file(folder, *([self.test] if self.test else _TEST_FILES))
        train = pd.concat(self._pieces(xp.require_file(folder, "train.tsv"), LABELLED_FIELDS))
        test = pd.concat(self._pieces(test_path, FIELDS))
        return train[list(COLUMNS)], test[list(COLUMNS)]

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        names = [self.test] if self.test else _TEST_FILES
        path = folder if folder.is_file() else xp.require_file(folder, *names)
        if folder.is_dir() and sum(bool(xp.find_file(folder, name)) for name in names) > 1:
            xp.current().report.note(f"Ranked {path.name}. For the other: --set test=public.tsv.")
        layout = _by_id(pd.concat(piece[_IDS] for piece in self._pieces(path, FIELDS)), path)
        groups = pd.Series(xp.to_groups(layout["context_id"]), index=layout.index)
        pieces = (self._rows(_by_id(piece, path)) for piece in self._pieces(path, FIELDS))
        return layout, xp.Grades.whole_groups(pieces, groups)

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        """The test rows with their labels, in the form of `train.tsv`."""
        table = pd.concat(self._pieces(path, LABELLED_FIELDS))
        gains = xp.Grades.gains(table["label"], GRADES, path)
        return xp.Truth(_by_id(table, path).index, gains, xp.to_groups(table["context_id"]))

    def write_submission(self, layout: pd.DataFrame, predictions: xp.Array, path: Path) -> None:
        contexts = layout["context_id"]
        if contexts.str.fullmatch("[0-9]+").all():
            contexts = contexts.str.zfill(contexts.str.len().max()) + contexts
        lots = pd.util.hash_array(layout.index.to_numpy())  # ties owe nothing to the file's order
        ranked = layout.iloc[np.lexsort((lots, -predictions[:, 0], xp.to_groups(contexts)))]
        lines = ranked["context_id"] + "\t" + ranked["reply_id"] + "\n"
        path.write_text("".join(lines), encoding="utf-8", newline="")

    def write_sample(self, folder: Path) -> None:
        sample.write(folder)

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        names = {name: xp.find_column(name, list(raw), "the rows to predict") for name in _ROW}
        table = pd.DataFrame({name: raw[found] for name, found in names.items()})
        return self._rows(table.astype(str).fillna(""))

    def _pieces(self, path: Path, fields: tuple[str, ...]) -> Iterator[pd.DataFrame]:
        for piece in xp.stream_table(
            path, names=fields, separator="\t", quoted=False, encoding=self.encoding
        ):
            # A program that took the ids for numbers may have saved 3 as 3.0.
            yield piece.assign(**{n: piece[n].str.replace(_WHOLE, r"\1", regex=True) for n in _IDS})

    def _rows(self, table: pd.DataFrame) -> pd.DataFrame:
        rows = table[list(_ROW)].copy()
        for name in COLUMNS:
            codes, distinct = pd.factorize(rows[name])
            rows[name] = pd.array(self.style_.rewrite(distinct.tolist()), dtype="str")[codes]
        return rows

    def _language(self) -> Language:
        corpus = Corpus(self.corpus and Path(self.corpus), self.style_, self.corpus_encoding)
        files = tuple(map(Path, self.vectors or ()))
        return Language(corpus, files, self.vector_size, self.vector_epochs, self.encoder)


def _by_id(table: pd.DataFrame, source: Path) -> pd.DataFrame:
    """A table that is indexed by line, indexed by `CONTEXT/REPLY` instead."""
    for name in _IDS:
        xp.refuse_first(table[name] == "", table[name], source, "is empty, but is an id")
    is_repeated = table.duplicated(_IDS)
    xp.refuse_first(is_repeated, table["reply_id"], source, "repeats a reply id of its context")
    return table.set_axis(pd.Index(table["context_id"] + "/" + table["reply_id"], name="id"))
