"""The contest's folders in, `id,label` out."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import xxhash

import xp
from xp_experiments.lipreading.slots import ACCURACY, Slots


class Clips(xp.Task):
    prefix: str = "lip"
    target_: Slots = xp.learnt()

    def read(self, folder: Path) -> xp.Data:
        path = xp.require_file(folder, f"{self.prefix}_train.txt")
        labels = self._labels(path)
        rows = self._clips(xp.require_file(folder, f"{self.prefix}_train"))
        if len(missing := labels.index.difference(rows.index)):
            raise xp.InputError(f"{path} has labels with no clip: {xp.listed(missing)}.")
        rows = rows.loc[labels.index]
        if empty := int((rows["frames"].map(len) == 0).sum()):
            xp.current().report.note(f"Left out {empty} empty training clips.")
        rows = rows[rows["frames"].map(len) > 0]
        self.target_ = Slots.of(list(labels))
        return xp.Data(rows, self.target_.encode(labels[rows.index]), self.read_test(folder))

    def read_test(self, folder: Path) -> xp.Unlabelled:
        rows = self._clips(xp.require_file(folder, f"{self.prefix}_test"))
        if len(empty := rows.index[rows["frames"].map(len) == 0]):
            xp.current().report.note(f"Empty test clips get a guess: {xp.listed(empty)}.")
        return xp.Unlabelled(rows, rows[[]])

    def read_answers(self, path: Path, layout: pd.DataFrame) -> xp.Truth:
        labels = self._labels(path)
        return xp.Truth(labels.index, self.target_.encode(labels))

    def choose_metric(self) -> xp.Metric:
        return ACCURACY

    def content(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[["digest"]]

    def write_submission(self, layout: pd.DataFrame, predictions: xp.Array, path: Path) -> None:
        self.present(predictions).set_axis(layout.index).to_csv(path, header=False)

    def write_sample(self, folder: Path) -> None:
        rng = np.random.default_rng(0)
        for split, count, listing in [
            ("train", 150, f"{self.prefix}_train.txt"),
            ("test", 30, "answers.csv"),
        ]:
            lines = []
            for _ in range(count):
                digits, name = rng.integers(10, size=3), rng.bytes(16).hex()
                clip = folder / f"{self.prefix}_{split}" / name
                clip.mkdir(parents=True)
                for number, digit in enumerate(np.repeat(digits, 2).tolist(), start=1):
                    frame = np.full((64, 64), 180, np.uint8)
                    cv2.ellipse(
                        frame,
                        (32, 34),
                        (8 + 8 * (digit % 3), 3 + 3 * (digit // 3)),
                        0,
                        0,
                        360,
                        40,
                        -1,
                    )
                    cv2.imwrite(str(clip / f"{number}.png"), frame)
                lines.append(f"{name}\t{''.join(map(str, digits))}\n")
            (folder / listing).write_text("".join(lines))

    def _labels(self, path: Path) -> pd.Series:
        table = xp.read_table(path, names=["id", "label"])
        return table["label"].set_axis(xp.to_ids(table["id"], path))

    def _clips(self, folder: Path) -> pd.DataFrame:
        clips = {
            clip.name: sorted(
                (path for path in clip.glob("*.png") if path.stem.isdigit()),
                key=lambda path: int(path.stem),
            )
            for clip in sorted(folder.iterdir())
            if clip.is_dir()
        }
        digests = [
            xxhash.xxh3_64_hexdigest(b"".join(path.read_bytes() for path in frames))
            for frames in clips.values()
        ]
        frames = [[str(path) for path in paths] for paths in clips.values()]
        return pd.DataFrame({"frames": frames, "digest": digests}, index=list(clips))
