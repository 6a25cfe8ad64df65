"""The contest's folders in, `id,label` out."""

from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar

import pandas as pd

import xp
from xp_experiments.lipreading import sample, slots
from xp_experiments.lipreading.clips import Clip, SentClip, find_clips

_CLIPS_PER_PIECE = 1000
_SPEAKER_FILES = ("speakers.txt", "speakers.tsv", "speakers.csv")
_ID_HEADINGS = ("id", "clip", "clip_id", "clip id", "name")


class Clips(xp.Task):
    """Reads PREFIX_train/, PREFIX_train.txt and PREFIX_test/. A row holds one `Clip`.

    Parameters
    ----------
    prefix : str
        How the names of the folder's clips and labels start.
    speakers : path, optional
        A file of clip ids and speakers, whom folds then keep whole. By default `speakers.txt`, if
        there is one.
    frames : str
        A pattern such as `*_face0.png`, for clips whose folders hold several series of frames.
    encoding : str
        The encoding of the text files.
    """

    prefix: str = "lip"
    speakers: Path | None = None
    encoding: str = "utf-8-sig"
    frames: str = "*"
    metric = "accuracy"
    target_: xp.Classes | slots.Slots = xp.learnt()

    sample_labels: ClassVar[list[str]]

    def make_target(self, labels: pd.Series, path: Path) -> xp.Classes | slots.Slots:
        """`labels` are indexed by their line in `path`."""
        raise NotImplementedError

    def encode(self, labels: pd.Series, path: Path) -> xp.Array:
        return self.target_.encode(labels)

    def read(self, folder: Path) -> xp.Data:
        name, note = f"{self.prefix}_train", xp.current().report.note
        path = xp.require_file(folder, f"{name}.txt", f"{name}.tsv", f"{name}.csv")
        table, rows = self._pairs(path, "label"), self._rows(folder, name)
        absent = ~table["id"].isin(rows.index)
        xp.refuse_first(absent, table["id"], path, f"has a label but no clip in {folder / name}")
        if len(unlabelled := rows.index.difference(table["id"])):
            note(f"Left out {_counted(unlabelled, 'training clip')} without a label.")
        if len(empty := _empty(rows).difference(unlabelled)):
            note(f"Left out {_counted(empty, 'empty training clip')}.")
        if (table := table[~table["id"].isin(empty)].sort_values("id")).empty:
            raise xp.InputError(f"Every labelled clip in {folder / name} is empty.")
        self.target_, ids = self.make_target(table["label"], path), pd.Index(table["id"])
        labels, groups = self.encode(table["label"], path), self._speakers(folder, ids)
        if not (has_test := xp.find_file(folder, f"{self.prefix}_test") is not None):
            note(f"{folder} has no {self.prefix}_test, so there is no submission.")
        return xp.Data(rows.loc[ids], labels, self.read_test(folder) if has_test else None, groups)

    def read_test(self, folder: Path) -> xp.Unlabelled:
        rows = self._rows(folder, f"{self.prefix}_test")
        if len(empty := _empty(rows)):
            xp.current().report.note(f"Guessed the label of {_counted(empty, 'empty test clip')}.")
        return xp.Unlabelled(rows, rows[[]])

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        test = self.read_test(folder)
        return test.layout, iter(xp.batched(test.rows[["clip"]], _CLIPS_PER_PIECE))

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        table = self._pairs(path, "label")
        return xp.Truth(pd.Index(table["id"]), self.encode(table["label"], path))

    def content(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[["digest"]]

    def write_submission(self, layout: pd.DataFrame, predictions: xp.Array, path: Path) -> None:
        labels = pd.Series(self.target_.decode(predictions), layout.index)
        labels.to_csv(path, header=False, lineterminator="\n", compression=None)

    def write_sample(self, folder: Path) -> None:
        sample.write(folder, self.prefix, self.sample_labels)

    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[["clip"]].map(Clip.as_text)

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        cells = raw[xp.find_column("clip", list(map(str, raw.columns)), "the request")]
        clips = [SentClip.of(row, text) for row, text in enumerate(cells, start=1)]
        return pd.DataFrame({"clip": clips}, index=raw.index)

    def _rows(self, data: Path, name: str) -> pd.DataFrame:
        folder = xp.require_file(data, name)
        clips, digests = find_clips(folder, self.frames), []
        for clip in clips.values():
            digests.append(clip.digest())
            xp.show_progress(len(digests), len(clips))
        columns = {"clip": list(clips.values()), "digest": digests, "folder": folder.name}
        return pd.DataFrame(columns, index=pd.Index(list(clips), name="id"))

    def _pairs(self, path: Path, column: str) -> pd.DataFrame:
        """The columns `id` and `column` by line, from a file with or without a header."""
        table = xp.read_table(path, names=["id", column], encoding=self.encoding)
        if table["id"].iloc[0].casefold() in _ID_HEADINGS:
            table = table.iloc[1:]
        if table.empty:
            raise xp.InputError(f"{path} has no rows.")
        xp.to_ids(table["id"], path)
        xp.refuse_first(table[column] == "", table["id"], path, f"has no {column}")
        return table

    def _speakers(self, folder: Path, ids: pd.Index) -> xp.Array | None:
        if self.speakers is None:
            path = xp.find_file(folder, *_SPEAKER_FILES)
        else:
            path = folder / self.speakers if (folder / self.speakers).exists() else self.speakers
        if path is None:
            return None
        speakers = self._pairs(path, "speaker").set_index("id")["speaker"].reindex(ids)
        if speakers.hasnans:
            raise xp.InputError(f"{path} has no speaker for {xp.listed(ids[speakers.isna()])}.")
        xp.current().report.note(f"Folds keep each of {speakers.nunique()} speakers together.")
        return xp.to_groups(speakers)


class WordClips(Clips):
    """Each clip is one of several unrelated words."""

    sample_labels = sample.WORDS

    def make_target(self, labels: pd.Series, path: Path) -> xp.Classes:
        return xp.Classes.of(labels)


class CodeClips(Clips):
    """Each clip spells a code. Its length and its alphabet come from the labels."""

    prefix = "hack_lip"
    sample_labels = sample.NUMBERS
    own_metrics = slots.METRICS

    def make_target(self, labels: pd.Series, path: Path) -> slots.Slots:
        return slots.Slots(int(labels.str.len().mode().max()), sorted(set("".join(labels))))

    def encode(self, labels: pd.Series, path: Path) -> xp.Array:
        assert isinstance(self.target_, slots.Slots)
        problem = (
            f"does not have {self.target_.slots} symbols like the other labels (a spreadsheet "
            "may have dropped leading zeros; for whole words, run lipreading-words)"
        )
        lines = labels.sort_index()
        xp.refuse_first(lines.str.len() != self.target_.slots, lines, path, problem)
        return self.target_.encode(labels)


def _empty(rows: pd.DataFrame) -> pd.Index:
    return rows.index[rows["clip"].map(len) == 0]


def _counted(ids: pd.Index, kind: str) -> str:
    return f"{len(ids):,} {kind}{'s' if len(ids) > 1 else ''} ({xp.listed(ids)})"
