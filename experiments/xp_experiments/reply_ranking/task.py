"""The contest's files and metric."""

from collections.abc import Iterator
from contextlib import suppress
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
_CONTEXT = FIELDS[1:4]
_IDS = ["context_id", "reply_id"]
_ROW = tuple(name for name in FIELDS if name != "reply_id")
_WHOLE = r"^(\d+)[.,]0+$"
_GROUPED = "[0-9]{1,3}([,. ][0-9]{3})*"
_TESTS = ("final", "public", "test")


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
        A sentence encoder's Hugging Face name or folder, or `auto`.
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
    input_groups = {"context": _CONTEXT, "reply": ("reply",)}

    def read(self, folder: Path) -> xp.Data:
        for source in filter(None, [self.corpus, *(self.vectors or [])]):
            if not Path(source).is_file():
                raise xp.InputError(f"There is no file {source}.")
        table, gains = self._labelled(path := _require(folder, "train"))
        confidence = xp.to_numbers(table["confidence"].str.replace(",", "."), path, required=True)
        is_outside = (confidence < 0) | (confidence > 1)
        xp.refuse_first(is_outside, table["confidence"], path, "is not between 0 and 1")
        self.target_, self.style_ = ReplyGrades("context_id"), TextStyle.of(table["reply"])
        if not self.style_.has_final_marks:
            xp.current().report.note("Training text lacks final punctuation: all text loses it.")
        has_test = self.test or _tables(folder, *_TESTS)
        rows, groups = self._rows(_by_id(table, path)), xp.to_groups(table["context_id"])
        test = self.read_test(folder) if has_test else None
        return xp.Data(rows, gains, test, groups, weights=confidence, resources=self._language())

    def as_written(self, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
        train, _ = self._labelled(_require(folder, "train"))
        test = pd.concat(self._pieces(path := self._test_file(folder), self._fields(path)))
        return train[list(COLUMNS)], test[list(COLUMNS)]

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        path = folder if folder.is_file() else self._test_file(folder)
        if folder.is_dir() and not self.test and (others := _tables(folder, *_TESTS)[1:]):
            option = xp.option("test", others[0].name)
            xp.current().report.note(f"Ranked {path.name}. For the other: {option}")
        fields = self._fields(path)
        layout = _by_id(pd.concat(piece[_IDS] for piece in self._pieces(path, fields)), path)
        groups = pd.Series(xp.to_groups(layout["context_id"]), index=layout.index)
        pieces = (self._rows(_by_id(piece, path)) for piece in self._pieces(path, fields))
        return layout, xp.Grades.whole_groups(pieces, groups)

    def read_labelled(self, path: Path) -> xp.Data:
        table, gains = self._labelled(path := path if path.is_file() else _require(path, "train"))
        rows = self._rows(_by_id(table, path))
        return xp.Data(rows, gains, groups=xp.to_groups(table["context_id"]))

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        """The test rows with their labels, in the form of `train.tsv`."""
        table, gains = self._labelled(path)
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

    def show_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[list(_ROW[1:])]

    def segment_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        def words(name: str) -> pd.Series:
            return rows[name].str.count(r"\S+")

        columns = {
            "words in the reply": words("reply"),
            "words in the last line": words("context_0"),
            "lines of context": (rows[list(_CONTEXT)] != "").sum(axis=1),
            "replies to the context": rows.groupby("context_id")["reply"].transform("size"),
        }
        return pd.DataFrame(columns)

    def _test_file(self, folder: Path) -> Path:
        return xp.require_file(folder, self.test) if self.test else _require(folder, *_TESTS)

    def _fields(self, path: Path) -> tuple[str, ...]:
        """Rows to rank may come with their labels, which are not read."""
        for fields in (FIELDS, LABELLED_FIELDS):
            with suppress(xp.InputError):
                next(self._pieces(path, fields))
                return fields
        return FIELDS

    def _labelled(self, path: Path) -> tuple[pd.DataFrame, xp.Array]:
        """The rows that have a label, and their gains."""
        table = pd.concat(self._pieces(path, LABELLED_FIELDS))
        if (is_missing := xp.is_missing(table["label"])).all():
            raise xp.InputError(f"No reply of {path} has a label.")
        if count := int(is_missing.sum()):
            xp.current().report.note(f"{path.name}: left out {count:,} replies without a label.")
        return table[~is_missing], xp.Grades.gains(table["label"][~is_missing], GRADES, path)

    def _pieces(self, path: Path, fields: tuple[str, ...]) -> Iterator[pd.DataFrame]:
        for piece in xp.stream_table(
            path, names=fields, separator="\t", quoted=False, encoding=self.encoding
        ):
            yield piece.assign(**{name: _as_typed(piece[name]) for name in _IDS})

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


def _tables(folder: Path, *stems: str) -> list[Path]:
    """Those that the folder has. Where one comes in several formats, it is the contest's."""
    found = (xp.find_file(folder, f"{stem}.tsv") or xp.find_table(folder, stem) for stem in stems)
    return [path for path in found if path]


def _require(folder: Path, *stems: str) -> Path:
    found = _tables(folder, *stems)
    return found[0] if found else xp.require_file(folder, *(f"{stem}.tsv" for stem in stems))


def _as_typed(ids: pd.Series) -> pd.Series:
    """A program that took the ids for numbers may have saved 3 as 3.0, or grouped their digits."""
    ids = ids if ids.str.isascii().all() else ids.str.normalize("NFKC")
    is_grouped = ids.str.fullmatch(_GROUPED).all() and (ids.str.len() >= len("1,000,000")).any()
    return (
        ids.str.replace(r"\D", "", regex=True)
        if is_grouped
        else ids.str.replace(_WHOLE, r"\1", regex=True)
    )


def _by_id(table: pd.DataFrame, source: Path) -> pd.DataFrame:
    """A table that is indexed by line, indexed by `CONTEXT/REPLY` instead."""
    for name in _IDS:
        xp.refuse_first(table[name] == "", table[name], source, "is empty, but is an id")
    is_repeated = table.duplicated(_IDS)
    xp.refuse_first(is_repeated, table["reply_id"], source, "repeats a reply id of its context")
    return table.set_axis(pd.Index(table["context_id"] + "/" + table["reply_id"], name="id"))
