"""The feature set: what the network sees of each frame, with a report on it."""

from concurrent.futures import Executor, ThreadPoolExecutor
from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import pandas as pd
from joblib.externals.loky import ProcessPoolExecutor
from pydantic import Field

import xp
from xp_experiments.lipreading.cutting import WINDOWS, Crop, Cropper, Cut

Pixels = Annotated[int, Field(ge=8, le=512)]

_FEWEST_CLIPS_PER_PROCESS = 40  # each process first spends a second or two on loading dlib
_SHEET_CLIPS, _SHEET_FRAMES, _SHEET_WIDTH = 16, 12, 1200


class MouthCrops(xp.LabelFree):
    """The mouth in each frame, as uint8.

    Parameters
    ----------
    crop : str
        `lower-face` for squares from nose to chin, `none` for lips alone, and `dlib` or
        `face-alignment` for whole faces.
    height, width : int
        The size of a crop in pixels.
    colour : bool
        Keep three channels rather than grey.
    margin : float, optional
        With landmarks: pixels around the largest lip box. By default the box is twice the mouth's
        width.
    most_frames : int
        A longer clip keeps every second frame, or every fourth, and so on.
    weights : path, optional
        dlib's file of 68 landmarks. By default Debian's.
    """

    crop: Crop = "lower-face"
    height: Pixels = 24
    width: Pixels = 36
    colour: bool = False
    margin: xp.Amount | None = None
    most_frames: xp.Count = 100
    weights: Path | None = None
    uses_seed = False

    def transform(self, X: pd.DataFrame) -> xp.Sequences:
        cuts, pool = [], self._pool(len(X))
        try:
            for cut in pool.map(Cropper(**self.get_params()), X["clip"]):
                cuts.append(cut)
                xp.show_progress(len(cuts), len(X))
        finally:
            pool.shutdown()
        if "folder" in X:  # a served model has no run to report to
            self._report(cuts, X.index, X["folder"].iloc[0])
        return xp.Sequences.of([cut.crops for cut in cuts])

    def _pool(self, clips: int) -> Executor:
        """OpenCV releases the GIL and dlib does not. face-alignment has torch's threads."""
        threads = xp.current().threads
        if self.crop in WINDOWS:
            return ThreadPoolExecutor(threads)
        processes = min(threads, clips // _FEWEST_CLIPS_PER_PROCESS) if self.crop == "dlib" else 1
        return ProcessPoolExecutor(processes) if processes > 1 else ThreadPoolExecutor(1)

    def _report(self, cuts: list[Cut], ids: pd.Index, folder: str) -> None:
        report = xp.current().report
        lengths = np.array([len(cut.crops) for cut in cuts])
        filled = np.array([cut.filled for cut in cuts])
        report.files[f"plots/crops_{folder}.png"] = _contact_sheet(cuts, filled / lengths)
        report.numbers[f"frames.{folder}"] = int(lengths.sum())
        report.numbers[f"filled_frames.{folder}"] = int(filled.sum())
        if filled.any():
            count = f"{filled.sum():,} of {lengths.sum():,} frames"
            report.note(f"{folder}: {count} had no plausible landmarks and were filled.")
        if len(lost := ids[filled == lengths]):
            outcome = "so they get the lower-face window"
            report.note(f"{folder}: no mouth was found in {xp.listed(lost)}, {outcome}.")
        if self.crop == "lower-face" and np.mean([cut.is_square for cut in cuts]) < 0.5:
            report.note(
                "The frames are not the nose-to-chin squares that crop=lower-face expects. "
                "Use --set crop=none for lips alone, or crop=dlib for whole faces."
            )


def _contact_sheet(cuts: list[Cut], filled_shares: xp.Array) -> bytes:
    """A row for each clip: the most filled ones, then an even choice of the rest."""
    worst = np.argsort(-filled_shares, kind="stable")[: _SHEET_CLIPS // 4]
    spread = np.linspace(0, len(cuts) - 1, _SHEET_CLIPS).round().astype(int)
    rows = []
    for index in list(dict.fromkeys([*worst[filled_shares[worst] > 0], *spread]))[:_SHEET_CLIPS]:
        crops = cuts[index].crops
        shown = np.unique(np.linspace(0, len(crops) - 1, _SHEET_FRAMES).round().astype(int))
        gaps = [(0, _SHEET_FRAMES - len(shown)), (0, 1), (0, 1), (0, 0)]
        rows.append(np.hstack(list(np.pad(crops[shown], gaps, constant_values=255))))
    sheet = np.vstack(rows)[..., ::-1]
    zoom = max(1, _SHEET_WIDTH // sheet.shape[1])
    return cv2.imencode(".png", sheet.repeat(zoom, axis=0).repeat(zoom, axis=1))[1].tobytes()
