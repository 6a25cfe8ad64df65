"""The contest's folders in, `id,label` out."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, Literal

import pandas as pd

import xp
from xp_experiments.lipreading import listings, pictures, sample, slots
from xp_experiments.lipreading.clips import Clip, SentClip, find_clips

_CLIPS_PER_PIECE = 1000
_MOST_SLIPS = 0.1  # a smaller share of codes of another length may be typing errors
_ENDING = re.compile(r"(\.\w+?)(\.(gz|zip|bz2|xz))?$")
_SPLIT = re.compile(r"(?i)_(train|test)$")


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
    input_groups = {"clip": ("clip", "digest", "folder")}

    def make_target(self, labels: pd.Series, path: Path) -> xp.Classes | slots.Slots:
        """`labels` are indexed by their line in `path`."""
        raise NotImplementedError

    def encode(self, labels: pd.Series, path: Path) -> xp.Array:
        return self.target_.encode(labels)

    def read(self, folder: Path) -> xp.Data:
        rows, labels, path = self._labelled(folder)
        self.target_, groups = self.make_target(labels, path), self._speakers(folder, rows.index)
        if not (has_test := xp.find_file(folder, f"{self.prefix}_test") is not None):
            xp.current().report.note(
                f"{folder} has no {self.prefix}_test, so there is no submission."
            )
        codes = self.encode(labels, path)
        return xp.Data(rows, codes, self.read_test(folder) if has_test else None, groups)

    def read_labelled(self, path: Path) -> xp.Data:
        """A data folder, or a file of labels with its clips in the folder of the same name."""
        rows, labels, source = self._labelled(path)
        groups = self._speakers(path, rows.index) if path.is_dir() else None
        return xp.Data(rows, self.encode(labels, source), groups=groups)

    def read_test(self, folder: Path) -> xp.Unlabelled:
        """A data folder, a folder of clips, or a file of labels beside the clips that it lists."""
        if folder.is_file():
            ids = listings.read(folder, "label", self.encoding)["id"]
            rows = self._clips_of(folder, ids).loc[pd.Index(ids)]
        elif any(_SPLIT.search(path.name) for path in folder.iterdir()):
            rows = self._rows(xp.require_file(folder, f"{self.prefix}_test"))
        else:
            rows = self._rows(folder)
        if len(empty := _empty(rows)):
            xp.current().report.note(f"Guessed the label of {_counted(empty, 'empty test clip')}.")
        example = xp.find_sample(folder) if folder.is_dir() else None
        layout = listings.read_sample(example, rows.index, self.encoding) if example else rows[[]]
        return xp.Unlabelled(rows, layout)

    def stream_test(self, folder: Path) -> tuple[pd.DataFrame, Iterator[pd.DataFrame]]:
        test = self.read_test(folder)
        return test.layout, iter(xp.batched(test.rows[["clip"]], _CLIPS_PER_PIECE))

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        table = listings.read_labels(path, self.encoding)
        return xp.Truth(pd.Index(table["id"]), self.encode(table["label"], path))

    def content(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[["digest"]]

    def write_submission(self, layout: pd.DataFrame, predictions: xp.Array, path: Path) -> None:
        listings.write(layout, self.target_.decode(predictions), path)

    def write_sample(self, folder: Path) -> None:
        sample.write(folder, self.prefix, self.sample_labels)

    def raw_example(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[["clip"]].map(Clip.as_text)

    def parse(self, raw: pd.DataFrame) -> pd.DataFrame:
        cells = raw[xp.find_column("clip", list(map(str, raw.columns)), "the request")]
        clips = [SentClip.of(row, text) for row, text in enumerate(cells, start=1)]
        return pd.DataFrame({"clip": clips}, index=raw.index)

    def show_rows(self, rows: pd.DataFrame) -> pd.DataFrame:
        return pd.DataFrame({"frames": rows["clip"].map(pictures.strip)})

    def segment_columns(self, rows: pd.DataFrame) -> pd.DataFrame:
        """A video's frames are not counted, since that takes decoding it."""
        return pd.DataFrame({"frames": rows["clip"].map(len).where(lambda files: files != 1)})

    def _rows(self, folder: Path) -> pd.DataFrame:
        if folder.is_file():
            raise xp.InputError(f"{folder} should be a folder of clips. Unpack it.")
        clips, digests = find_clips(folder, self.frames), []
        for clip in clips.values():
            digests.append(clip.digest())
            xp.show_progress(len(digests), len(clips))
        columns = {"clip": list(clips.values()), "digest": digests, "folder": folder.name}
        return pd.DataFrame(columns, index=pd.Index(list(clips), name="id"))

    def _clips_of(self, listing: Path, ids: pd.Series) -> pd.DataFrame:
        """All clips of the folder that has the listing's name, which must hold these."""
        folder = xp.require_file(listing.parent, _ENDING.sub("", listing.name))
        rows = self._rows(folder)
        xp.refuse_first(~ids.isin(rows.index), ids, listing, f"has a label but no clip in {folder}")
        return rows

    def _labelled(self, place: Path) -> tuple[pd.DataFrame, pd.Series, Path]:
        """The clips that have a label and frames, their labels by line, and the labels' file."""
        name, note = f"{self.prefix}_train", xp.current().report.note
        path = place
        if place.is_dir():
            path = listings.find(place, name) or xp.require_file(place, f"{name}.txt")
        table = listings.read_labels(path, self.encoding)
        rows = self._clips_of(path, table["id"])
        if len(unlabelled := rows.index.difference(table["id"])):
            note(f"Left out {_counted(unlabelled, 'training clip')} without a label.")
        if len(empty := _empty(rows).difference(unlabelled)):
            note(f"Left out {_counted(empty, 'empty training clip')}.")
        if (table := table[~table["id"].isin(empty)].sort_values("id")).empty:
            raise xp.InputError(f"Every labelled clip of {path} is empty.")
        return rows.loc[pd.Index(table["id"])], table["label"], path

    def _speakers(self, folder: Path, ids: pd.Index) -> xp.Array | None:
        if self.speakers is None:
            path = listings.find(folder, "speakers")
        else:
            path = folder / self.speakers if (folder / self.speakers).exists() else self.speakers
        if path is None:
            return None
        table = listings.read(path, "speaker", self.encoding)
        speakers = table[table["speaker"] != ""].set_index("id")["speaker"].reindex(ids)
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
    """Each clip spells a code. Its length and its alphabet come from the labels.

    Parameters
    ----------
    code_length : int or 'any', optional
        How many symbols a code has: shorter numbers get their leading zeros back. By default the
        labels show it.
    """

    prefix = "hack_lip"
    code_length: xp.Count | Literal["any"] | None = None
    sample_labels = sample.NUMBERS
    own_metrics = slots.METRICS

    def make_target(self, labels: pd.Series, path: Path) -> slots.Slots:
        labels = self._with_zeros(labels)
        lengths, alphabet = labels.str.len(), sorted(set("".join(labels)))
        usual = self.code_length if isinstance(self.code_length, int) else lengths.mode().max()
        is_odd = lengths != usual
        may_lack_zeros = labels.str.fullmatch(r"0|[1-9]\d*").all()
        is_varied = is_odd.mean() > _MOST_SLIPS and not may_lack_zeros
        if is_odd.any() and (self.code_length == "any" or (is_varied and not self.code_length)):
            xp.current().report.note(f"Codes have {lengths.min()} to {lengths.max()} symbols.")
            return slots.Slots(int(lengths.max()), [*alphabet, slots.ENDED])
        return slots.Slots(int(usual), alphabet)

    def encode(self, labels: pd.Series, path: Path) -> xp.Array:
        assert isinstance(self.target_, slots.Slots)
        labels, length = self._with_zeros(labels), self.target_.slots
        if slots.ENDED not in self.target_.alphabet:
            problem = f"does not have {length} symbols like the other labels.\n"
            if labels.str.isdecimal().all():
                option = xp.option("code_length", str(labels.str.len().max()))
                problem += (
                    f"If a spreadsheet dropped leading zeros, add {option} to restore them.\n"
                )
            problem += "If codes differ in length, add --set code_length=any to say so"
            lines = labels.sort_index()
            xp.refuse_first(lines.str.len() != length, lines, path, problem)
        return self.target_.encode(labels)

    def _with_zeros(self, labels: pd.Series) -> pd.Series:
        if not isinstance(self.code_length, int):
            return labels
        return labels.mask(labels.str.isdecimal(), labels.str.zfill(self.code_length))


def _empty(rows: pd.DataFrame) -> pd.Index:
    return rows.index[rows["clip"].map(len) == 0]


def _counted(ids: pd.Index, kind: str) -> str:
    return f"{len(ids):,} {kind}{'s' if len(ids) > 1 else ''} ({xp.listed(ids)})"
